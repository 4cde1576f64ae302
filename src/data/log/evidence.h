// What the choice of a file's columns rests on: its names, its first rows and the options.
#pragma once

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/text.h"
#include "data/columns/scanner.h"
#include "data/log/header.h"
#include "data/log/layout.h"

namespace hastu::data {

bool is_number_or_date(std::string_view value);
bool is_surely_time(std::string_view value);  // a date, or a Unix time between 1990 and 2100

struct Evidence {
  Header header;
  std::vector<Fields> rows;  // those that hold events
  size_t own_columns = 0;    // the rest are partitions
  const ColumnRequest& request;
  const ReadOptions& options;
  Questions& questions;

  size_t width() const { return header.fields.size(); }
  Column column(size_t index) const { return {index, header.label(index)}; }
  Message choice(Role role, size_t index) const {  // the option that gives the column this role
    return option("columns", std::string(name_of(role)) + '=' + header.spelling(index));
  }
  void doubt(std::string_view topic, const Message& question) const {
    questions.doubt(topic, Message("{}: {}", header.file_name, question));
  }

  std::string_view cell(size_t row, size_t index) const {
    return index < rows[row].size() ? std::string_view(rows[row][index]) : std::string_view();
  }

  template <class Test>
  size_t count(size_t index, Test test) const {
    return std::ranges::count_if(
        rows, [&](const Fields& row) { return index < row.size() && test(row[index]); });
  }
  template <class Test>
  bool mostly(size_t index, Test test) const {
    return 2 * count(index, test) > rows.size();
  }
  // Of the values that are not empty, of which there has to be one.
  template <class Test>
  bool all(size_t index, Test test) const {
    const size_t filled = count(index, [](std::string_view value) { return !value.empty(); });
    return filled > 0 && count(index, [&](std::string_view value) {
                           return !value.empty() && test(value);
                         }) == filled;
  }

  size_t distinct(size_t index) const {
    std::unordered_set<std::string_view> values;
    for (size_t row = 0; row < rows.size(); ++row) values.insert(cell(row, index));
    return values.size();
  }

  // Whether rows that agree in column `key` also agree in column `value`.
  bool determines(size_t key, size_t value) const {
    std::unordered_map<std::string_view, std::string_view> seen;
    for (size_t row = 0; row < rows.size(); ++row) {
      if (seen.emplace(cell(row, key), cell(row, value)).first->second != cell(row, value))
        return false;
    }
    return true;
  }
};

// The steps of choose_layout(), in order. Each fills in its part of `layout`.
bool choose_histories(const Evidence& evidence, Layout& layout);  // true if that settles it all
void choose_ids(const Evidence& evidence, Layout& layout);
void choose_lists(Evidence& evidence, Layout& layout);  // replaces each list by its first value
void choose_time(const Evidence& evidence, Layout& layout);
void check_id_places(const Evidence& evidence, Layout& layout);

}  // namespace hastu::data
