// Decides whether a log has a header, and which columns play which roles.
#pragma once

#include <optional>
#include <string>

#include "data/columns/sample.h"
#include "data/log/feature_columns.h"

namespace hastu::data {

struct Column {
  size_t index = 0;
  std::string label;  // as --columns would take it: its name, or else its number
};

struct Layout {
  bool has_header = false;
  // A row has from `fewest_fields` to `most_fields` fields, not counting empty ones past those.
  size_t fewest_fields = 0;
  size_t most_fields = 0;
  Column user, item;
  std::optional<Column> time;
  FeatureColumns features;

  std::vector<size_t> used() const;  // in rising order
};

// Where there is no safe choice, throws an InputError that says how to make one.
Layout choose_layout(const std::string& file_name, const Sample& sample,
                     const ColumnRequest& request);

}  // namespace hastu::data
