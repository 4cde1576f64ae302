#include "data/log/event_reader.h"

#include <fmt/format.h>

#include "core/error.h"
#include "core/text.h"
#include "data/columns/formats.h"
#include "data/columns/lists.h"
#include "data/datasets/sequence_table.h"
#include "data/placeholders.h"

namespace hastu::data {
namespace {

[[noreturn]] void fail_at(const Batch& rows, size_t row, const Message& problem) {
  throw InputError("{}: {}", rows.place(row), problem);
}

void check_is_no_header(const Batch& rows, size_t row, const Layout& layout) {
  const Value& user_value = rows.columns[layout.user.index][row];
  const Value& item_value = rows.columns[layout.item.index][row];
  if (!user_value.is(Value::Type::kText) || !item_value.is(Value::Type::kText)) return;
  const std::string_view user = user_value.text();
  const std::string_view item = item_value.text();
  const bool repeats_header =
      layout.has_header && user.ends_with(layout.user.label) && item.ends_with(layout.item.label) &&
      plain_name(user) == plain_name(layout.user.label) &&
      plain_name(item) == plain_name(layout.item.label) && !is_digit(user.front());
  if (repeats_header ||
      (!is_digit(user.back()) && !is_digit(item.back()) && usual_name_rank(Role::kUser, user) &&
       usual_name_rank(Role::kItem, item))) {
    fail_at(
        rows, row,
        "this row is a header, which belongs on the first line only; give joined files one by one");
  }
}

// Most IDs are known to be no placeholders at a glance.
bool is_plain_id(const Value& id) {
  return id.is(Value::Type::kInteger) ||
         (id.is(Value::Type::kText) && !id.is_empty() && is_digit(id.text().back()));
}

// The word by which the last row says that it holds totals, or nothing.
std::string_view totals_label(const Batch& rows) {
  for (const std::vector<Value>& column : rows.columns) {
    if (!column.empty() && column.back().is(Value::Type::kText) && is_total(column.back().text())) {
      return column.back().text();
    }
  }
  return {};
}

// Microseconds after midnight. Digits are hours, minutes and perhaps seconds, and may have lost
// their leading zeros.
std::optional<int64_t> read_clock(std::string_view text, bool has_seconds) {
  if (contains(text, ":")) return parse_clock(text);
  const int64_t digits = int64_t{parse_as<int32_t>(text).value_or(-1)} * (has_seconds ? 1 : 100);
  if (digits < 0 || digits / 10'000 > 23 || digits / 100 % 100 > 59 || digits % 100 > 60)
    return std::nullopt;
  return (digits / 10'000 * 3600 + digits / 100 % 100 * 60 + digits % 100) * kMicro;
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

std::string format_of(const Table& table, const Layout& layout) {
  std::string format = table.format;
  if (table.sample.header == HeaderRow::kAuto)
    format += layout.skips_first_row ? " with a header" : " with no header";
  if (layout.rows_are_histories || !layout.lists.empty()) format += ", and lists of events";
  return format;
}

// Partitions are named columns, so they can only join a header.
bool takes_partitions(const Sample& sample, const ColumnRequest& request) {
  const Header header{.fields = sample.rows.front()};
  return sample.header == HeaderRow::kYes || names_user_and_item(header.fields, request) ||
         !header.named_columns(Role::kUser).empty() || !header.named_columns(Role::kItem).empty();
}

}  // namespace

EventReader::EventReader(const ReadOptions& options, ColumnRequest request, Questions& questions)
    : options_(options),
      request_(std::move(request)),
      questions_(questions),
      keeps_placeholders_(options.missing == Missing::kKeep ||
                          (options.first_reading && options.missing == Missing::kStop)),
      reading_{.events = EventList(options), .times = TimeColumn(options)} {}

void EventReader::read(const std::filesystem::path& path) {
  try {
    read_table(path);
  } catch (const InputError& error) {
    if (!questions_.has("no second ID")) questions_.ask("failure", error.message());
    questions_.raise();
  }
}

void EventReader::read_table(const std::filesystem::path& path) {
  std::unique_ptr<Table> table = open_table(path, options_, request_, questions_);
  if (table->sample.rows.empty()) return reading_.empty_files.push_back(table->name);
  if (request_.set != nullptr && has_sequences(table->sample, *request_.set)) {
    table = open_sequences(std::move(table), *request_.set);
  } else if (!options_.first_reading && takes_partitions(table->sample, request_)) {
    table = with_partitions(std::move(table), path);
  }
  FileReport file{
      .name = table->name,
      .member = table->member,
      .layout = choose_layout(table->name, table->sample, request_, options_, questions_),
      .title_rows = static_cast<int64_t>(table->sample.title_rows)};
  file.format = format_of(*table, file.layout);

  table->start(file.layout.selection());
  Batch rows = table->read();
  if (rows.size() == 0) return reading_.empty_files.push_back(file.name);
  check_matches_first(file);
  if (questions_.has("no ID") && !reading_.files.empty())
    questions_.raise();  // one file is enough to ask
  while (rows.size() > 0) {
    // Only a file's last row can be its totals.
    const std::string_view label = options_.first_reading ? "" : totals_label(rows);
    std::optional<Batch> next;
    if (!label.empty() && next.emplace(table->read()).size() == 0) handle_totals(rows, label);
    add_batch(std::move(rows), file.layout);
    rows = next ? std::move(*next) : table->read();
  }
  if (request_.set != nullptr) reading_.events.end_file();
  file.multiline_rows = table->multiline_rows;
  reading_.files.push_back(std::move(file));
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
  throw InputError("{} has {}, but {} has {}; name only the files of one log", file.name,
                   kind_of(ours), first.name, kind_of(theirs));
}

void EventReader::handle_totals(Batch& last, std::string_view label) {
  if (options_.missing == Missing::kKeep) return;
  if (options_.missing == Missing::kStop) {
    questions_.ask("totals", Message("{}: the last row has {}, and so looks like totals; {} leaves "
                                     "it out, and {} takes it for an event",
                                     last.place(last.size() - 1), cite(label),
                                     option("missing", "skip"), option("missing", "keep")));
  }
  ++reading_.totals_skipped;
  last.numbers.pop_back();
  for (std::vector<Value>& column : last.columns) {
    if (!column.empty()) column.pop_back();
  }
}

// The rows that are events move to the front of the batch.
void EventReader::add_batch(Batch rows, const Layout& layout) {
  for (const Layout::List& list : layout.lists) split_lists(rows, list.index, list.delimiter);
  explode(rows, layout.item.index, layout.labels);

  const FeatureColumns& features = layout.features;
  const bool has_features = features.label || features.action || !features.contexts.empty();
  const std::vector<size_t> feature_columns = features.used();
  std::vector<Value>& users = rows.columns[layout.user.index];
  std::vector<Value>& items = rows.columns[layout.item.index];
  const Value* times =
      layout.time && !layout.clock ? rows.columns[layout.time->index].data() : nullptr;
  EventBatch events{.user = layout.user.index, .item = layout.item.index};
  events.times.resize(rows.size());
  size_t kept = 0;
  for (size_t row = 0; row < rows.size(); ++row) {
    if (!is_plain_id(users[row]) && !has_id(rows, row, events.user, Role::kUser)) continue;
    if (!is_plain_id(items[row]) && !has_id(rows, row, events.item, Role::kItem)) continue;
    int64_t ticks = times != nullptr ? reading_.times.usual_ticks(times[row]) : -1;
    if (!layout.time) {
      // A header further down has a bad time, so only a log without times needs every row checked.
      check_is_no_header(rows, row, layout);
      ticks = 0;
    } else if (ticks < 0) {
      const std::optional<int64_t> unusual = read_time(rows, row, layout);
      if (!unusual) continue;
      ticks = *unusual;
    }
    if (has_features) {
      if (!read_features(rows, row, layout, feature_columns)) continue;
      const std::span<const int32_t> values = reading_.features.values();
      events.extras.insert(events.extras.end(), values.begin(), values.end());
    }
    if (kept != row) {
      users[kept] = users[row];
      items[kept] = items[row];
      rows.numbers[kept] = rows.numbers[row];
      if (!rows.positions.empty()) rows.positions[kept] = rows.positions[row];
    }
    events.times[kept++] = ticks;
  }
  users.resize(kept);
  items.resize(kept);
  events.times.resize(kept);
  events.rows = std::move(rows);
  reading_.events.add(std::move(events));
}

bool EventReader::has_id(const Batch& rows, size_t row, size_t column, Role role) {
  const Value& id = rows.columns[column][row];
  if (id.is_list()) fail_at(rows, row, "the user is a list, and the item is not");
  const bool is_word =
      id.is(Value::Type::kText) && !keeps_placeholders_ && is_placeholder(id.text());
  if (!is_word && !id.is_empty()) return true;
  if (is_word && reading_.missing.placeholder.empty()) reading_.missing.placeholder = id.text();
  count_missing(role, rows, row);
  return false;
}

std::optional<int64_t> EventReader::read_time(Batch& rows, size_t row, const Layout& layout) {
  const Value& time = rows.columns[layout.time->index][row];
  std::optional<int64_t> ticks;
  std::optional<int64_t> clock;
  std::string_view clock_text;
  if (layout.clock) {
    clock_text = spell(rows.columns[layout.clock->index][row], rows.arena);
    clock = read_clock(clock_text, layout.clock_has_seconds);
    if (clock) ticks = reading_.times.add(time, *clock, rows.arena);
  } else {
    ticks = reading_.times.add(time, rows.arena);
  }
  if (ticks) return ticks;

  check_is_no_header(rows, row, layout);
  const bool blames_clock = layout.clock && !clock;
  const std::string_view text = blames_clock ? clock_text : spell(time, rows.arena);
  if (text.empty() || is_placeholder(text) || text.starts_with("0000-00-00")) {  // MySQL's
    count_missing(Role::kTime, rows, row);
    return std::nullopt;
  }
  const Message problem = blames_clock
                              ? Message("{} is no time of day such as 18:30:00", cite(text))
                              : reading_.times.why_refused(text);
  fail_at(rows, row,
          Message("{} (column {}; {} chooses another)", problem,
                  (blames_clock ? layout.clock : layout.time)->label, option("columns")));
}

bool EventReader::read_features(Batch& rows, size_t row, const Layout& layout,
                                const std::vector<size_t>& columns) {
  fields_.resize(rows.columns.size());
  const auto text_of = options_.first_reading ? spell : spell_as_written;
  for (const size_t column : columns) {
    fields_[column] = text_of(rows.columns[column][row], rows.arena);
  }
  try {
    if (reading_.features.read(fields_, layout.features)) return true;
  } catch (const InputError& error) {
    fail_at(rows, row, error.message());
  }
  count_missing(Role::kLabel, rows, row);
  return false;
}

void EventReader::count_missing(Role role, const Batch& rows, size_t row) {
  MissingValues& missing = reading_.missing;
  if (missing.rows() == 0) {
    missing.first = fmt::format("{}: the {}{} is missing", rows.place(row), name_of(role),
                                role == Role::kUser || role == Role::kItem ? " ID" : "");
  }
  ++missing.by_role[static_cast<size_t>(role)];
}

}  // namespace hastu::data
