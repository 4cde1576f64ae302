#include "data/log/layout.h"

#include <algorithm>
#include <utility>

#include "data/log/evidence.h"

namespace hastu::data {
namespace {

// `evidence` has the rows below the first.
bool first_row_has_names(const Evidence& evidence) {
  const Header& header = evidence.header;
  const ColumnRequest& request = evidence.request;
  if (names_user_and_item(header.fields, request)) return true;
  std::vector<std::string> requested = request.feature_columns();
  requested.insert(requested.end(), {request.user, request.item, request.time});
  for (const std::string& wanted : requested) {
    if (!wanted.empty() && !column_number(wanted) && header.find_name(wanted)) return true;
  }
  if (std::ranges::any_of(header.fields, is_number_or_date)) return false;
  for (const Role role : {Role::kUser, Role::kItem, Role::kTime}) {
    if (!header.named_columns(role).empty()) return true;
  }
  // Unknown names still stand out above a column of numbers, or of IDs such as "u17".
  const size_t rows = evidence.rows.size();
  for (size_t index = 0; index < evidence.width() && rows > 0; ++index) {
    if (evidence.count(index, is_number_or_date) == rows) return true;
    if (!has_digit(header.fields[index]) && evidence.count(index, has_digit) == rows) return true;
  }
  return false;
}

// 0,1,2,3, which pandas writes for a frame without names, perhaps after a gap for its index.
bool numbers_the_columns(std::span<const std::string> fields) {
  if (fields.front().empty()) fields = fields.subspan(1);
  for (size_t index = 0; index < fields.size(); ++index) {
    if (fields[index] != std::to_string(index)) return false;
  }
  return fields.size() >= 2;
}

// A row of the columns' numbers could be an event too, unless there are times below one of them.
bool first_row_is_numbering(const Evidence& evidence) {
  if (evidence.options.first_reading || !numbers_the_columns(evidence.header.fields)) return false;
  if (evidence.header.fields.front().empty()) return true;
  for (size_t index = 0; index < evidence.width(); ++index) {
    if (evidence.mostly(index, is_surely_time) ||
        evidence.all(index, [](std::string_view value) { return !is_number_or_date(value); })) {
      return true;
    }
  }
  const auto is_as_wide = [&](const Fields& row) { return row.size() == evidence.width(); };
  if (evidence.width() > 2 && std::ranges::all_of(evidence.rows, is_as_wide)) {
    evidence.doubt("header", Message("the first row looks like the columns' numbers; pass {} if it "
                                     "is, or {} if it is an event",
                                     option("header", "yes"), option("header", "no")));
  }
  return false;
}

void choose_header(const Sample& sample, Evidence& evidence, Layout& layout) {
  const Fields& first = sample.rows.front();
  const HeaderRow said =
      sample.header != HeaderRow::kAuto ? sample.header : evidence.options.header;
  if (said == HeaderRow::kAuto) {
    layout.has_header = first_row_has_names(evidence);
    layout.skips_first_row = layout.has_header || first_row_is_numbering(evidence);
  } else if (said == HeaderRow::kYes) {
    layout.has_header = sample.header == HeaderRow::kYes || !numbers_the_columns(first);
    layout.skips_first_row = true;
  }
  evidence.header.has_names = layout.has_header;
  if (!layout.skips_first_row) evidence.rows.insert(evidence.rows.begin(), first);
}

size_t filled_width(std::span<const std::string> row) {
  while (!row.empty() && row.back().empty()) row = row.first(row.size() - 1);
  return row.size();
}

// Separators in a title, or after it as a spreadsheet writes them, make it look like a short header
// or event. Either reading would stop, with a message that misses the cause.
void check_is_no_title(const Evidence& evidence, const Layout& layout) {
  const Header& header = evidence.header;
  const ColumnRequest& request = evidence.request;
  if (!request.user.empty() || !request.item.empty() || request.set != nullptr) return;
  for (const Role role : {Role::kUser, Role::kItem}) {
    if (!header.named_columns(role).empty() || !header.loosely_named_columns(role).empty()) return;
  }
  const std::span<const std::string> first = header.fields;
  const size_t width = layout.has_header ? filled_width(first) : first.size();
  const auto is_unlike = [&](const Fields& row) {
    return filled_width(row) > width &&
           (layout.has_header || (has_digit(row[0]) && !has_digit(first[0])));
  };
  if (2 * std::ranges::count_if(evidence.rows, is_unlike) <= std::ssize(evidence.rows)) return;
  header.fail(Message(
      "the first row, which starts with {}, is shorter than the others and looks like a title; {}",
      cite(first[0]), advice_on_title()));
}

}  // namespace

std::vector<size_t> Layout::used() const {
  std::vector<size_t> indices = features.used();
  indices.insert(indices.end(),
                 {user.index, item.index, time.value_or(user).index, clock.value_or(user).index});
  std::ranges::sort(indices);
  indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
  return indices;
}

Selection Layout::selection() const {
  return {used(), skips_first_row, fewest_fields, most_fields, rows_are_histories};
}

Layout choose_layout(const std::string& file_name, const Sample& sample,
                     const ColumnRequest& request, const ReadOptions& options,
                     Questions& questions) {
  const Fields& first = sample.rows.front();
  Header header{file_name, first};
  std::vector<Fields> below(sample.rows.begin() + 1, sample.rows.end());
  Evidence evidence{.header = std::move(header),
                    .rows = std::move(below),
                    .own_columns = first.size() - sample.partitions,
                    .request = request,
                    .options = options,
                    .questions = questions};
  if (first.size() < 2) evidence.header.fail("a log needs a column of users and one of items");
  Layout layout;
  if (sample.header == HeaderRow::kAuto && choose_histories(evidence, layout)) return layout;
  if (first.size() > kMostColumns)
    evidence.header.fail(Message("it has more than {} columns", kMostColumns));

  choose_header(sample, evidence, layout);
  if (sample.header == HeaderRow::kAuto) check_is_no_title(evidence, layout);
  choose_ids(evidence, layout);
  choose_lists(evidence, layout);
  choose_time(evidence, layout);
  const size_t user = layout.user.index;
  const size_t item = layout.item.index;
  const size_t time = layout.time ? layout.time->index : SIZE_MAX;
  if ((user == item && !questions.has("no ID")) || time == user || time == item) {
    evidence.header.fail(Message("column {} cannot play two roles; give all three with {}",
                                 evidence.header.label(time == item ? item : user),
                                 option("columns")));
  }
  const bool spare_third = first.size() > 2 && user != 2 && item != 2 && time != 2;
  layout.features = choose_features(evidence.header, request, user, spare_third);
  if (!layout.has_header) check_id_places(evidence, layout);

  const std::vector<size_t> used = layout.used();
  std::erase_if(layout.lists, [&](const Layout::List& list) {
    return !std::ranges::binary_search(used, list.index);
  });
  for (size_t index = 0; index < first.size(); ++index)
    layout.labels.push_back(evidence.header.label(index));
  // A separator may end some lines and not others.
  layout.most_fields = layout.fewest_fields = evidence.own_columns;
  while (layout.fewest_fields > 0 && first[layout.fewest_fields - 1].empty() &&
         !std::ranges::binary_search(used, layout.fewest_fields - 1)) {
    --layout.fewest_fields;
  }
  return layout;
}

}  // namespace hastu::data
