// Answers as a file with a row for each item: who asked, the rank, the item, and its score.
#pragma once

#include <filesystem>
#include <memory>

#include "data/columns/table_writer.h"
#include "data/items/attributes.h"
#include "infer/request.h"

namespace hastu::cli {

class AnswerTable {
 public:
  // For requests like `request`, to a model whose items have the columns of `items`.
  AnswerTable(std::filesystem::path path, infer::Action action, const Request& request,
              const data::AttributeTable& items, const Readers& readers);

  void add(const Request& request, const Answer& answer);
  void finish();

 private:
  std::filesystem::path path_;
  std::unique_ptr<data::TableWriter> writer_;
  int64_t rows_ = 0;
};

}  // namespace hastu::cli
