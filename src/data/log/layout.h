// Decides whether a log has a header, and which columns play which roles.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/columns/table.h"
#include "data/log/feature_columns.h"
#include "data/questions.h"

namespace hastu::data {

struct Column {
  size_t index = 0;
  std::string label;         // its name, or else its number
  bool is_by_place = false;  // neither a header nor an option vouches for it
};

struct Layout {
  // A column whose text is lists.
  struct List {
    size_t index = 0;
    char delimiter = 0;  // or kBrackets
  };
  // Of a file without a header: the likeliest item among the columns that have no role.
  struct Spare {
    size_t index = 0;
    size_t distinct = 0;     // values in the sample
    bool is_shared = false;  // some value comes with two users
  };

  bool has_header = false;
  bool skips_first_row = false;     // a header, or the columns' numbers
  bool rows_are_histories = false;  // "user item item ..."
  // A row has from `fewest_fields` to `most_fields` fields, not counting empty ones past those.
  size_t fewest_fields = 0;
  size_t most_fields = 0;
  std::vector<std::string> labels;  // of all columns

  Column user, item;  // one stands in for the other while a question about that is open
  std::optional<Column> time;
  std::optional<Column> clock;    // the time of day, if `time` is only a date
  bool clock_has_seconds = true;  // where it is digits: 183000, and not 1830
  std::vector<List> lists;
  FeatureColumns features;
  std::optional<Spare> spare;

  std::vector<size_t> used() const;  // in rising order
  Selection selection() const;
};

// Where there is no safe choice it adds a question, or throws an InputError if it cannot go on.
Layout choose_layout(const std::string& file_name, const Sample& sample,
                     const ColumnRequest& request, const ReadOptions& options,
                     Questions& questions);

}  // namespace hastu::data
