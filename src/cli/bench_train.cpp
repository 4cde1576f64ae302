// hastu bench train: times the whole training step.
#include <iostream>
#include <memory>

#include "bench/train_report.h"
#include "cli/commands.h"
#include "cli/device_options.h"
#include "cli/log_options.h"
#include "config/dataset.h"

namespace hastu::cli {
namespace {

struct BenchTrainArguments {
  std::string workload = "fixed";
  std::vector<std::string> overrides;
  LogPaths data;
  int steps = 10;
  bool json = false;
  DeviceOptions device;
};

bench::Workload workload_of(const BenchTrainArguments& arguments, const config::Config& config) {
  if (config.dataset.benchmark) {
    if (arguments.data.empty()) return bench::synthetic_workload(config, arguments.steps);
    throw InputError("--data would have no effect: the config describes synthetic data");
  }
  if (arguments.data.empty()) {
    throw InputError("--data is required: " + arguments.workload + " has no BenchmarkDatasetArgs");
  }
  const data::ReadOptions options = config::read_options_of(config);
  return bench::log_workload(config, read_and_describe(arguments.data, options).interactions,
                             arguments.steps);
}

void run_bench_train(const BenchTrainArguments& arguments) {
  const config::Config config = bench::workload_config(arguments.workload, arguments.overrides);
  const Device device = arguments.device.open();
  bench::report_training(device, arguments.workload, workload_of(arguments, config),
                         arguments.json ? bench::Format::kJson : bench::Format::kTable, std::cout);
}

}  // namespace

void add_bench_train(CLI::App& bench) {
  const auto arguments = std::make_shared<BenchTrainArguments>();
  CLI::App& command =
      *bench.add_subcommand("train", "Time the training step, and say where its time goes");
  command.footer(
      "Examples:\n"
      "  hastu bench train zipf --steps 20\n"
      "  hastu bench train configs/ml-1m.gin --data ratings.dat --json");
  command
      .add_option("workload", arguments->workload,
                  "NVIDIA's benchmark with `fixed` or `zipf` lengths, or a config")
      ->type_name("WORKLOAD|CONFIG.gin")
      ->capture_default_str();
  command.add_option("--set", arguments->overrides, "Overrides a setting; may be repeated")
      ->type_name("Class.field=VALUE")
      ->allow_extra_args(false);
  command.add_option("--data", arguments->data, "The log, for a config without synthetic data")
      ->type_name("LOG");
  command.add_option("--steps", arguments->steps, "Steps to time, each on its own batch")
      ->check(CLI::Range(1, 1 << 20))
      ->capture_default_str();
  command.add_flag("--json", arguments->json, "Print JSON, with the time of each kernel");
  arguments->device.add_to(command);
  command.callback([arguments] { run_bench_train(*arguments); });
}

}  // namespace hastu::cli
