// hastu eval: evaluates a saved model, on its own log or another.
#include <iostream>

#include "cli/commands.h"
#include "cli/device_options.h"
#include "cli/log_options.h"
#include "core/error.h"
#include "report/json.h"
#include "report/text.h"
#include "store/stored_model.h"
#include "train/other_log.h"

namespace hastu::cli {
namespace {

struct EvalArguments {
  std::string run;
  LogPaths data;
  bool include_seen = false;
  bool json = false;
  LogOptions log;
  DeviceOptions device;
};

train::Evaluation evaluate(const EvalArguments& arguments, const store::StoredModel& stored,
                           const Device& device) {
  if (arguments.data.empty()) {
    const data::Interactions log = stored.read_log();
    return train::evaluate(*stored.load(device), stored.config, log);
  }
  const data::Log log = read_and_describe(
      arguments.data, arguments.log.resolve(train::without_unread_columns(stored)));
  return train::evaluate_on_other_log(*stored.load(device), stored.config, stored.vocabulary,
                                      log.interactions);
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
  store::StoredModel stored(arguments.run);
  if (arguments.include_seen && stored.config.model.ranking) {
    throw InputError("--include-seen would have no effect: " + arguments.run +
                     " holds a ranking model");
  }
  if (arguments.include_seen) stored.config.removed = model::Removed::kNothing;

  std::cerr << "evaluating " << stored.origin() << " on " << device.description() << '\n';

  const train::Evaluation evaluation = evaluate(arguments, stored, device);
  std::cout << (arguments.json ? report::to_json(evaluation, stored) + '\n'
                               : report::to_text(evaluation));
}

}  // namespace

void add_eval(CLI::App& app) {
  const auto arguments = std::make_shared<EvalArguments>();
  CLI::App& command = *app.add_subcommand("eval", "Test a saved model on the held-out events");
  command.footer(
      "Examples:\n  hastu eval runs/first\n  hastu eval runs/first --data later.csv --json");
  command
      .add_option("run", arguments->run, "The folder that `hastu train` or `hastu export` wrote")
      ->type_name("RUN");
  CLI::Option* data =
      command
          .add_option("--data", arguments->data,
                      "Another log's files or folders (default: the run's own events)")
          ->type_name("LOG");
  command.add_flag("--include-seen", arguments->include_seen,
                   "Keep the input items in the ranking (retrieval)");
  command.add_flag("--json", arguments->json, "Print JSON");
  arguments->log.add_to(command, data);
  arguments->device.add_to(command);
  command.callback([arguments] {
    require_run(*arguments);
    run_eval(*arguments);
  });
}

}  // namespace hastu::cli
