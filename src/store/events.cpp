#include "store/events.h"

#include <fmt/format.h>

#include <algorithm>

namespace hastu::store {
namespace {

using model::Scope;

constexpr const char* kActions = "actions";

std::string context_prefix(size_t index) {
  return fmt::format("contexts.{}", index);
}

std::string detail_prefix(size_t index) {
  return fmt::format("details.{}", index);
}

std::vector<int32_t> read_values(const StoredFile& file, const std::string& name, int64_t total,
                                 int64_t first, int64_t count, const data::IdMap& ids) {
  std::vector<int32_t> values = file.read<int32_t>(name, first, count);
  const auto is_index = [end = ids.size()](int32_t value) { return value >= 0 && value < end; };
  if (file.size_of(name) != total || !std::ranges::all_of(values, is_index)) {
    file.damaged(fmt::format("{} are not {} indices of its IDs", name, total));
  }
  return values;
}

// A column that a log either lacks, or has for each event.
template <class T>
std::vector<T> read_if_any(const StoredFile& file, const std::string& name, int64_t first,
                           int64_t count) {
  if (file.size_of(name) == 0) return {};
  if (file.size_of(name) != file.size_of("items")) file.damaged("it lacks " + name + " of events");
  return file.read<T>(name, first, count);
}

}  // namespace

std::string save_events(const std::filesystem::path& path, const data::Interactions& log,
                        const Readers& readers) {
  FileWriter file;
  file.add_list("offsets", log.offsets);
  file.add_list("items", log.items);
  file.add_list("times", log.times);
  file.add_list("labels", log.labels);
  std::vector<model::Column> columns;
  if (log.actions) {
    columns.push_back({log.actions->name, Scope::kEvent, log.actions->ids});
    file.add_list(std::string(kActions) + ".values", log.actions->values);
  }
  for (size_t index = 0; index < log.details.size(); ++index) {
    columns.push_back({log.details[index].name, Scope::kDetail, log.details[index].ids});
    file.add_list(detail_prefix(index) + ".values", log.details[index].values);
  }
  for (size_t index = 0; index < log.contexts.size(); ++index) {
    const data::Feature& context = log.contexts[index];
    columns.push_back({context.name, Scope::kUser, context.ids});
    file.add_list(context_prefix(index) + ".values", context.values);
  }
  add_columns(file, columns, log.tasks);
  return file.write(path, kEventsFormat, {}, readers);
}

void read_events(const StoredFile& file, const model::Vocabulary& vocabulary, int32_t users,
                 int32_t first, data::Interactions& log) {
  const int64_t total = file.size_of("items");
  log.offsets = file.read<int64_t>("offsets", first, int64_t{log.user_count()} + 1);
  const int64_t begin = log.offsets.front();
  const int64_t end = log.offsets.back();
  if (file.size_of("offsets") != int64_t{users} + 1 || begin < 0 || end > total || total == 0 ||
      (first == 0 && begin != 0) || (first + log.user_count() == users && end != total) ||
      std::ranges::adjacent_find(log.offsets, std::greater_equal()) != log.offsets.end()) {
    file.damaged("its events do not fit the checkpoint's users and items");
  }
  for (int64_t& offset : log.offsets) offset -= begin;

  const int64_t count = end - begin;
  log.items = read_values(file, "items", total, begin, count, vocabulary.items());
  log.times = read_if_any<int64_t>(file, "times", begin, count);
  if (file.version() == 1) return;

  log.labels = read_if_any<int32_t>(file, "labels", begin, count);
  log.tasks = vocabulary.tasks;
  for (const model::Column& column : vocabulary.columns) {
    if (column.scope == Scope::kEvent) {
      const std::string name = std::string(kActions) + ".values";
      log.actions = {.name = column.name,
                     .values = read_values(file, name, total, begin, count, column.ids)};
    } else if (column.scope == Scope::kDetail) {
      const std::string name = detail_prefix(log.details.size()) + ".values";
      log.details.push_back({.name = column.name,
                             .values = read_values(file, name, total, begin, count, column.ids)});
    } else if (column.scope == Scope::kUser) {
      const std::string name = context_prefix(log.contexts.size()) + ".values";
      log.contexts.push_back(
          {.name = column.name,
           .values = read_values(file, name, users, first, log.user_count(), column.ids)});
    }
  }
}

void add_columns(FileWriter& file, std::span<const model::Column> columns,
                 const std::vector<std::string>& tasks) {
  std::vector<std::string> actions, details, contexts;
  for (const model::Column& column : columns) {
    if (column.scope == Scope::kItem) continue;
    if (column.scope == Scope::kDetail) {
      file.add_strings(detail_prefix(details.size()) + ".ids", column.ids);
      details.push_back(column.name);
      continue;
    }
    const bool of_user = column.scope == Scope::kUser;
    file.add_strings((of_user ? context_prefix(contexts.size()) : kActions) + ".ids", column.ids);
    (of_user ? contexts : actions).push_back(column.name);
  }
  file.add_strings("action_names", actions);
  if (!details.empty()) file.add_strings("detail_names", details);
  file.add_strings("context_names", contexts);
  file.add_strings("task_names", tasks);
}

void read_columns(const StoredFile& file, model::Vocabulary& vocabulary) {
  const std::vector<std::string> actions = file.read_strings("action_names");
  if (actions.size() > 1) file.damaged("it has several columns of actions");
  for (const std::string& name : actions) {
    vocabulary.columns.push_back(
        {name, Scope::kEvent, file.read_ids(std::string(kActions) + ".ids")});
  }
  size_t index = 0;
  if (file.has("detail_names.text")) {
    for (const std::string& name : file.read_strings("detail_names")) {
      vocabulary.columns.push_back(
          {name, Scope::kDetail, file.read_ids(detail_prefix(index++) + ".ids")});
    }
  }
  index = 0;
  for (const std::string& name : file.read_strings("context_names")) {
    vocabulary.columns.push_back(
        {name, Scope::kUser, file.read_ids(context_prefix(index++) + ".ids")});
  }
  vocabulary.tasks = file.read_strings("task_names");
}

}  // namespace hastu::store
