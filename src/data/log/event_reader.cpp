#include "data/log/event_reader.h"

#include <fmt/format.h>

#include "core/error.h"
#include "core/text.h"
#include "data/columns/parquet_rows.h"
#include "data/datasets/sequence_rows.h"
#include "data/placeholders.h"

namespace hastu::data {
namespace {

template <class Rows>
void check_width(const Rows& rows, Row row, const Layout& layout) {
  size_t width = row.size();
  while (width > layout.most_fields && row[width - 1].empty()) --width;
  if (width >= layout.fewest_fields && width <= layout.most_fields) return;
  const std::string found = row.size() == 1 ? fmt::format("the row {} has 1 field", cite(row[0]))
                                            : fmt::format("the row has {} fields", row.size());
  const bool may_be_split = width > layout.most_fields && !row[width - 1].empty();
  rows.fail(fmt::format("{}, but the {} has {}{}", found,
                        layout.has_header ? "header" : "first row", layout.most_fields,
                        may_be_split ? "; a value with the separator in it needs quotes" : ""));
}

bool is_header(std::string_view user, std::string_view item, const Layout& layout) {
  if (layout.has_header && user.ends_with(layout.user.label) && item.ends_with(layout.item.label) &&
      plain_name(user) == plain_name(layout.user.label) &&
      plain_name(item) == plain_name(layout.item.label) && !is_digit(user.front())) {
    return true;
  }
  return !is_digit(user.back()) && !is_digit(item.back()) && usual_name_rank(Role::kUser, user) &&
         usual_name_rank(Role::kItem, item);
}

bool have_same_features(const Layout& a, const Layout& b) {
  return a.features.description() == b.features.description() &&
         std::ranges::equal(a.features.contexts, b.features.contexts, {}, &ContextColumn::source,
                            &ContextColumn::source);
}

// What has to agree between files. Without a header, only the same shape vouches for the columns.
std::string kind_of(const Layout& layout) {
  const std::string features = layout.features.description();
  if (layout.has_header)
    return (layout.time ? "a header and times" : "a header and no times") + features;
  return fmt::format("no header, {} columns and {}{}", layout.fewest_fields,
                     layout.time ? "times in column " + layout.time->label : "no times", features);
}

}  // namespace

EventReader::EventReader(const ReadOptions& options, ColumnRequest request)
    : request_(std::move(request)),
      skips_placeholders_(options.missing == Missing::kSkip),
      reading_{.times = TimeColumn(options.time_format)} {}

void EventReader::read(const std::filesystem::path& path) {
  return is_parquet(path) ? read_parquet(path) : read_text(path);
}

void EventReader::read_text(const std::filesystem::path& path) {
  LogFile file(path);
  if (file.is_blank()) return reading_.empty_files.push_back(file.name());
  const Sample sample = take_sample(file.name(), file.head(), request_);
  if (request_.set != nullptr && has_sequences(sample, *request_.set))
    return read_sequences(file, sample);
  const Layout layout = choose_layout(file.name(), sample, request_);
  const FileReport report{
      .name = file.name(),
      .member = file.member(),
      .format = fmt::format("{}-separated with {} header", sample.separator.name,
                            layout.has_header ? "a" : "no"),
      .layout = layout,
      .title_rows = static_cast<int64_t>(sample.title_rows)};

  RowReader rows(
      file.name(), [&](std::span<char> buffer) { return file.read(buffer); }, sample.separator);
  for (size_t row = 0; row < sample.title_rows; ++row) rows.next();
  if (layout.has_header) rows.next();
  if (add_rows(rows, report)) reading_.files.back().multiline_rows = rows.multiline_rows();
}

void EventReader::read_sequences(LogFile& file, const Sample& sample) {
  RowReader users(
      file.name(), [&](std::span<char> buffer) { return file.read(buffer); }, sample.separator,
      SequenceRows::kLongestRow);
  for (size_t row = 0; row <= sample.title_rows; ++row) users.next();
  SequenceRows rows(users, sample.rows.front(), *request_.set);
  add_rows(rows, {.name = file.name(),
                  .member = file.member(),
                  .format = "one row a user",
                  .layout = choose_layout(file.name(), rows.sample(), request_)});
}

void EventReader::read_parquet(const std::filesystem::path& path) {
  ParquetRows rows(path);
  const Layout layout = choose_layout(path, rows.take_sample(), request_);
  rows.start(layout);
  add_rows(rows, {.name = path, .format = "Parquet", .layout = layout});
}

void EventReader::check_matches_first(const FileReport& file) const {
  if (reading_.files.empty()) return;
  const FileReport& first = reading_.files.front();
  const Layout& ours = file.layout;
  const Layout& theirs = first.layout;
  const auto time_index = [](const Layout& layout) {
    return layout.time ? layout.time->index + 1 : 0;
  };
  const bool same_shape =
      ours.most_fields == theirs.most_fields || ours.fewest_fields == theirs.fewest_fields;
  const bool matches = ours.has_header ? ours.time.has_value() == theirs.time.has_value()
                                       : same_shape && time_index(ours) == time_index(theirs);
  if (matches && ours.has_header == theirs.has_header && have_same_features(ours, theirs)) return;
  throw InputError(fmt::format("{} has {}, but {} has {}; name only the files of one log",
                               file.name, kind_of(ours), first.name, kind_of(theirs)));
}

template <class Rows>
bool EventReader::add_rows(Rows& rows, const FileReport& file) {
  Row row = rows.next();
  if (row.empty()) {
    reading_.empty_files.push_back(file.name);
    return false;
  }
  check_matches_first(file);
  for (; !row.empty(); row = rows.next()) add_row(rows, row, file.layout);
  if (request_.set != nullptr) reading_.events.end_file();
  reading_.files.push_back(file);
  return true;
}

template <class Rows>
void EventReader::add_row(const Rows& rows, Row row, const Layout& layout) {
  check_width(rows, row, layout);
  const auto is_missing = [&](std::string_view id) {
    return id.empty() || (skips_placeholders_ && is_placeholder(id));
  };
  const std::string_view user = row[layout.user.index];
  const std::string_view item = row[layout.item.index];
  if (is_missing(user)) return count_missing(Role::kUser, rows);
  if (is_missing(item)) return count_missing(Role::kItem, rows);

  const std::optional<int64_t> ticks =
      layout.time ? reading_.times.add(row[layout.time->index]) : 0;
  // A header further down has a bad time, so only a log without times needs every row checked.
  if ((!ticks || !layout.time) && is_header(user, item, layout)) {
    rows.fail(
        "this row is a header, which belongs on the first line only; give joined files one by one");
  }
  if (ticks) {
    if (!read_features(rows, row, layout.features)) return count_missing(Role::kLabel, rows);
    return reading_.events.add(user, item, *ticks, reading_.features.values());
  }

  const Column column = layout.time.value_or(Column{});
  const std::string_view time = row[column.index];
  if (time.empty() || is_placeholder(time)) return count_missing(Role::kTime, rows);
  rows.fail(Message("{} (column {}; {} chooses another)", reading_.times.why_refused(time),
                    column.label, option("columns")));
}

template <class Rows>
bool EventReader::read_features(const Rows& rows, Row row, const FeatureColumns& columns) {
  if (!columns.label && !columns.action && columns.contexts.empty()) return true;
  try {
    return reading_.features.read(row, columns);
  } catch (const InputError& error) {
    rows.fail(error.message());
  }
}

template <class Rows>
void EventReader::count_missing(Role role, const Rows& rows) {
  MissingValues& missing = reading_.missing;
  if (missing.rows() == 0) {
    missing.first = fmt::format("{}: the {}{} is missing", rows.place(), name_of(role),
                                role == Role::kUser || role == Role::kItem ? " ID" : "");
  }
  ++missing.by_role[static_cast<size_t>(role)];
}

}  // namespace hastu::data
