// A history as the values of a model's features.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hastu::infer {

// Oldest first. A column for each feature of the schema, so the items' comes first. It has a value
// an event, or one value for a feature of the user. A value is an index into the vocabulary, or
// model::kUnknown; a retrieval model leaves out the events of unknown items.
struct IndexedHistory {
  struct View {
    std::vector<std::span<const int32_t>> values;
    std::span<const int64_t> times;  // may be empty if the model reads none

    std::span<const int32_t> items() const { return values.front(); }
  };

  std::vector<std::vector<int32_t>> values;
  std::vector<int64_t> times;

  static IndexedHistory copy_of(const View& view) {
    IndexedHistory copy{.times = {view.times.begin(), view.times.end()}};
    copy.values.reserve(view.values.size());
    for (const auto& column : view.values) copy.values.emplace_back(column.begin(), column.end());
    return copy;
  }

  int length() const { return static_cast<int>(values.front().size()); }
  View view() const { return {{values.begin(), values.end()}, times}; }
};

}  // namespace hastu::infer
