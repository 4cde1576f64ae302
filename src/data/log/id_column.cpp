#include "data/log/id_column.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/text.h"
#include "data/columns/transcoder.h"
#include "data/placeholders.h"

namespace hastu::data {
namespace {

constexpr int32_t kUnseen = -1;

// "7" of "7.0" or "7,00", and any other text as it is.
std::string_view without_zero_fraction(std::string_view id) {
  if (!id.ends_with('0')) return id;
  const size_t mark = id.find_last_not_of('0');
  if (mark == id.npos || mark == 0 || (id[mark] != '.' && id[mark] != ',')) return id;
  const std::string_view whole = id.substr(0, mark);
  return std::ranges::all_of(whole.substr(whole.starts_with('-') ? 1 : 0), is_digit) ? whole : id;
}

// Negative unless the value is a whole number from 0. A data frame turns a column of those into
// reals if one is missing.
inline int64_t number_of(const Value& value) {
  if (value.is(Value::Type::kInteger)) return value.integer();
  const bool is_whole = value.is(Value::Type::kReal) && !value.is_rounded() &&
                        !std::signbit(value.real()) && value.real() == std::floor(value.real());
  return is_whole ? static_cast<int64_t>(value.real()) : -1;
}

}  // namespace

std::vector<int32_t> IdColumn::add(Batch& rows, size_t column) {
  const std::vector<Value>& values = rows.columns[column];
  std::vector<int32_t> indices(values.size());
  // A loop of its own, in which nothing waits for a load, lets the cache misses overlap.
  const std::span<const int32_t> known = by_number_;
  for (size_t row = 0; row < values.size(); ++row) {
    const auto number = static_cast<uint64_t>(number_of(values[row]));
    indices[row] = number < known.size() ? known[number] : kUnseen;
  }

  const auto unseen = static_cast<size_t>(std::ranges::count(indices, kUnseen));
  std::vector<std::string_view> texts(unseen);  // of those that by_number_ lacks
  std::vector<uint32_t> their_rows(unseen);
  bool has_numbers = false;
  for (uint32_t row = 0, index = 0; index < unseen; ++row) {
    if (indices[row] != kUnseen) continue;
    const Value& value = values[row];
    if (value.is(Value::Type::kReal) && value.is_rounded() && !rounded) {
      rounded = {rows.place(row), std::string(spell(value, rows.arena))};
    }
    has_numbers |= !value.is(Value::Type::kText);
    texts[index] = text_of(value, rows.arena);
    their_rows[index++] = row;
  }

  std::vector<int32_t> found(unseen);
  int32_t next_new = ids.size();
  ids.add_all(texts, found);

  // The table stays small beside the events, however large a few IDs are.
  rows_ += std::ssize(values);
  const int64_t most_numbers = std::max<int64_t>(rows_, 1 << 22);
  for (size_t index = 0; index < texts.size(); ++index) {
    const uint32_t row = their_rows[index];
    indices[row] = found[index];
    const bool is_new = found[index] == next_new;
    if (is_new) inspect(texts[index], rows, row);
    next_new += is_new ? 1 : 0;
    const int64_t number = has_numbers ? number_of(values[row]) : -1;
    if (number < 0 || number >= most_numbers) continue;
    if (number >= std::ssize(by_number_)) by_number_.resize(number + 1, kUnseen);
    by_number_[number] = found[index];
  }
  return indices;
}

std::string_view IdColumn::text_of(const Value& value, Arena& arena) const {
  if (value.is(Value::Type::kText)) {
    return drops_zero_fraction_ ? without_zero_fraction(value.text()) : value.text();
  }
  return keeps_bytes_ && value.is(Value::Type::kBytes) ? value.text() : spell(value, arena);
}

void IdColumn::inspect(std::string_view id, const Batch& rows, size_t row) {
  const auto note = [&](std::optional<Example>& example) {
    if (!example) example = {rows.place(row), std::string(id)};
  };
  if (is_rounded_number(id)) note(rounded);
  if (!not_utf8 && !is_utf8(id)) note(not_utf8);
  if (id.starts_with(kByteOrderMark)) note(marked);
  if (with_twin) return;
  if (const std::string_view whole = without_zero_fraction(id); whole != id) {
    has_zero_fractions_ = true;
    if (ids.find(whole)) note(with_twin);
  } else if (has_zero_fractions_ && is_digit(id.back()) && ids.find(std::string(id) + ".0")) {
    with_twin = {rows.place(row), std::string(id) + ".0"};
  }
}

}  // namespace hastu::data
