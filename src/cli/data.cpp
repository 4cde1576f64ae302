// hastu data stats, and hastu data synthetic.
#include <fmt/format.h>

#include <iostream>
#include <memory>
#include <sstream>

#include "cli/commands.h"
#include "cli/log_options.h"
#include "core/error.h"
#include "core/files.h"
#include "core/json.h"
#include "core/text.h"
#include "data/columns/date.h"
#include "data/datasets/synthetic.h"

namespace hastu::cli {
namespace {

std::string format_time(int64_t unix_seconds) {
  return data::spell_time(unix_seconds * data::kMicro) + " UTC";
}

void line(std::string_view name, const auto& value) {
  std::cout << fmt::format("{:<17}{}\n", name, value);
}

std::string share(int64_t count, const data::Interactions& events) {
  return fmt::format("{} ({:.1f}%)", count,
                     100 * static_cast<double>(count) / static_cast<double>(events.event_count()));
}

void print_features(const data::Log& log) {
  const data::Statistics& statistics = log.statistics;
  const data::Interactions& events = log.interactions;
  if (events.actions) {
    line("action",
         fmt::format("{}: {} values; missing for {} events", printable(events.actions->name),
                     events.actions->ids.size(), statistics.missing_actions));
  }
  for (size_t index = 0; index < events.contexts.size(); ++index) {
    const data::Feature& context = events.contexts[index];
    line("context", fmt::format("{}: {} values; missing for {} users, varies for {}",
                                printable(context.name), context.ids.size(),
                                statistics.missing_contexts[index], log.varying_users[index]));
  }
  const bool has_classes = events.tasks.size() == 1 && statistics.largest_label > 1;
  for (size_t task = 0; task < events.tasks.size(); ++task) {
    line("label", fmt::format("{}: {}", printable(events.tasks[task]),
                              has_classes ? fmt::format("0 to {}", statistics.largest_label)
                                          : share(statistics.positives[task], events) + " are 1"));
  }
}

void print_text(const data::Log& log) {
  const data::Statistics& statistics = log.statistics;
  const data::Interactions& events = log.interactions;
  line("users", events.user_count());
  line("items", events.item_count());
  line("events", events.event_count());
  line("events a user", fmt::format("{} to {}, median {}", statistics.shortest_history,
                                    statistics.longest_history, statistics.median_history));
  line("repeated events",
       share(statistics.repeated_events, events) + " are of an item the user had before");
  if (statistics.first_time && statistics.last_time) {
    line("tied events",
         share(log.tied_events, events) + " have the time of the user's previous event");
    line("first time", format_time(*statistics.first_time));
    line("last time", format_time(*statistics.last_time));
  } else {
    line("times", "none");
  }
  print_features(log);
}

// Only those that the log has.
void add_features(Json& fields, const data::Log& log) {
  const data::Statistics& statistics = log.statistics;
  const data::Interactions& events = log.interactions;
  if (events.actions) {
    fields["action"] = {{"name", events.actions->name},
                        {"values", events.actions->ids.size()},
                        {"missing_events", statistics.missing_actions}};
  }
  for (size_t index = 0; index < events.contexts.size(); ++index) {
    fields["contexts"].push_back({{"name", events.contexts[index].name},
                                  {"values", events.contexts[index].ids.size()},
                                  {"missing_users", statistics.missing_contexts[index]},
                                  {"varying_users", log.varying_users[index]}});
  }
  for (size_t task = 0; task < events.tasks.size(); ++task) {
    fields["tasks"].push_back(
        {{"name", events.tasks[task]}, {"positives", statistics.positives[task]}});
  }
  if (!events.tasks.empty()) fields["largest_label"] = statistics.largest_label;
}

void print_json(const data::Log& log) {
  const data::Statistics& statistics = log.statistics;
  Json fields{{"users", log.interactions.user_count()},
              {"items", log.interactions.item_count()},
              {"events", log.interactions.event_count()},
              {"first_time", statistics.first_time},
              {"last_time", statistics.last_time},
              {"tied_events", log.tied_events},
              {"repeated_events", statistics.repeated_events},
              {"duplicate_events", statistics.duplicate_events},
              {"skipped_rows", log.skipped_rows},
              {"filtered_events", log.filtered_events},
              {"shortest_history", statistics.shortest_history},
              {"median_history", statistics.median_history},
              {"longest_history", statistics.longest_history}};
  add_features(fields, log);
  std::cout << fields.dump() << '\n';
}

void add_stats(CLI::App& parent) {
  struct Options {
    LogPaths paths;
    LogOptions log;
    std::string dataset;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  CLI::App& command =
      *parent.add_subcommand("stats", "Count a log's users, items, events and ties");
  CLI::Option* log =
      command.add_option("LOG", options->paths, "The log's files or folders")->required();
  options->log.add_to(command, log);
  command
      .add_option("--dataset", options->dataset,
                  "Read it as a config with this DatasetArgs.dataset_name does")
      ->type_name("NAME");
  command.add_flag("--json", options->json, "Print the result as JSON");
  command.footer("Example:\n  hastu data stats clicks.csv.gz --columns user=visitor,time=seen_at");
  command.callback([options] {
    (options->json ? print_json : print_text)(
        read_and_describe(options->paths, options->log.resolve({.dataset = options->dataset})));
  });
}

void add_synthetic(CLI::App& parent) {
  struct Options {
    std::string out, item_table;
    data::SyntheticOptions log;
    bool overwrite = false;
  };
  const auto options = std::make_shared<Options>();
  CLI::App& command =
      *parent.add_subcommand("synthetic", "Write the built-in synthetic log as CSV");
  command.add_option("--out", options->out, "The file to write")->required();
  command
      .add_option("--item-table", options->item_table,
                  "Also write the items' titles, genres and prices")
      ->type_name("FILE");
  command.add_option("--users", options->log.users, "How many users")->capture_default_str();
  command.add_option("--items", options->log.items, "How many items")->capture_default_str();
  command.add_option("--seed", options->log.seed, "The random seed")->capture_default_str();
  command.add_flag("--overwrite", options->overwrite, "Replace files that exist");
  command.footer("Example:\n  hastu data synthetic --out orders.csv --item-table products.csv");
  command.callback([options] {
    for (const std::string& path : {options->out, options->item_table}) {
      if (!options->overwrite && std::filesystem::is_regular_file(path) &&
          !std::filesystem::is_empty(path)) {
        throw InputError(path + " exists; pass --overwrite to replace it");
      }
    }
    if (options->item_table == options->out) {
      throw InputError("{} and {} must be two files", option("out"), option("item_table"));
    }
    std::ostringstream text;
    data::write_synthetic_log(text, options->log);
    write_atomically(options->out, text.view());
    if (!options->item_table.empty()) {
      std::ostringstream table;
      data::write_synthetic_items(table, options->log);
      write_atomically(options->item_table, table.view());
    }
    std::cerr << fmt::format("wrote a synthetic log of {} users to {}\n", options->log.users,
                             options->out);
  });
}

}  // namespace

void add_data(CLI::App& app) {
  CLI::App& command =
      *app.add_subcommand("data", "Inspect an interaction log, fetch one, or make one");
  command.require_subcommand(1);
  command.footer("Example:\n  hastu data stats ratings.csv");
  add_stats(command);
  add_data_fetch(command);
  add_data_items(command);
  add_synthetic(command);
}

}  // namespace hastu::cli
