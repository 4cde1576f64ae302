#include "data/columns/sample.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <tuple>

#include "core/error.h"
#include "core/text.h"
#include "data/columns/scanner.h"
#include "data/placeholders.h"

namespace hastu::data {
namespace {

struct Candidate {
  Separator separator;
  int trust;  // the less often it turns up inside a value, the higher
};
constexpr std::array<Candidate, 6> kCandidates{{{{"\t", "tab"}, 3},
                                                {{"::", "\"::\""}, 2},
                                                {{";", "semicolon"}, 2},
                                                {{",", "comma"}, 2},
                                                {{"|", "\"|\""}, 1},
                                                {{" ", "space"}, 0}}};

RowReader read_text(const std::string& file_name, std::string_view text, Separator separator,
                    Quotes quotes) {
  const auto source = [text](std::span<char> buffer) mutable {
    const size_t count = text.copy(buffer.data(), buffer.size());
    text.remove_prefix(count);
    return count;
  };
  RowReader reader(file_name, source, separator);
  if (quotes == Quotes::kNone) reader.take_quotes_as_text();
  return reader;
}

// Stops at a malformed row, which the real pass will report.
Sample split_head(std::string_view head, Separator separator, Quotes quotes) {
  Sample sample{separator, {}};
  RowReader reader = read_text("", head, separator, quotes);
  try {
    for (Row row = reader.next(); !row.empty(); row = reader.next()) {
      sample.rows.emplace_back(row.begin(), row.end());
    }
  } catch (const InputError&) {
    return sample;
  }
  return sample;
}

// The first row that has known names, unless it is too far down to be under a title. One name is
// weak evidence, since "book" is a value too, so a table's title has to be shorter than its header.
std::optional<size_t> find_header(const Sample& sample, const ColumnRequest& request) {
  constexpr size_t kLongestTitle = 30;
  int64_t widest = 0;
  for (size_t index = 0; index < std::min(sample.rows.size(), kLongestTitle + 1); ++index) {
    const Fields& row = sample.rows[index];
    const int64_t filled = std::ssize(row) - std::ranges::count(row, "");
    const bool may_be_header =
        !request.table_of || index == 0 || (filled > widest && !is_digit(row.front()[0]));
    if (may_be_header && names_user_and_item(row, request)) return index;
    widest = std::max(widest, filled);
  }
  return std::nullopt;
}

// An event fills the header's columns, and its time is not a mere word.
bool could_be_event(const Fields& row, const Fields& header) {
  if (row.size() != header.size() || std::ranges::count(row, "") > 0) return false;
  for (size_t column = 0; column < row.size(); ++column) {
    const bool is_word =
        std::ranges::none_of(row[column], is_digit) && !is_placeholder(row[column]);
    if (is_word && usual_name_rank(Role::kTime, header[column])) return false;
  }
  return true;
}

// Refuses a header under rows that could be events. Values such as "member" and "video" also make
// a row look like one, but those come with numbers or come again.
void check_header_is_first(const std::string& file_name, std::string_view head,
                           const Sample& sample, const ColumnRequest& request, Quotes quotes) {
  const size_t index = find_header(sample, request).value_or(0);
  if (index == 0) return;
  const auto is_number = [](const std::string& field) { return is_digit(field[0]); };
  const auto has_names = [&](const Fields& row) { return names_user_and_item(row, request); };
  if (std::ranges::any_of(sample.rows[index], is_number) ||
      std::ranges::count_if(sample.rows, has_names) > 1) {
    return;
  }
  RowReader reader = read_text(file_name, head, sample.separator, quotes);
  for (size_t row = 0; row <= index; ++row) reader.next();
  reader.fail("this row is a header; remove the rows above it, or give joined files one by one");
}

// Whether most rows are as wide as `model`.
bool is_regular(const Sample& sample, const std::vector<std::string>& model) {
  const auto alike = std::ranges::count_if(
      sample.rows, [&](const auto& row) { return row.size() == model.size(); });
  return 2 * alike > std::ssize(sample.rows);
}

bool is_decimal_with_comma(std::string_view field) {
  Scanner scanner{field};
  scanner.skip("-");
  return scanner.skip_run_of("0123456789") && scanner.skip(",") &&
         scanner.skip_run_of("0123456789") && scanner.rest.empty();
}

// As in 1|2|4,5: every comma is a decimal mark, in a column after the two IDs.
bool has_only_decimal_commas(const Sample& sample) {
  return std::ranges::all_of(sample.rows, [](const std::vector<std::string>& row) {
    for (size_t index = 0; index < row.size(); ++index) {
      if (row[index].find(',') == std::string::npos) continue;
      if (index < 2 || !is_decimal_with_comma(row[index])) return false;
    }
    return true;
  });
}

[[noreturn]] void refuse_first_row(const std::string& file_name, std::string_view head,
                                   const ColumnRequest& request, Quotes quotes, bool is_title) {
  RowReader reader = read_text(file_name, head, kCandidates[0].separator, quotes);
  const Row row = reader.next();
  if (row.empty())
    throw InputError(fmt::format("{} has nothing but blank rows at its start", file_name));
  if (is_title) reader.fail(Message("{} looks like a title; {}", cite(row[0]), advice_on_title()));
  reader.fail(Message("expected {}, separated by a comma, tab, semicolon or \"::\", but found {}",
                      request.table_of ? "an ID and its columns" : "a user and an item",
                      cite(row[0])));
}

}  // namespace

Message advice_on_title() {
  return Message(
      "remove it, since one is skipped only above a header whose names are usual or given with {}",
      option("columns"));
}

void drop_title(Sample& sample, const ColumnRequest& request) {
  const std::optional<size_t> index = find_header(sample, request);
  if (!index) return;
  auto& rows = sample.rows;
  const auto header = rows.begin() + static_cast<ptrdiff_t>(*index);
  const auto is_event = [&](const Fields& row) { return could_be_event(row, *header); };
  if (std::any_of(rows.begin(), header, is_event)) return;
  rows.erase(rows.begin(), header);
  sample.title_rows += *index;
}

Sample take_sample(const std::string& file_name, std::string_view head,
                   const ColumnRequest& request, Quotes quotes) {
  std::optional<Sample> best;
  std::tuple<bool, int, size_t> best_merit;
  bool has_unknown_title = false;  // a lone field above a table
  for (const Candidate& candidate : kCandidates) {
    Sample sample = split_head(head, candidate.separator, quotes);
    drop_title(sample, request);
    if (sample.rows.empty()) continue;
    const std::vector<std::string>& first = sample.rows.front();
    if (first.size() < 2) {
      const std::vector<std::string>& last = sample.rows.back();
      has_unknown_title |= last.size() > 1 && is_regular(sample, last);
      continue;
    }

    // The least trusted are a last resort, or they would hide a malformed row or split a title.
    const bool regular = is_regular(sample, first);
    if (candidate.trust < 2 && best) {
      const bool instead_of_comma =
          best->separator.text == "," && regular && has_only_decimal_commas(sample);
      if (instead_of_comma) return sample;
      continue;
    }
    if (candidate.trust == 0 && has_unknown_title && !names_user_and_item(first, request) &&
        (sample.rows.back().size() < 2 || !has_only_decimal_commas(sample))) {
      continue;
    }

    const std::tuple merit(regular, candidate.trust, first.size());
    if (!best || merit > best_merit) {
      best = std::move(sample);
      best_merit = merit;
    }
  }
  if (!best) refuse_first_row(file_name, head, request, quotes, has_unknown_title);
  check_header_is_first(file_name, head, *best, request, quotes);
  return std::move(*best);
}

}  // namespace hastu::data
