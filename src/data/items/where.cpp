// Each test runs down its column, and tests a value once however many rows have it.
#include "data/items/where.h"

#include <algorithm>
#include <functional>
#include <unordered_set>

#include "core/text.h"

namespace hastu::data {
namespace {

template <class T>
bool is_in_order(Where::Kind kind, const T& cell, const T& bound) {
  if (kind == Where::Kind::kBelow) return cell < bound;
  if (kind == Where::Kind::kAtMost) return cell <= bound;
  return kind == Where::Kind::kAbove ? cell > bound : cell >= bound;
}

// Marks the rows in which some entry passes. `passed` starts at row `first`.
template <class Entry, class Test>
void mark_rows(const Attribute& column, const std::vector<Entry>& entries, int32_t first,
               std::span<uint8_t> passed, Test test) {
  const int64_t* offsets = column.offsets.data() + first;
  const bool is_one_a_row = column.type != AttributeType::kTags &&
                            offsets[passed.size()] - offsets[0] == std::ssize(passed);
  if (is_one_a_row) {
    std::ranges::transform(std::span(entries).subspan(offsets[0], passed.size()), passed.begin(),
                           test);
    return;
  }
  for (size_t row = 0; row < passed.size(); ++row) {
    bool any = false;
    for (int64_t at = offsets[row]; at < offsets[row + 1]; ++at) any |= test(entries[at]);
    passed[row] = any ? 1 : 0;
  }
}

void test_numbers(const Where& where, const Attribute& column, int32_t first,
                  std::span<uint8_t> passed) {
  std::vector<double> wanted;
  wanted.reserve(where.values.size());
  for (const std::string& value : where.values) wanted.push_back(parse_finite(value).value_or(0));
  std::ranges::sort(wanted);
  if (where.kind == Where::Kind::kOneOf) {
    mark_rows(column, column.numbers, first, passed,
              [&](double number) { return std::ranges::binary_search(wanted, number); });
  } else {
    mark_rows(column, column.numbers, first, passed,
              [kind = where.kind, bound = wanted[0]](double number) {
                return is_in_order(kind, number, bound);
              });
  }
}

// Programs spell a truth value in three ways.
std::vector<std::string> spellings_of(const std::vector<std::string>& values) {
  std::vector<std::string> all = values;
  for (const std::string& value : values) {
    if (lower_case(value) == "true") all.insert(all.end(), {"true", "True", "TRUE"});
    if (lower_case(value) == "false") all.insert(all.end(), {"false", "False", "FALSE"});
  }
  return all;
}

// A bound that is a number is compared with the values that are numbers, and any other as text,
// which orders dates such as 2024-01-31.
std::function<bool(std::string_view)> text_test(const Where& where) {
  const Where::Kind kind = where.kind;
  const std::string_view bound = where.values[0];
  if (kind == Where::Kind::kContains) {
    return [part = lower_case(bound)](std::string_view text) {
      return contains(lower_case(text), part);
    };
  }
  return [kind, bound, limit = parse_finite(bound)](std::string_view text) {
    if (!limit) return is_in_order(kind, text, bound);
    const std::optional<double> number = parse_finite(text);
    return number && is_in_order(kind, *number, *limit);
  };
}

void test_texts(const Where& where, const Attribute& column, int32_t first,
                std::span<uint8_t> passed) {
  const IdMap& values = column.values;
  const bool has_few_rows = 16 * std::ssize(passed) < values.size();
  std::vector<uint8_t> of_values(has_few_rows ? 0 : values.size());
  if (where.kind == Where::Kind::kOneOf) {
    std::unordered_set<int32_t> wanted;
    for (const std::string& value : spellings_of(where.values)) {
      if (const std::optional<int32_t> index = values.find(value)) wanted.insert(*index);
    }
    if (has_few_rows) {
      return mark_rows(column, column.entries, first, passed,
                       [&](int32_t value) { return wanted.contains(value); });
    }
    for (const int32_t value : wanted) of_values[value] = 1;
  } else {
    const auto passes = text_test(where);
    if (has_few_rows) {
      return mark_rows(column, column.entries, first, passed,
                       [&](int32_t value) { return passes(values[value]); });
    }
    for (int32_t value = 0; value < values.size(); ++value) {
      of_values[value] = passes(values[value]) ? 1 : 0;
    }
  }
  mark_rows(column, column.entries, first, passed,
            [marks = of_values.data()](int32_t value) { return marks[value] != 0; });
}

}  // namespace

std::vector<uint8_t> Where::matches(const AttributeTable& table, int32_t first,
                                    int32_t count) const {
  if (!parts.empty()) {
    std::vector<uint8_t> passed = parts[0].matches(table, first, count);
    if (kind == Kind::kNot) {
      for (uint8_t& mark : passed) mark ^= 1;
    }
    for (const Where& part : std::span(parts).subspan(1)) {
      const std::vector<uint8_t> other = part.matches(table, first, count);
      if (kind == Kind::kAnd) std::ranges::transform(passed, other, passed.begin(), std::bit_and());
      if (kind == Kind::kOr) std::ranges::transform(passed, other, passed.begin(), std::bit_or());
    }
    return passed;
  }

  std::vector<uint8_t> passed(count, kind == Kind::kEmpty ? 1 : 0);
  const int32_t rows = std::min(count, table.ids.size() - first);
  if (rows <= 0) return passed;
  const Attribute& cells = table.columns[column];
  if (kind == Kind::kEmpty) {
    for (int32_t row = 0; row < rows; ++row) passed[row] = cells.is_empty(first + row) ? 1 : 0;
  } else if (cells.type == AttributeType::kNumber) {
    test_numbers(*this, cells, first, std::span(passed).first(rows));
  } else {
    test_texts(*this, cells, first, std::span(passed).first(rows));
  }
  return passed;
}

}  // namespace hastu::data
