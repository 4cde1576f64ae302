// Decides which columns of a file give its labels, actions, details and contexts.
#pragma once

#include <string>
#include <vector>

#include "data/log/formula.h"
#include "data/log/header.h"

namespace hastu::data {

struct ContextColumn {
  enum class Source { kRow, kUserId, kUserTable };

  std::string name;
  Source source = Source::kRow;
  size_t index = 0;  // in the row or the table
};

struct FeatureColumns {
  Formula label;
  Formula action;             // a plain one is a column of categories; none if the label serves
  std::string action_name;    // empty if there are no actions
  std::vector<Term> details;  // plain columns
  std::vector<ContextColumn> contexts;
  std::vector<std::string> absences;  // a line for each thing that a named set has and this lacks

  std::vector<size_t> used() const;  // of the row
  std::string description() const;   // ", action=rating, label=rating>=4"; the same for all files
};

// `spare_third` says that there is a third column, and that it is not the user, item or time.
FeatureColumns choose_features(const Header& header, const ColumnRequest& request, size_t user,
                               bool spare_third);

}  // namespace hastu::data
