// The reader's stages, in order: LogPaths (files), Table (a sample, and then typed batches), Layout
// (which column is which), EventReader and TimeColumn (events), EventList and EventStore
// (histories). Labels, actions and contexts are chosen as FeatureColumns, and read by
// FeatureValues. Every stage may add to the Questions, and log_checks.h has those that need the
// whole log.
#include "data/log/log.h"

#include <fmt/format.h>

#include <set>

#include "core/error.h"
#include "core/text.h"
#include "data/datasets/set_files.h"
#include "data/log/count_filter.h"
#include "data/log/event_reader.h"
#include "data/log/log_checks.h"
#include "data/log/time_order.h"

namespace hastu::data {
namespace {

void note(Log& log, std::string_view line) {
  log.description.append("\n  ").append(line);
}

void note_count(Log& log, std::string_view what, int64_t count) {
  if (count > 0) note(log, fmt::format("{}: {}", what, count));
}

std::string count_missing_rows(const Reading& reading) {
  const MissingValues& missing = reading.missing;
  const bool has_labels = static_cast<bool>(reading.files.front().layout.features.label);
  return fmt::format("{} of {} (user {}, item {}, time {}{})", missing.rows(),
                     missing.rows() + reading.events.size(), missing.by_role[0], missing.by_role[1],
                     missing.by_role[2],
                     has_labels ? fmt::format(", label {}", missing.by_role[3]) : "");
}

// Asks about what shows only once every row has been seen.
void check_rows(const Reading& reading, const std::string& name, const ReadOptions& options,
                Questions& questions) {
  const MissingValues& missing = reading.missing;
  const bool nothing_left = reading.events.size() == 0;
  if (missing.rows() > 0 && (options.missing != Missing::kSkip || nothing_left)) {
    Message advice = nothing_left
                         ? Message("{} chooses other columns, or time=none", option("columns"))
                         : Message("{} leaves them out", option("missing", "skip"));
    if (!missing.placeholder.empty()) {
      advice += Message(", and {} takes {} for an ID", option("missing", "keep"),
                        cite(missing.placeholder));
    }
    questions.ask("missing", Message("{}. Rows with a missing value: {}; {}", missing.first,
                                     count_missing_rows(reading), advice));
  }
  if (const std::optional<Message> ambiguity = reading.times.ambiguity()) {
    questions.ask("time format", Message("{}: {}", name, *ambiguity));
  }
  if (nothing_left) {
    questions.raise();
    throw InputError("{} has no events: it is empty, or only a header", name);
  }
  if (reading.files.front().layout.time && reading.times.looks_rounded() &&
      options.time_format != TimeFormat::kUnix) {
    questions.doubt("rounded times",
                    Message("{}: a spreadsheet has rounded the times to six digits, which loses "
                            "their order; export the log again, or pass {} to use them or {} to "
                            "keep the file's order",
                            name, option("time_format", "unix"), option("columns", "time=none")));
  }
}

std::string describe(const FileReport& file, const TimeColumn& times) {
  const Layout& layout = file.layout;
  return fmt::format("{}; user={}, item={}, time={}{} ({}){}", file.format, layout.user.label,
                     layout.item.label, layout.time ? layout.time->label : "none",
                     layout.clock ? '+' + layout.clock->label : "",
                     layout.time ? times.description() : "events keep the file's order",
                     layout.features.description());
}

void describe_files(Log& log, const Reading& reading, const LogPaths& paths, Ties ties) {
  const FileReport& first = reading.files.front();
  if (reading.files.size() > 1) {
    log.description = fmt::format("{} files, ", reading.files.size());
  } else if (!first.member.empty()) {
    log.description = first.member + ", ";
  }
  log.description += describe(first, reading.times);
  log.user_column = first.layout.user.label;
  log.item_column = first.layout.item.label;
  if (first.layout.time && ties == Ties::kShuffle) log.description += "; equal times shuffled";

  std::set<std::string> described{describe(first, reading.times)};
  int64_t title_rows = 0;
  int64_t multiline_rows = 0;
  for (const FileReport& file : reading.files) {
    const auto [description, is_new] = described.insert(describe(file, reading.times));
    if (is_new) note(log, fmt::format("{}: {}", file.name, *description));
    for (const std::string& absence : file.layout.features.absences) {
      if (described.insert(absence).second) note(log, absence);
    }
    title_rows += file.title_rows;
    multiline_rows += file.multiline_rows;
  }
  if (!paths.left_out.empty()) note(log, "not read: " + list_of(paths.left_out));
  if (!reading.empty_files.empty()) note(log, "without events: " + list_of(reading.empty_files));
  note_count(log, "rows skipped above the header", title_rows);
  note_count(log, "rows with a line break in quotes", multiline_rows);
  if (reading.missing.rows() > 0) {
    note(log, fmt::format("rows skipped for a missing value: {}; first {}",
                          count_missing_rows(reading), reading.missing.first));
  }
  note_count(log, "rows of totals skipped", reading.totals_skipped);
}

void describe_features(Log& log) {
  const Interactions& events = log.interactions;
  const Statistics& statistics = log.statistics;
  note_count(log, "events whose action is missing, which is a category of its own",
             statistics.missing_actions);
  for (size_t index = 0; index < events.contexts.size(); ++index) {
    const std::string& name = events.contexts[index].name;
    note_count(log, fmt::format("users whose {} is missing, which is a category of its own", name),
               statistics.missing_contexts[index]);
    note_count(log, fmt::format("users whose {} varies, and is taken from their first event", name),
               log.varying_users[index]);
  }
  std::vector<std::string> constant;
  for (size_t task = 0; task < events.tasks.size(); ++task) {
    const int64_t positives = statistics.positives[task];
    const bool is_binary = events.tasks.size() > 1 || statistics.largest_label <= 1;
    if (is_binary && (positives == 0 || positives == events.event_count()))
      constant.push_back(events.tasks[task]);
  }
  if (!constant.empty())
    note(log, "labels that are the same for every event: " + list_of(constant));
}

// Orders and chooses the users as NVIDIA does.
void group_as_set(Log& log, Extras& extras, EventStore events, const LogPaths& paths,
                  const NamedSet& set) {
  std::vector<std::string> files(paths.files.begin(), paths.files.end());
  if (paths.user_file) files.push_back(*paths.user_file);
  note(log, fmt::format("read as the data set {}: {}", set.name, list_of(files)));

  const int64_t count = events.size();
  const int32_t left_out = events.order_users(paths.needs_users_in_all);
  log.interactions = std::move(events).group_by_user(extras);
  if (left_out == 0) return;
  if (log.interactions.user_count() == 0) {
    throw InputError(
        fmt::format("{}: no user is in every file of {}", name_of_log(paths.files), set.name));
  }
  keep_frequent(log.interactions, extras, {});  // drops the items that only they had
  note(log, fmt::format("users left out for not being in every file: {}, with {} events", left_out,
                        count - log.interactions.event_count()));
}

void filter(Log& log, Extras& extras, const std::string& name, MinimumCounts minimum) {
  Interactions& events = log.interactions;
  const int32_t users = events.user_count();
  const int32_t items = events.item_count();
  const int64_t count = events.event_count();
  keep_frequent(events, extras, minimum);
  log.filtered_events = count - events.event_count();

  const Message options("{} and {}", option("min_user_events", std::to_string(minimum.user_events)),
                        option("min_item_events", std::to_string(minimum.item_events)));
  if (events.event_count() == 0) {
    throw InputError("{}: {} leave none of its {} events (users {}, items {})", name, options,
                     count, users, items);
  }
  note(log, fmt::format("{} leave out {} of {} users, {} of {} items and {} of {} events",
                        options.text(), users - events.user_count(), users,
                        items - events.item_count(), items, log.filtered_events, count));
}

void order_by_time(Log& log, Extras& extras, const TimeColumn& times, const ReadOptions& options) {
  const bool shuffle = options.ties == Ties::kShuffle;
  log.tied_events = sort_by_time(log.interactions, extras,
                                 shuffle ? std::optional(RandomKey(options.seed)) : std::nullopt);
  times.to_seconds(log.interactions.times);
}

void check_lengths(const IdMap& ids, const char* role, const std::string& name) {
  for (int32_t index = 0; index < ids.size(); ++index) {
    if (ids[index].size() <= kLongestId) continue;
    throw InputError("{} has {} with an ID of {} bytes, and the limit is {}: {}", name, role,
                     ids[index].size(), kLongestId, cite(ids[index]));
  }
}

}  // namespace

Log read_logs(std::span<const std::filesystem::path> paths, const ReadOptions& options) {
  ColumnRequest request = ColumnRequest::parse(options.columns);
  const NamedSet* set = options.dataset.empty() ? nullptr : &named_set(options.dataset);
  const LogPaths found = set != nullptr ? find_set_files(paths, *set) : find_log_files(paths);
  const UserTable users =
      set != nullptr && found.user_file ? UserTable(*found.user_file, *set) : UserTable();
  request.needs_labels = options.needs_labels;
  request.set = set;
  request.user_columns = users.columns();

  Questions questions(options.first_reading);
  EventReader reader(options, std::move(request), questions);
  for (const std::filesystem::path& file : found.files) reader.read(file);
  Reading reading = std::move(reader).finish();
  const std::string name = name_of_log(paths);
  check_rows(reading, name, options, questions);

  Log log{.skipped_rows = reading.missing.rows() + reading.totals_skipped};
  describe_files(log, reading, found, options.ties);
  const Layout& layout = reading.files.front().layout;
  EventStore events = std::move(reading.events).finish();
  check_ids(events.users(), Role::kUser, options, questions);
  if (layout.item.index != layout.user.index)
    check_ids(events.items(), Role::kItem, options, questions);
  Extras extras;
  if (set != nullptr) {
    group_as_set(log, extras, std::move(events), found, *set);
  } else {
    log.interactions = std::move(events).group_by_user(extras);
  }
  if (!options.first_reading) {
    check_lengths(log.interactions.user_ids, "a user", name);
    check_lengths(log.interactions.item_ids, "an item", name);
  }
  check_places(log.interactions, layout, name, questions);
  if (layout.time) {
    reading.times.settle(log.interactions.times);
    const int64_t strays =
        check_stray_times(log.interactions, extras, reading.times, name, options, questions);
    note_count(log, "rows skipped for a stray time", strays);
    log.skipped_rows += strays;
  } else {
    log.interactions.times = std::vector<int64_t>();
  }
  reading.features.check_text(name, questions);
  questions.raise();

  if (options.minimum.filters()) filter(log, extras, name, options.minimum);
  if (log.interactions.has_times()) order_by_time(log, extras, reading.times, options);
  reading.features.move_into(log, std::move(extras), layout.features, users);

  log.statistics = summarise(log.interactions);
  note_count(log, "events of an item that the user had before", log.statistics.repeated_events);
  note_count(log, "of those, in the same second", log.statistics.duplicate_events);
  describe_features(log);
  return log;
}

std::string name_of_log(std::span<const std::filesystem::path> paths) {
  if (paths.empty()) return "no log";
  const std::string first = paths.front().string();
  return paths.size() == 1 ? first : fmt::format("{} and {} more", first, paths.size() - 1);
}

}  // namespace hastu::data
