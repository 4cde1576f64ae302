// What `recommend` and `similar` share: the filters, and answering for many at once.
#pragma once

#include <CLI/CLI.hpp>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/query.h"

namespace hastu::cli {

class SearchOptions {
 public:
  void add_to(CLI::App& command);

  // Sets the user or the item of the request with that index.
  using Asker = std::function<void(int64_t, Request&)>;

  // Answers `count` requests, each of which is `request` with these options and one asker.
  void answer(infer::Action action, const ModelOptions& options, OpenModel model, Request request,
              int64_t count, const Asker& asker) const;

 private:
  void complete(const OpenModel& model, Request& request) const;
  void keep_only(infer::Catalogue& catalogue) const;

  int top_ = Request().top;
  std::vector<std::string> exclude_, caps_;
  std::optional<std::string> where_;
  std::optional<std::filesystem::path> only_, out_;
};

}  // namespace hastu::cli
