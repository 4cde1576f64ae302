#include "data/columns/lists.h"

#include <algorithm>

#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "data/columns/scanner.h"

namespace hastu::data {
namespace {

constexpr std::string_view kListBlanks = " \t\r\n";

// After its opening quote. JSON's escapes are the library's job; Python's repr has only two that
// an ID is likely to need.
std::string_view take_quoted(Scanner& scanner, char quote, Arena& arena) {
  size_t end = 0;
  while (end < scanner.rest.size() && scanner.rest[end] != quote)
    end += scanner.rest[end] == '\\' ? 2 : 1;
  if (end >= scanner.rest.size()) throw InputError("a quote in the list is not closed");
  const std::string_view text = scanner.rest.substr(0, end);
  scanner.rest.remove_prefix(end + 1);
  if (!contains(text, "\\")) return text;

  std::string literal = "\"";
  for (size_t at = 0; at < text.size(); ++at) {
    const bool is_escaped = text[at] == '\\';
    if (is_escaped) ++at;
    if (is_escaped ? text[at] != '\'' : text[at] == '"') literal += '\\';
    literal += text[at];
  }
  try {
    return arena.copy(*Json::parse(literal + '"').as<std::string>());
  } catch (const JsonError&) {
    throw InputError("cannot read the escapes in {}", cite(text));
  }
}

void split_bracketed(std::string_view inside, Arena& arena, std::vector<Value>& items) {
  // NumPy parts numbers and quoted strings with spaces alone.
  const bool by_blanks = inside.find_first_not_of("0123456789.+-e \t\r\n") == inside.npos ||
                         inside.ends_with("...") || contains(inside, " ... ");
  Scanner scanner{inside};
  for (scanner.skip_run_of(kListBlanks); !scanner.rest.empty(); scanner.skip_run_of(kListBlanks)) {
    const char first = scanner.rest.front();
    if (scanner.skip_one_of("'\"")) {
      items.push_back(Value::of_text(take_quoted(scanner, first, arena)));
    } else {
      const std::string_view text = before(scanner.rest, by_blanks ? ", \t\r\n" : ",\r\n");
      if (contains("[{(", {&first, 1}))
        throw InputError(
            "a list in text cannot hold lists or records; save the log as JSON Lines or Parquet");
      if (trim(text) == "...")
        throw InputError("the list was cut short with \"...\" when it was written");
      items.push_back(Value::of_text(trim(text)));
      scanner.rest.remove_prefix(text.size());
    }
    scanner.skip_run_of(kListBlanks);
    scanner.skip(",");
  }
}

// One level of explode().
void explode_once(Batch& batch, size_t item, const std::vector<std::string>& names) {
  const std::vector<Value> leading = batch.columns[item];
  const auto length = [&](size_t row) {
    return leading[row].is_list() ? leading[row].items().size() : 1;
  };
  size_t total = 0;
  for (size_t row = 0; row < batch.size(); ++row) total += length(row);

  for (size_t column = 0; column < batch.columns.size(); ++column) {
    if (batch.columns[column].empty()) continue;
    std::vector<Value> values;
    values.reserve(total);
    for (size_t row = 0; row < batch.size(); ++row) {
      const Value& value = batch.columns[column][row];
      if (!value.is_list() || !leading[row].is_list()) {
        values.insert(values.end(), length(row), value);
      } else if (value.items().size() == length(row)) {
        values.insert(values.end(), value.items().begin(), value.items().end());
      } else {
        throw InputError("{}: column {} has a list of {}, but column {} one of {}",
                         batch.place(row), names[column], value.items().size(), names[item],
                         length(row));
      }
    }
    batch.columns[column] = std::move(values);
  }

  std::vector<int64_t> numbers;
  std::vector<int32_t> positions;
  numbers.reserve(total);
  positions.reserve(total);
  for (size_t row = 0; row < batch.size(); ++row) {
    const int32_t outer = batch.positions.empty() ? 0 : batch.positions[row];
    for (size_t index = 0; index < length(row); ++index) {
      numbers.push_back(batch.numbers[row]);
      positions.push_back(outer > 0 || !leading[row].is_list() ? outer
                                                               : static_cast<int32_t>(index + 1));
    }
  }
  batch.numbers = std::move(numbers);
  batch.positions = std::move(positions);
}

}  // namespace

bool is_bracketed_list(std::string_view text) {
  if (text.size() < 2) return false;
  // One value in braces is more likely a GUID.
  return (text.front() == '[' && text.back() == ']') ||
         (text.front() == '{' && text.back() == '}' &&
          (contains(text, ",") || !contains(text, "-")));
}

Value split_list(std::string_view text, char delimiter, Arena& arena) {
  std::vector<Value> items;
  if (delimiter != kBrackets) {
    for (const std::string_view part : split(text, delimiter))
      items.push_back(Value::of_text(trim(part)));
  } else if (is_bracketed_list(text)) {
    split_bracketed(text.substr(1, text.size() - 2), arena, items);
  } else if (text.starts_with('[') && contains(text, ",")) {
    throw InputError("the list is not closed, so it was cut short when it was written");
  } else {
    return Value::of_text(text);
  }
  return Value::of_list(arena.copy_values(items));
}

void split_lists(Batch& batch, size_t column, char delimiter) {
  std::vector<Value>& values = batch.columns[column];
  for (size_t row = 0; row < values.size(); ++row) {
    if (!values[row].is(Value::Type::kText) || values[row].is_empty()) continue;
    try {
      values[row] = split_list(values[row].text(), delimiter, batch.arena);
    } catch (const InputError& error) {
      throw InputError("{}: {}", batch.place(row), error.message());
    }
  }
}

void explode(Batch& batch, size_t item, const std::vector<std::string>& names) {
  while (std::ranges::any_of(batch.columns[item], &Value::is_list))
    explode_once(batch, item, names);
}

}  // namespace hastu::data
