// hastu events: what was posted to a server, as a log that `hastu train` reads.
#include <algorithm>
#include <iostream>

#include "cli/commands.h"
#include "cli/common_options.h"
#include "core/json.h"
#include "core/text.h"
#include "data/columns/table_writer.h"
#include "data/log/column_names.h"
#include "state/backlog.h"
#include "state/event_table.h"
#include "state/run_state.h"
#include "store/stored_model.h"

namespace hastu::cli {
namespace {

constexpr int kMostTries = 5;

struct EventsArguments {
  std::string run;
  std::string state;
  std::filesystem::path out;
  bool all = false;
  bool json = false;
};

// Where the run's columns were given by name, `train --from` looks for those names again.
state::EventColumns columns_for(const store::StoredModel& stored) {
  const auto request = data::ColumnRequest::parse(stored.state.read_options.columns);
  const auto take = [](const std::string& given, std::string& name) {
    if (!given.empty() && !std::ranges::all_of(given, is_digit) && !contains(given, "+"))
      name = given;
  };
  state::EventColumns columns;
  take(request.user, columns.user);
  take(request.item, columns.item);
  take(request.time, columns.time);
  if (!stored.vocabulary.has_times) columns.time.clear();
  for (const model::Column& column : stored.vocabulary.columns) {
    if (column.scope == model::Scope::kUser) {
      columns.contexts.push_back(column.name);
    } else if (column.scope != model::Scope::kItem) {
      columns.actions.push_back(column.name);
    }
  }
  return columns;
}

int64_t write_events_once(const EventsArguments& arguments) {
  const store::StoredModel stored(arguments.run);
  data::Interactions log = stored.is_exported() ? data::Interactions() : stored.read_log();
  const std::unique_ptr<state::Store> store =
      state::open_store(state::location_for(arguments.run, arguments.state));
  store->verify();
  const state::Backlog backlog =
      state::read_backlog(*store, {log, stored.vocabulary.items(), stored.state.absorbed});
  backlog.erasures.remove_from(log);
  stored.erasures().remove_from(log);
  return state::write_events(arguments.out, columns_for(stored), log, arguments.all, backlog.posts);
}

// An update that publishes meanwhile retires posts that the log, as it was read, lacks.
int64_t write_events(const EventsArguments& arguments) {
  for (int tries = 0; tries < kMostTries; ++tries) {
    const std::string version = store::version_of_model(arguments.run);
    const int64_t events = write_events_once(arguments);
    if (store::version_of_model(arguments.run) == version) return events;
  }
  std::filesystem::remove(arguments.out);
  throw Error("the model in {} changes faster than its events can be written; pause its updates",
              arguments.run);
}

void run_events(const EventsArguments& arguments) {
  data::check_table_path(arguments.out);
  const int64_t events = write_events(arguments);
  if (arguments.json) {
    std::cout << Json{{"file", arguments.out.string()}, {"events", events}}.dump() << '\n';
  } else {
    std::cout << "wrote " << events << " events to " << arguments.out.string() << '\n';
  }
}

}  // namespace

void add_events(CLI::App& app) {
  const auto arguments = std::make_shared<EventsArguments>();
  CLI::App& command =
      *app.add_subcommand("events", "Write the events that were posted to a server as a log");
  command.footer(
      "Examples:\n"
      "  hastu events runs/first --out posted.csv\n"
      "  hastu events runs/first --all --out everything.parquet");
  command.add_option("run", arguments->run, "The folder that the server serves")
      ->type_name("RUN")
      ->required();
  command.add_option("--out", arguments->out, "The log to write")
      ->type_name("FILE.csv|.parquet")
      ->required();
  add_state_option(command, arguments->state);
  command.add_flag("--all", arguments->all,
                   "The run's own events too, among which are those that it has learnt");
  command.add_flag("--json", arguments->json, "Print the file's name and its number of events");
  command.callback([arguments] { run_events(*arguments); });
}

}  // namespace hastu::cli
