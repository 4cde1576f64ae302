// By recursive descent:
//
//   any   = all {"or" all}
//   all   = one {"and" one}
//   one   = "not" one | "(" any ")" | column test
//   test  = comparison value | ["not"] "in" list | ["not"] "contains" value
//         | ["not"] "between" value "and" value | "is" ["not"] "empty"
#include <array>

#include "core/error.h"
#include "core/text.h"
#include "data/columns/date.h"
#include "data/columns/scanner.h"
#include "data/items/where.h"
#include "data/log/column_names.h"

namespace hastu::data {
namespace {

Where negated(Where test) {
  Where negation{Where::Kind::kNot};
  negation.parts.push_back(std::move(test));
  return negation;
}

class WhereParser {
 public:
  WhereParser(std::string_view text, const AttributeTable& table) : scanner_{text}, table_(table) {}

  Where run() {
    Where where = any();
    skip_blanks();
    if (!scanner_.rest.empty()) {
      fail("\"and\" or \"or\"", "; a value with a space or a sign in it needs quotes");
    }
    return where;
  }

 private:
  using Kind = Where::Kind;
  static constexpr std::string_view kBlanks = " \t\r\n";
  static constexpr std::string_view kEndsOfAWord = " \t\r\n()[],=<>!&|\"";
  static constexpr int kDeepest = 32;

  Where any() {
    Where joined{Kind::kOr};
    do {
      joined.parts.push_back(all());
    } while (skip_keyword("or") || skip_sign("||") || skip_sign("|"));
    return joined.parts.size() == 1 ? std::move(joined.parts[0]) : std::move(joined);
  }

  Where all() {
    Where joined{Kind::kAnd};
    do {
      joined.parts.push_back(one());
    } while (skip_keyword("and") || skip_sign("&&") || skip_sign("&"));
    return joined.parts.size() == 1 ? std::move(joined.parts[0]) : std::move(joined);
  }

  Where one() {
    if (++depth_ > kDeepest)
      throw InputError("{} nests more than {} deep", option("where"), kDeepest);
    Where where;
    if (skip_keyword("not")) {
      where = negated(one());
    } else if (skip_sign("(")) {
      where = any();
      if (!skip_sign(")")) fail("\")\"");
    } else {
      if (++tests_ > Where::kMostTests) {
        throw InputError("{} has more than {} tests; \"COLUMN in (a, b, ...)\" counts as one",
                         option("where"), Where::kMostTests);
      }
      where = test(column_named(table_, word("a column"), "where"));
    }
    --depth_;
    return where;
  }

  Where test(size_t column) {
    if (skip_keyword("is")) {
      const bool is_negated = skip_keyword("not");
      if (!skip_keyword("empty") && !skip_keyword("null")) fail("\"empty\"");
      const Where empty{.kind = Kind::kEmpty, .column = column};
      return is_negated ? negated(empty) : empty;
    }
    if (skip_sign("!=") || skip_sign("<>")) return negated(compared(Kind::kOneOf, column));
    constexpr std::array<std::pair<std::string_view, Kind>, 6> kSigns{{{"==", Kind::kOneOf},
                                                                       {"=", Kind::kOneOf},
                                                                       {"<=", Kind::kAtMost},
                                                                       {">=", Kind::kAtLeast},
                                                                       {"<", Kind::kBelow},
                                                                       {">", Kind::kAbove}}};
    for (const auto& [sign, kind] : kSigns) {
      if (skip_sign(sign)) return compared(kind, column);
    }
    return skip_keyword("not") ? negated(worded_test(column)) : worded_test(column);
  }

  Where worded_test(size_t column) {
    if (skip_keyword("contains")) return compared(Kind::kContains, column);
    if (skip_keyword("between")) {
      Where range{Kind::kAnd};
      range.parts.push_back(compared(Kind::kAtLeast, column));
      if (!skip_keyword("and")) fail("\"and\"");
      range.parts.push_back(compared(Kind::kAtMost, column));
      return range;
    }
    if (!skip_keyword("in")) fail("==, !=, <, <=, >, >=, in, between, contains or is");
    const std::string_view end = skip_sign("[") ? "]" : ")";
    if (end == ")" && !skip_sign("(")) fail("a list such as (a, b)");
    Where set{.kind = Kind::kOneOf, .column = column};
    while (!skip_sign(end)) {
      set.values.push_back(value(Kind::kOneOf, column));
      if (!skip_sign(",") && !scanner_.rest.starts_with(end)) fail("a comma, or the list's end");
    }
    return set;
  }

  Where compared(Kind kind, size_t column) {
    return {.kind = kind, .column = column, .values = {value(kind, column)}};
  }

  std::string value(Kind kind, size_t index) {
    const Attribute& column = table_.columns[index];
    std::string text = word("a value");
    const bool fits = column.type == AttributeType::kNumber
                          ? kind != Kind::kContains && parse_finite(text)
                          : column.type != AttributeType::kVector;
    if (kind != Kind::kOneOf && kind != Kind::kContains) check_dates(column, text);
    if (fits) return text;
    throw InputError("{} tests column {} against {}, but its type is {}", option("where"),
                     cite(column.name), cite(text), choice_name(column.type));
  }

  // Dates are compared as text.
  static void check_dates(const Attribute& column, std::string_view bound) {
    for (const std::string_view text : {bound, column.values.size() > 0 ? column.values[0] : ""}) {
      const bool starts_with_year = text.size() > 4 && text[4] == '-';
      if (starts_with_year || parse_finite(text) || !parse_date(text)) continue;
      throw InputError("{} can order only dates that are written as 2024-01-31, and {} has {}",
                       option("where"), text == bound ? "it" : "column " + cite(column.name),
                       cite(text));
    }
  }

  // Within quotes, a quote is doubled or follows a backslash.
  std::string word(const char* kind) {
    skip_blanks();
    std::string_view& rest = scanner_.rest;
    const std::string quote(rest.substr(0, 1));
    if (!scanner_.skip_one_of("\"'`")) {
      const std::string_view text = before(rest, kEndsOfAWord);
      if (text.empty()) fail(kind);
      rest.remove_prefix(text.size());
      return std::string(text);
    }
    for (std::string text;;) {
      if (rest.empty()) fail("a closing quote");
      if (scanner_.skip(quote + quote) || scanner_.skip('\\' + quote)) {
        text += quote;
      } else if (scanner_.skip(quote)) {
        return text;
      } else {
        text += rest.front();
        rest.remove_prefix(rest.starts_with("\\\\") ? 2 : 1);
      }
    }
  }

  void skip_blanks() { scanner_.skip_run_of(kBlanks); }

  bool skip_sign(std::string_view sign) {
    skip_blanks();
    return scanner_.skip(sign);
  }

  bool skip_keyword(std::string_view keyword) {
    skip_blanks();
    if (lower_case(before(scanner_.rest, kEndsOfAWord)) != keyword) return false;
    scanner_.rest.remove_prefix(keyword.size());
    return true;
  }

  [[noreturn]] void fail(const char* expected, const char* advice = "") const {
    throw InputError("{} needs {} {}{}", option("where"), expected,
                     scanner_.rest.empty() ? "at its end" : "before " + cite(scanner_.rest),
                     advice);
  }

  Scanner scanner_;
  const AttributeTable& table_;
  int depth_ = 0;
  int tests_ = 0;
};

}  // namespace

Where Where::parse(std::string_view text, const AttributeTable& table) {
  if (text.size() > kLongest) {
    throw InputError("{} has {} bytes, and the limit is {}", option("where"), text.size(),
                     kLongest);
  }
  return WhereParser(text, table).run();
}

size_t column_named(const AttributeTable& table, std::string_view name, const char* option_name) {
  if (const Attribute* column = table.find(name)) return column - table.columns.data();
  std::vector<std::string> names;
  for (const Attribute& column : table.columns) {
    if (plain_name(column.name) == plain_name(name)) return names.size();
    names.push_back(printable(column.name));
  }
  if (names.empty()) {
    throw InputError("{} names the column {}, and there is no table of items; give one with {}",
                     option(option_name), cite(name), option("items"));
  }
  throw InputError("{} names {}, and the items' columns are {}", option(option_name), cite(name),
                   list_of(names));
}

}  // namespace hastu::data
