// hastu eval: evaluates a saved model, on its own log or another.
#include <iostream>

#include "cli/commands.h"
#include "cli/device_options.h"
#include "cli/log_options.h"
#include "core/error.h"
#include "train/json.h"
#include "train/other_log.h"
#include "train/run_folder.h"
#include "train/text.h"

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

train::Evaluation evaluate(const EvalArguments& arguments, const train::Run& run,
                           const model::Model& model) {
  if (arguments.data.empty()) return train::evaluate(model, run.config, run.log);
  const data::ReadOptions options =
      train::without_unread_columns(run.state.read_options, run.config.model, run.log);
  const data::Log log = read_and_describe(arguments.data, arguments.log.resolve(options));
  return train::evaluate_on_other_log(model, run.config, run.log, log.interactions);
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
  train::Run run = train::load_run(arguments.run);
  if (arguments.include_seen && run.config.model.ranking) {
    throw InputError("--include-seen would have no effect: " + arguments.run +
                     " holds a ranking model");
  }
  if (arguments.include_seen) run.config.removed = model::Removed::kNothing;
  const std::unique_ptr<model::Model> model = train::load_model(device, run);
  std::cerr << "evaluating " << run.origin() << " on " << device.description() << '\n';

  const train::Evaluation evaluation = evaluate(arguments, run, *model);
  std::cout << (arguments.json ? train::to_json(evaluation, run) + '\n'
                               : train::to_text(evaluation));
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
