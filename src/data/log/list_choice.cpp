// Whether a row holds several events: in lists, or as "user item item ...".
#include <optional>
#include <set>

#include "data/columns/date.h"
#include "data/columns/lists.h"
#include "data/log/evidence.h"

namespace hastu::data {
namespace {

constexpr std::string_view kListDelimiters = ",;|^ ";

// A list that cannot be split counts as one value here, and is refused when its row is read.
Fields values_in(std::string_view cell, char delimiter) {
  try {
    Arena arena;
    const Value list = split_list(cell, delimiter, arena);
    Fields values;
    for (const Value& value : list.is_list() ? list.items() : std::span(&list, 1))
      values.emplace_back(value.text());
    return values;
  } catch (const InputError&) {
    return {std::string(cell)};
  }
}

std::optional<char> delimiter_in(const Evidence& evidence, size_t index) {
  if (evidence.all(index, is_bracketed_list)) return kBrackets;
  for (const char& delimiter : kListDelimiters) {
    const auto has_it = [&](std::string_view cell) { return contains(cell, {&delimiter, 1}); };
    if (evidence.count(index, has_it) > 0) return delimiter;
  }
  return std::nullopt;
}

// Nothing if the items are not lists, or may not be.
std::optional<char> delimiter_of_items(const Evidence& evidence, size_t item) {
  const std::optional<char> delimiter = delimiter_in(evidence, item);
  const bool is_named = evidence.header.has_names && names_a_list(evidence.header.fields[item]);
  if (evidence.options.lists == Lists::kCells) return delimiter.value_or(' ');
  if (!delimiter || delimiter == kBrackets) return delimiter;

  // Titles have spaces too, and a compound ID has the same number of parts in every row.
  std::set<size_t> lengths;
  bool all_numbers = true;
  bool all_codes = true;
  for (size_t row = 0; row < evidence.rows.size(); ++row) {
    const Fields values = values_in(evidence.cell(row, item), *delimiter);
    lengths.insert(values.size());
    all_numbers = all_numbers && std::ranges::all_of(values, is_digits);
    all_codes = all_codes && std::ranges::all_of(values, has_digit);
  }
  lengths.erase(0);
  if (is_named && (all_codes || delimiter != ' ')) return delimiter;
  const bool is_long = !lengths.empty() && *lengths.rbegin() >= 3;
  if (all_numbers && delimiter == ' ' && is_long) return delimiter;
  if (is_named || (all_codes && is_long && (lengths.size() > 1 || delimiter == ' '))) {
    const auto has_it = [&](const Fields& row) {
      return item < row.size() && contains(row[item], {&*delimiter, 1});
    };
    evidence.doubt(
        "lists",
        Message("the items, such as {}, may be lists; pass {} if they are, or {} if each is one ID",
                cite((*std::ranges::find_if(evidence.rows, has_it))[item]),
                option("lists", "cells"), option("lists", "none")));
  }
  return std::nullopt;
}

// As RecBole and MIND have it: a row's own item, and beside it the history that led there.
void check_history_column(const Evidence& evidence, size_t item) {
  if (!evidence.header.has_names || !evidence.request.item.empty()) return;
  for (const size_t other : evidence.header.loosely_named_columns(Role::kItem)) {
    if (other == item || !names_a_list(evidence.header.fields[other]) ||
        !delimiter_in(evidence, other))
      continue;
    return evidence.doubt(
        "lists",
        Message(
            "the rows have an item in {0} and lists of items in {1}; pass {2} for one event a row, "
            "which leaves out what only the lists have, or {3} for the lists",
            evidence.header.label(item), evidence.header.label(other),
            evidence.choice(Role::kItem, item), evidence.choice(Role::kItem, other)));
  }
}

// Training samples repeat a user's history in each of their rows, where baskets and sessions do
// not.
void check_repeated_histories(const Evidence& evidence, size_t user, size_t item, char delimiter) {
  std::unordered_map<std::string_view, Fields> latest;
  size_t pairs = 0;
  size_t overlaps = 0;
  for (size_t row = 0; row < evidence.rows.size(); ++row) {
    const Fields list = values_in(evidence.cell(row, item), delimiter);
    const Fields earlier = std::exchange(latest[evidence.cell(row, user)], list);
    if (std::min(list.size(), earlier.size()) < 2) continue;
    const auto [ours, theirs] = std::ranges::mismatch(list, earlier);
    const bool slides =
        std::equal(earlier.begin() + 1, earlier.end(), list.begin(), list.end() - 1);
    ++pairs;
    overlaps += ours == list.end() || theirs == earlier.end() || slides ? 1 : 0;
  }
  if (2 * overlaps <= pairs) return;
  evidence.doubt(
      "lists",
      Message(
          "a user's rows repeat the same history in {}, whose events would count several times; "
          "keep each user's longest row, or pass {} if they are all events",
          evidence.header.label(item), option("lists", "cells")));
}

}  // namespace

bool choose_histories(const Evidence& evidence, Layout& layout) {
  const ColumnRequest& request = evidence.request;
  const std::span<const std::string> first = evidence.header.fields;
  if (evidence.options.lists != Lists::kRows) {
    if (evidence.options.lists != Lists::kAuto || evidence.options.first_reading ||
        evidence.options.header == HeaderRow::kYes || !request.user.empty() ||
        !request.item.empty() || !request.time.empty()) {
      return false;
    }
    // Rows of several lengths, each with a user of its own, and made of nothing but codes.
    std::set<size_t> lengths;
    std::set<std::string_view> users;
    const auto fits = [&](std::span<const std::string> row) {
      while (row.size() > 1 && row.back().empty()) row = row.first(row.size() - 1);
      lengths.insert(row.size());
      return users.insert(row.front()).second && std::ranges::all_of(row, has_digit) &&
             std::ranges::none_of(row, resembles_date) &&
             (is_surely_time(row.back()) ==
                  is_surely_time(row[std::min<size_t>(1, row.size() - 1)]) ||
              row.size() > 8);
    };
    if (!fits(first) || !std::ranges::all_of(evidence.rows, fits) || lengths.size() < 3)
      return false;
  }
  if (request.needs_labels || !request.feature_columns().empty()) {
    evidence.header.fail("a row that is a user and their items has no label, action or context");
  }
  layout = {.skips_first_row = evidence.options.header == HeaderRow::kYes ||
                               (evidence.options.header == HeaderRow::kAuto &&
                                usual_name_rank(Role::kUser, first[0])),
            .rows_are_histories = true,
            .fewest_fields = 2,
            .most_fields = 2,
            .labels = {"1", "2"},
            .user = {0, "1"},
            .item = {1, "the rest of the row"}};
  return true;
}

void choose_lists(Evidence& evidence, Layout& layout) {
  const size_t item = layout.item.index;
  if (evidence.options.first_reading || evidence.options.lists == Lists::kNone ||
      item == layout.user.index)
    return;
  const std::optional<char> delimiter = delimiter_of_items(evidence, item);
  if (!delimiter) return check_history_column(evidence, item);
  if (evidence.options.lists == Lists::kAuto)
    check_repeated_histories(evidence, layout.user.index, item, *delimiter);

  // Another column is a list if it has brackets, or as many values as the items in every row.
  std::vector<size_t> lengths(evidence.rows.size());
  for (size_t row = 0; row < lengths.size(); ++row)
    lengths[row] = values_in(evidence.cell(row, item), *delimiter).size();
  for (size_t index = 0; index < evidence.own_columns; ++index) {
    const std::optional<char> own = index == item ? delimiter : delimiter_in(evidence, index);
    bool is_list = own.has_value();
    for (size_t row = 0; is_list && own != kBrackets && row < lengths.size(); ++row) {
      const std::string_view cell = evidence.cell(row, index);
      is_list =
          values_in(cell, *own).size() == lengths[row] && (lengths[row] == 1 || !parse_date(cell));
    }
    if (!is_list) continue;
    layout.lists.push_back({index, *own});
    for (Fields& row : evidence.rows) {
      if (index >= row.size()) continue;
      const Fields values = values_in(row[index], *own);
      row[index] = values.empty() ? "" : values.front();
    }
  }
}

}  // namespace hastu::data
