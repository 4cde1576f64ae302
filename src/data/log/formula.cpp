#include "data/log/formula.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "core/error.h"
#include "core/text.h"
#include "data/placeholders.h"

namespace hastu::data {
namespace {

using Kind = Term::Kind;

// Longer signs stand before those that they start with.
constexpr std::array<std::pair<std::string_view, Kind>, 7> kSigns{{{">=", Kind::kAtLeast},
                                                                   {"<=", Kind::kAtMost},
                                                                   {"!=", Kind::kUnequal},
                                                                   {"==", Kind::kEqual},
                                                                   {"=", Kind::kEqual},
                                                                   {">", Kind::kAbove},
                                                                   {"<", Kind::kBelow}}};

bool is_equality(Kind kind) {
  return kind == Kind::kEqual || kind == Kind::kUnequal;
}

// With a decimal point or comma; or true or false.
std::optional<double> parse_number(std::string_view text) {
  if (text.size() == 1 && is_digit(text[0])) return text[0] - '0';
  std::string plain = lower_case(text.substr(text.starts_with('+') ? 1 : 0));
  if (plain == "true" || plain == "yes" || plain == "t" || plain == "y") return 1;
  if (plain == "false" || plain == "no" || plain == "f" || plain == "n") return 0;
  std::ranges::replace(plain, ',', '.');
  return parse_finite(plain);
}

// Like 1,250.
bool may_group_thousands(std::string_view text) {
  return text.size() >= 5 && text.size() <= 8 && text[text.size() - 4] == ',' && text[0] != '0';
}

// Nothing if the term cannot take this number.
std::optional<int32_t> apply(const Term& term, double number, int32_t largest) {
  const auto whole = [](double value, int32_t most) -> std::optional<int32_t> {
    if (value < 0 || value > most || value != std::floor(value)) return std::nullopt;
    return static_cast<int32_t>(value);
  };
  const double operand = term.number.value_or(0);
  switch (term.kind) {
    case Kind::kAtLeast:
      return number >= operand;
    case Kind::kAtMost:
      return number <= operand;
    case Kind::kUnequal:
      return number != operand;
    case Kind::kEqual:
      return number == operand;
    case Kind::kAbove:
      return number > operand;
    case Kind::kBelow:
      return number < operand;
    case Kind::kWholeStars:
      return whole(number - 1, 4);
    case Kind::kHalfStars:
      return whole(2 * number - 1, 9);
    case Kind::kPlain:
      break;
  }
  return whole(number, largest);
}

[[noreturn]] void refuse(const Term& term, std::string_view text, int32_t largest) {
  std::string_view wanted = "a number";
  if (term.kind == Kind::kPlain) {
    wanted = largest == 1 ? "0, 1, true or false" : "a whole number from 0, true or false";
  }
  if (term.kind == Kind::kWholeStars) wanted = "1 to 5 whole stars, as the data set has";
  if (term.kind == Kind::kHalfStars) wanted = "0.5 to 5 stars in halves, as the data set has";
  throw InputError(
      "column {0} has {1}, which is not {2}; {4} chooses another, or compares as in "
      "\"label={0}{3}\"",
      term.column, cite(text), wanted, parse_number(text) ? ">=4" : "==WORD", option("columns"));
}

int32_t value_of(const Term& term, std::string_view text, int32_t largest) {
  const std::optional<double> number = parse_number(text);
  if (is_equality(term.kind) && !(number && term.number)) {
    return (text == term.operand) == (term.kind == Kind::kEqual) ? 1 : 0;
  }
  const std::optional<int32_t> value = number ? apply(term, *number, largest) : std::nullopt;
  if (!number || !value) refuse(term, text, largest);
  if (may_group_thousands(text)) {
    if (apply(term, std::round(*number * 1000), largest).value_or(*value) != *value) {
      throw InputError(fmt::format(
          "column {} has {}, whose comma may mark decimals or thousands; save it without one",
          term.column, cite(text)));
    }
  }
  return *value;
}

Term parse_term(std::string_view text) {
  const size_t place = std::min(text.find_first_of("<>="), text.find("!="));
  Term term{.column = std::string(trim(text.substr(0, place)))};
  if (place != text.npos) {
    const auto& [sign, kind] = *std::ranges::find_if(
        kSigns, [&](const auto& each) { return text.substr(place).starts_with(each.first); });
    term.kind = kind;
    term.operand = trim(text.substr(place + sign.size()));
    term.number = parse_number(term.operand);
  }
  const bool has_operand = is_equality(term.kind) ? !term.operand.empty() : term.number.has_value();
  if (term.column.empty() || (term.kind != Kind::kPlain && !has_operand)) {
    throw InputError("{}: {} is neither a column nor a comparison such as rating>=4",
                     option("columns"), cite(text));
  }
  return term;
}

}  // namespace

std::string Term::name() const {
  const auto sign = std::ranges::find(kSigns, kind, [](const auto& each) { return each.second; });
  return sign == kSigns.end() ? column : column + std::string(sign->first) + operand;
}

Formula Formula::parse(std::string_view text) {
  const std::vector<std::string> parts = split_sum(text);
  if (std::ssize(parts) > kMostTasks) {
    throw InputError("{} joins {} columns with +, but the limit is {}", option("columns"),
                     parts.size(), kMostTasks);
  }
  Formula formula{std::vector<Term>(parts.size())};
  std::ranges::transform(parts, formula.terms.begin(), parse_term);
  return formula;
}

std::string Formula::name() const {
  std::string text;
  for (const Term& term : terms) text.append(text.empty() ? "" : "+").append(term.name());
  return text;
}

std::optional<int32_t> Formula::evaluate(Row row) const {
  const int32_t largest = terms.size() == 1 ? INT32_MAX : 1;
  int32_t value = 0;
  for (size_t bit = 0; bit < terms.size(); ++bit) {
    const Term& term = terms[bit];
    if (!term.index) continue;
    const std::string_view text = row[*term.index];
    if (text.empty() || (is_placeholder(text) && text != term.operand)) return std::nullopt;
    value |= value_of(term, text, largest) << bit;
  }
  return value;
}

std::vector<std::string> split_sum(std::string_view text) {
  std::vector<std::string> parts;
  for (size_t start = 0; start <= text.size();) {
    const std::string_view part = text.substr(start, text.find('+', start) - start);
    parts.emplace_back(trim(part));
    start += part.size() + 1;
  }
  return parts;
}

}  // namespace hastu::data
