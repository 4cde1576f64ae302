// Numbers the users or the items of a log as they come, and notes the IDs that look spoilt.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/columns/batch.h"
#include "data/log/id_map.h"
#include "data/log/read_options.h"

namespace hastu::data {

class IdColumn {
 public:
  struct Example {
    std::string place;
    std::string id;
  };

  explicit IdColumn(const ReadOptions& options)
      : drops_zero_fraction_(options.ids == Ids::kWhole), keeps_bytes_(options.first_reading) {}

  // The index of each value of the column, which has no nulls or lists.
  std::vector<int32_t> add(Batch& rows, size_t column);

  IdMap ids;
  // The first of each kind.
  std::optional<Example> rounded;  // 1.23457E+17, or a real too large to be exact
  std::optional<Example> not_utf8;
  std::optional<Example> marked;     // with a byte-order mark, as where files were joined
  std::optional<Example> with_twin;  // 7.0 or 7, once the other has occurred

 private:
  std::string_view text_of(const Value& value, Arena& arena) const;
  void inspect(std::string_view id, const Batch& rows, size_t row);

  bool drops_zero_fraction_;
  bool keeps_bytes_;
  bool has_zero_fractions_ = false;
  // The indices of small whole numbers, which need neither spelling nor hashing; -1 if not yet
  // seen.
  std::vector<int32_t> by_number_;
  int64_t rows_ = 0;
};

}  // namespace hastu::data
