#include "data/items/cells.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "data/columns/lists.h"
#include "data/items/written_dates.h"
#include "data/items/written_number.h"
#include "data/log/column_names.h"
#include "data/placeholders.h"

namespace hastu::data {
namespace {

using Type = AttributeType;

// Endings of columns' names that tell what the cells alone cannot.
constexpr std::string_view kNamesOfText = "title name description text summary abstract headline";
constexpr std::string_view kNamesOfTags = "tags genres categories keywords labels topics";
constexpr std::string_view kNamesOfCodes =
    "id code zip category type kind class group brand genre department aisle shelf section color "
    "colour gender sex occupation country region city store seller author artist ean upc gtin isbn";

bool is_named_as(std::string_view endings, const std::string& name) {
  const std::string plain = plain_name(name);
  return std::ranges::any_of(split(endings, ' '),
                             [&](std::string_view ending) { return plain.ends_with(ending); });
}

// "NA" and "None" are also a country and a colour, so they stay in a column of words.
bool means_nothing(std::string_view text) {
  return is_placeholder(text) && lower_case(text) != "na" && lower_case(text) != "none" &&
         lower_case(text) != "nat";
}

bool means_no_number(std::string_view text) {
  const std::string lower = lower_case(text);
  return is_placeholder(text) || text == "-" || text == "?" || lower == "inf" || lower == "-inf";
}

bool fits_a_float(const Value& value) {
  return value.is(Value::Type::kReal) ||
         (value.is(Value::Type::kInteger) && std::abs(static_cast<double>(value.integer())) < 1e7);
}

// The distinct cells of a column of text, each split into its parts.
struct SplitCells {
  IdMap parts;
  std::vector<int64_t> offsets{0};  // [distinct cells + 1]
  std::vector<int32_t> entries;
};

// Infers a column's type, unless the hints give it, and converts the cells to that type.
class ColumnParser {
 public:
  ColumnParser(const Cells& cells, const ColumnHints& hints)
      : cells_(cells), texts_(cells.texts), values_(cells.texts.values), hints_(hints) {}

  Attribute run() {
    column_.name = texts_.name;
    if (!cells_.has_lists) dates_ = as_iso_dates(values_, hints_.time_format);
    column_.type = hints_.type               ? *hints_.type
                   : hints_.older != nullptr ? hints_.older->type
                                             : find_type();
    if (column_.type == Type::kNumber) {
      read_numbers();
    } else if (column_.type == Type::kVector) {
      read_vectors();
    } else if (column_.type == Type::kTags) {
      read_tags();
    } else {
      read_whole_cells();
    }
    return std::move(column_);
  }

 private:
  // How many of the distinct values pass.
  template <class Test>
  int64_t count(Test test) const {
    int64_t passed = 0;
    for (int32_t value = 0; value < values_.size(); ++value) passed += test(values_[value]) ? 1 : 0;
    return passed;
  }
  template <class Test>
  bool mostly(Test test) const {
    const int64_t passed = count(test);
    return passed > 0 && 10 * passed >= 9 * (values_.size() - count(is_placeholder));
  }

  double mean_words() const {
    int64_t spaces = 0;
    for (int32_t value = 0; value < values_.size(); ++value) {
      spaces += std::ranges::count(values_[value], ' ');
    }
    return 1 + static_cast<double>(spaces) / std::max(values_.size(), 1);
  }

  Type find_type() const {
    const bool is_named_text = is_named_as(kNamesOfText, texts_.name);
    const auto is_link = [](std::string_view text) {
      return (contains(text, "://") || text.starts_with('/')) && !contains(text, " ");
    };
    if (has_fractions(cells_.reals.vectors)) return Type::kVector;
    if (mostly(is_link)) return Type::kLabel;
    if (cells_.has_lists) return mean_words() >= 6 ? Type::kText : Type::kTags;
    if (values_.size() == 0) return Type::kCategory;
    if (const std::optional<Type> type = type_as_numbers()) return *type;
    if (holds_vectors()) return Type::kVector;
    if (mostly(is_flat_list) && !is_named_text) return Type::kTags;

    const int64_t filled = std::ssize(texts_.entries);
    const bool is_large = filled >= 20;
    const bool seldom_repeats = 2 * int64_t{values_.size()} > filled;
    const Type of_whole_values =
        is_large && 10 * int64_t{values_.size()} > 9 * filled ? Type::kLabel : Type::kCategory;
    if (!dates_.empty()) return of_whole_values;
    if (is_named_text && seldom_repeats) return Type::kText;
    if (holds_tags()) return Type::kTags;
    if (mean_words() >= 6 || (seldom_repeats && mean_words() >= (is_large ? 1.5 : 2.5))) {
      return Type::kText;
    }
    return of_whole_values;
  }

  static bool has_fractions(std::span<const float> numbers) {
    return std::ranges::any_of(numbers, [](float number) { return number != std::floor(number); });
  }

  static bool is_flat_list(std::string_view text) {
    return is_bracketed_list(text) && text[1] != '[' && text[1] != '{' &&
           !text.starts_with("{\"") && !text.starts_with("{'");
  }

  // Whole numbers may be codes, and then have no order.
  std::optional<Type> type_as_numbers() const {
    const char mark = decimal_mark();
    const auto is_number = [&](std::string_view text) {
      return parse_written_number(text, mark).has_value();
    };
    const auto is_whole = [](std::string_view text) { return parse_as<int64_t>(text).has_value(); };
    const int64_t numbers = count(is_number);
    const int64_t others = values_.size() - numbers - count(means_no_number);
    if (numbers == 0 || 2 * others > numbers) return std::nullopt;
    const auto is_padded = [](std::string_view text) {
      return text.size() > 1 && text[0] == '0' && is_digit(text[1]);
    };
    const auto is_code = [&](std::string_view text) {  // a gap makes a data frame write 7.0
      return is_whole(text.ends_with(".0") ? text.substr(0, text.size() - 2) : text);
    };
    const bool are_whole = count(is_whole) == numbers;
    if (is_named_as(kNamesOfCodes, texts_.name) && count(is_code) == numbers) {
      return std::nullopt;
    }
    if (!are_whole) return Type::kNumber;
    if (others > 0 || count(is_padded) > 0) return std::nullopt;
    return hints_.is_named || numbers > 32 ? Type::kNumber : Type::kCategory;
  }

  // A point or a comma, whichever lets more cells parse as numbers.
  char decimal_mark() const {
    if (count([](std::string_view text) { return contains(text, ","); }) == 0) return '.';
    const auto read_with = [&](char mark) {
      return count([&](std::string_view text) { return parse_written_number(text, mark); });
    };
    const int64_t lead = read_with(',') - read_with('.');
    return lead > 0 || (lead == 0 && hints_.prefers_decimal_comma) ? ',' : '.';
  }

  static std::vector<std::string_view> numbers_in(std::string_view text) {
    constexpr std::string_view kBetween = "[]{}(),;| \t\r\n";
    std::vector<std::string_view> numbers;
    for (size_t start = 0; (start = text.find_first_not_of(kBetween, start)) != text.npos;) {
      start += numbers.emplace_back(before(text.substr(start), kBetween)).size();
    }
    return numbers;
  }

  // By the first cells, since reading them all is the costly part of a large table.
  bool holds_vectors() const {
    bool has_fraction = false;
    for (int32_t value = 0; value < std::min(values_.size(), 100); ++value) {
      if (is_placeholder(values_[value])) continue;
      const std::vector<std::string_view> numbers = numbers_in(values_[value]);
      if (numbers.size() == 1) return false;
      for (const std::string_view number : numbers) {
        if (!parse_as<double>(number) && number != "...") return false;
        has_fraction |= contains(number, ".");
      }
    }
    return has_fraction;
  }

  // The character between tags, or 0 if there is none. One that occurs within a tag of the older
  // table does not count.
  char delimiter() const {
    if (cells_.has_lists) return 0;
    if (mostly(is_flat_list)) return kBrackets;
    if (hints_.delimiter != 0) return hints_.delimiter;
    for (const char candidate : {'|', ';', ','}) {
      const auto has_it = [&](std::string_view text) { return text.find(candidate) != text.npos; };
      if (count(has_it) == 0) continue;
      const IdMap* known = hints_.older != nullptr ? &hints_.older->values : nullptr;
      for (int32_t value = 0; known != nullptr && value < known->size(); ++value) {
        if (has_it((*known)[value])) return 0;
      }
      return candidate;
    }
    return 0;
  }

  // Splitting lists of tags gives fewer distinct parts than there are distinct cells. Splitting
  // values such as "Paris, Texas" does not.
  bool holds_tags() const {
    const char between = delimiter();
    if (between == 0 || between == kBrackets) return false;
    if (between == hints_.delimiter || is_named_as(kNamesOfTags, texts_.name)) return true;
    const int64_t lists = count([&](std::string_view text) {
      return text.find(between) != text.npos && !contains(text, " | ");
    });
    if (between == '|' && 10 * lists >= values_.size()) return true;
    const SplitCells split = split_cells(between);
    return 10 * lists >= values_.size() && split.parts.size() < values_.size();
  }

  SplitCells split_cells(char between) const {
    SplitCells split;
    for (int32_t value = 0; value < values_.size(); ++value) {
      Arena arena;
      Value list = Value::of_text(values_[value]);
      try {
        if (between != 0) list = split_list(values_[value], between, arena);
      } catch (const InputError& error) {
        reject_value(value, error.message());
        list = {};
      }
      for (const Value& part : list.is_list() ? list.items() : std::span(&list, 1)) {
        if (part.is_empty() || means_nothing(part.text())) continue;
        split.entries.push_back(split.parts.add(part.text()));
      }
      split.offsets.push_back(std::ssize(split.entries));
    }
    return split;
  }

  void read_tags() {
    const SplitCells split = split_cells(delimiter());
    std::vector<int32_t> last_rows;  // in which each tag was seen
    for (int32_t row = 0; row < cells_.size(); ++row) {
      const auto add = [&](std::string_view text) {
        const int32_t tag = column_.values.add(text);
        last_rows.resize(column_.values.size(), -1);
        if (std::exchange(last_rows[tag], row) != row) column_.entries.push_back(tag);
      };
      for (const int32_t value : texts_.of_row(texts_.entries, row)) {
        for (int64_t at = split.offsets[value]; at < split.offsets[value + 1]; ++at) {
          add(split.parts[split.entries[at]]);
        }
      }
      for (const float number : reals_of(row)) add(fmt::to_string(number));
      column_.offsets.push_back(std::ssize(column_.entries));
    }
  }

  // The parts of a list are run together.
  void read_whole_cells() {
    const std::string_view between = column_.type == Type::kText ? " " : "|";
    for (int32_t row = 0; row < cells_.size(); ++row) {
      std::string text;
      const auto add = [&](std::string_view part) {
        text.append(text.empty() ? "" : between) += part;
      };
      for (const int32_t value : texts_.of_row(texts_.entries, row)) {
        add(dates_.empty() || column_.type == Type::kText ? values_[value] : dates_[value]);
      }
      for (const float number : reals_of(row)) add(fmt::to_string(number));
      if (!text.empty() && (hints_.missing == Missing::kKeep || !means_nothing(text))) {
        column_.entries.push_back(column_.values.add(text));
      }
      column_.offsets.push_back(std::ssize(column_.entries));
    }
  }

  void read_numbers() {
    const char mark = decimal_mark();
    std::vector<std::optional<double>> numbers(values_.size());
    for (int32_t value = 0; value < values_.size(); ++value) {
      numbers[value] = parse_written_number(values_[value], mark);
      if (numbers[value] || means_no_number(values_[value])) continue;
      reject_value(value, Message("{} is no number", cite(values_[value])));
    }
    for (int32_t row = 0; row < cells_.size(); ++row) {
      const std::span<const int32_t> entries = texts_.of_row(texts_.entries, row);
      if (entries.size() > 1 || !reals_of(row).empty()) {
        reject_row(row, "a list is no number");
      } else if (!entries.empty() && numbers[entries[0]]) {
        column_.numbers.push_back(*numbers[entries[0]]);
      }
      column_.offsets.push_back(std::ssize(column_.numbers));
    }
  }

  void read_vectors() {
    int64_t width = hints_.older != nullptr ? hints_.older->width() : 0;
    std::vector<float> vector;
    for (int32_t row = 0; row < cells_.size(); ++row) {
      std::optional<Message> problem = read_vector(row, vector);
      if (!problem && width != 0 && !vector.empty() && std::ssize(vector) != width) {
        problem =
            Message("the vector has {} numbers, and the others have {}", vector.size(), width);
      }
      if (problem) {
        reject_row(row, *problem);
      } else if (!vector.empty()) {
        width = std::ssize(vector);
        column_.vectors.insert(column_.vectors.end(), vector.begin(), vector.end());
      }
      column_.offsets.push_back(std::ssize(column_.vectors));
    }
  }

  std::optional<Message> read_vector(int32_t row, std::vector<float>& vector) const {
    vector.assign(reals_of(row).begin(), reals_of(row).end());
    for (const int32_t value : texts_.of_row(texts_.entries, row)) {
      if (!cells_.has_lists && is_placeholder(values_[value])) continue;
      for (const std::string_view text : numbers_in(values_[value])) {
        const std::optional<double> number = parse_finite(text);
        if (text == "...") return "the vector was cut short with \"...\" when it was written";
        if (!number) return Message("the vector has {}, which is no number", cite(text));
        vector.push_back(static_cast<float>(*number));
      }
    }
    if (std::ranges::all_of(vector, [](float number) { return std::isfinite(number); })) return {};
    return "the vector has a number that is not finite";
  }

  std::span<const float> reals_of(int32_t row) const {
    return cells_.reals.of_row(cells_.reals.vectors, row);
  }

  // Both throw, unless Missing::kSkip takes a cell that does not fit the type as empty.
  void reject_value(int32_t value, const Message& problem) const {
    if (hints_.missing == Missing::kSkip) return;
    const auto entry = std::ranges::find(texts_.entries, value) - texts_.entries.begin();
    const auto end = std::ranges::upper_bound(texts_.offsets, entry) - texts_.offsets.begin();
    reject_row(static_cast<int32_t>(end - 1), problem);
  }
  void reject_row(int32_t row, const Message& problem) const {
    if (hints_.missing == Missing::kSkip) return;
    Message message("{}: in column {}, {}", hints_.place(row), cite(texts_.name), problem);
    if (!hints_.types_option.empty() && hints_.older == nullptr) {
      message += Message("; {} takes such cells as empty, and {} gives the column another type",
                         option("missing", "skip"),
                         option(hints_.types_option, printable(texts_.name) + "=label"));
    }
    throw InputError(message);
  }

  const Cells& cells_;
  const Attribute& texts_;
  const IdMap& values_;
  const ColumnHints& hints_;
  std::vector<std::string> dates_;  // of `values_`, if that is what they are
  Attribute column_;
};

}  // namespace

void Cells::add(const Value& cell, Arena& arena) {
  has_lists |= cell.is_list();
  if (cell.is_list() && std::ranges::all_of(cell.items(), fits_a_float)) {
    for (const Value& number : cell.items()) {
      reals.vectors.push_back(number.is(Value::Type::kReal) ? static_cast<float>(number.real())
                                                            : static_cast<float>(number.integer()));
    }
  } else {
    add_texts(cell, arena);
  }
  texts.offsets.push_back(std::ssize(texts.entries));
  reals.offsets.push_back(std::ssize(reals.vectors));
}

void Cells::add_texts(const Value& value, Arena& arena) {
  if (value.is_list()) {
    for (const Value& part : value.items()) add_texts(part, arena);
    return;
  }
  const std::string_view text = trim(spell_as_written(value, arena));
  if (!text.empty()) texts.entries.push_back(texts.values.add(text));
}

bool Cells::are_same(int32_t row, int32_t other) const {
  return std::ranges::equal(texts.of_row(texts.entries, row), texts.of_row(texts.entries, other)) &&
         std::ranges::equal(reals.of_row(reals.vectors, row), reals.of_row(reals.vectors, other));
}

Attribute typed(const Cells& cells, const ColumnHints& hints) {
  return ColumnParser(cells, hints).run();
}

}  // namespace hastu::data
