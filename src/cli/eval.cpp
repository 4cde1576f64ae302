// hastu eval: evaluates a saved model, on its own log or another.
#include <iostream>

#include "cli/commands.h"
#include "cli/device_options.h"
#include "cli/log_options.h"
#include "cli/query.h"
#include "cli/table_options.h"
#include "core/error.h"
#include "data/baskets.h"
#include "report/json.h"
#include "report/text.h"
#include "store/stored_model.h"
#include "train/merged_log.h"
#include "train/other_log.h"

namespace hastu::cli {
namespace {

struct EvalArguments {
  std::string run;
  LogPaths data;
  std::string items;
  std::optional<bool> include_seen;
  bool json = false;
  LogOptions log;
  DeviceOptions device;
};

store::StoredModel open_model(const EvalArguments& arguments, store::Which which) {
  store::StoredModel stored(arguments.run, which);
  if (stored.is_exported()) {
    throw InputError(
        "{} is an exported model, which keeps no record of the events that it has learnt from, and "
        "so cannot be tested fairly; evaluate its run",
        arguments.run);
  }
  if (!arguments.include_seen) return stored;
  if (stored.config.model.ranking) {
    throw InputError("{} would have no effect: {} holds a ranking model",
                     *arguments.include_seen ? "--include-seen" : "--exclude-seen", arguments.run);
  }
  stored.config.removed = stored.config.removed_items(*arguments.include_seen);
  return stored;
}

void print(const EvalArguments& arguments, const train::Evaluation& evaluation,
           const store::StoredModel& stored, const Device& device) {
  std::cerr << "evaluated " << stored.origin() << " on " << device.description() << '\n';
  std::cout << (arguments.json ? report::to_json(evaluation, stored) + '\n'
                               : report::to_text(evaluation));
}

// Evaluates the model that is served. If that has learnt from all that the split holds out, the
// testing stage's model is evaluated instead.
void evaluate_other_log(const EvalArguments& arguments, const Device& device) {
  store::StoredModel stored = open_model(arguments, store::Which::kBest);
  const data::ReadOptions options = arguments.log.resolve(train::without_unread_columns(stored));
  const data::Interactions log = read_and_describe(arguments.data, options).interactions;
  const data::AttributeTable newer =
      read_table(arguments.items, {.reading = options}, stored.vocabulary.item_attributes());
  for (bool is_tested = false;; is_tested = true) {
    const std::vector<int64_t> learnt = train::learnt_events_in(stored, log);
    stored.take_newer_items(newer);
    stored.admit_new_items();
    config::Config config = stored.config;
    config.model.baskets = options.ties == data::Ties::kBasket && data::has_baskets(log);
    const std::optional<train::Evaluation> evaluation = train::evaluate_on_other_log(
        *stored.load(device), stored.signals(), config, stored.vocabulary, log, learnt);
    if (evaluation) return print(arguments, *evaluation, stored, device);
    if (is_tested || !config.has_stages()) break;
    stored = open_model(arguments, store::Which::kTested);
  }
  throw InputError(
      "nothing to test: the model has learnt from every event that the split holds out of {}",
      data::name_of_log(arguments.data));
}

// --data takes any number of paths, so it has also taken a run that follows it.
void require_run(EvalArguments& arguments) {
  if (!arguments.run.empty()) return;
  if (arguments.data.size() < 2) throw InputError("RUN is required: the --out of `hastu train`");
  arguments.run = arguments.data.back();
  arguments.data.pop_back();
}

void run_eval(const EvalArguments& arguments) {
  const Device device = arguments.device.open();
  if (!arguments.data.empty()) return evaluate_other_log(arguments, device);
  const store::StoredModel stored = open_model(arguments, store::Which::kTested);
  print(arguments, train::evaluate(stored, device), stored, device);
}

}  // namespace

void add_eval(CLI::App& app) {
  const auto arguments = std::make_shared<EvalArguments>();
  CLI::App& command = *app.add_subcommand("eval", "Test a saved model on the held-out events");
  command.footer(
      "Examples:\n  hastu eval runs/first\n  hastu eval runs/first --data later.csv --json");
  command.add_option("run", arguments->run, "The folder that `hastu train` wrote")
      ->type_name("RUN");
  CLI::Option* data =
      command
          .add_option("--data", arguments->data,
                      "Another log's files or folders (default: the run's own events)")
          ->type_name("LOG");
  command.add_option("--items", arguments->items, "A newer table, with that log's new items")
      ->type_name("FILE")
      ->needs(data);
  add_seen_flags(command, arguments->include_seen);
  command.add_flag("--json", arguments->json, "Print JSON");
  arguments->log.add_to(command, data);
  arguments->device.add_to(command);
  command.callback([arguments] {
    require_run(*arguments);
    run_eval(*arguments);
  });
}

}  // namespace hastu::cli
