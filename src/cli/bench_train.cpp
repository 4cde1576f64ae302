// hastu bench train and bench loss: they time the whole training step, and its loss alone.
#include <iostream>
#include <memory>

#include "bench/loss_timing.h"
#include "bench/train_report.h"
#include "cli/commands.h"
#include "cli/common_options.h"
#include "cli/device_options.h"
#include "cli/log_options.h"
#include "config/dataset.h"

namespace hastu::cli {
namespace {

struct BenchTrainArguments {
  std::string workload = "fixed";
  std::vector<std::string> overrides;
  LogPaths data;
  int32_t items = 0;
  int steps = 10;
  bool json = false;
  DeviceOptions device;
};

bench::Workload workload_of(const BenchTrainArguments& arguments, const config::Config& config) {
  if (config.dataset.benchmark) {
    if (arguments.data.empty() && arguments.items == 0) {
      return bench::synthetic_workload(config, arguments.steps);
    }
    throw InputError("{} would have no effect: the config describes synthetic data",
                     option(arguments.items > 0 ? "catalogue" : "data"));
  }
  if (arguments.items > 0) {
    return bench::catalogue_workload(config, arguments.items, arguments.steps);
  }
  if (arguments.data.empty()) {
    throw InputError("--data is required, or --catalogue: " + arguments.workload +
                     " has no BenchmarkDatasetArgs");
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

struct BenchLossArguments {
  bench::LossShapes shapes;
  bool json = false;
  DeviceOptions device;
};

void add_bench_loss(CLI::App& bench) {
  const auto arguments = std::make_shared<BenchLossArguments>();
  bench::LossShapes& shapes = arguments->shapes;
  CLI::App& command =
      *bench.add_subcommand("loss", "Time and check the full softmax, on a synthetic catalogue");
  command.footer("Example:\n  hastu bench loss --items 100000,1000000 --width 256");
  const auto add = ranged_option_adder(command);
  add("--rows", shapes.rows, "Predictions in a step", 1, 1 << 24);
  add("--items", shapes.items, "Sizes of the catalogue", 1, 1 << 30)
      ->type_name("N,...")
      ->delimiter(',');
  add("--width", shapes.widths, "Widths of a vector", 1, 1 << 14)
      ->type_name("N,...")
      ->delimiter(',');
  command.add_flag("--json", arguments->json, "Print the results as JSON");
  arguments->device.add_to(command);
  command.callback([arguments] {
    bench::report_loss(arguments->device.open(), arguments->shapes,
                       arguments->json ? bench::Format::kJson : bench::Format::kTable, std::cout);
  });
}

}  // namespace

void add_bench_train(CLI::App& bench) {
  add_bench_loss(bench);
  const auto arguments = std::make_shared<BenchTrainArguments>();
  CLI::App& command =
      *bench.add_subcommand("train", "Time the training step, and say where its time goes");
  command.footer(
      "Examples:\n"
      "  hastu bench train zipf --steps 20\n"
      "  hastu bench train configs/ml-1m.gin --data ratings.dat --json\n"
      "  hastu bench train configs/ml-1m.gin --catalogue 1000000");
  command
      .add_option("workload", arguments->workload,
                  "NVIDIA's benchmark with `fixed` or `zipf` lengths, or a config")
      ->type_name("WORKLOAD|CONFIG.gin")
      ->capture_default_str();
  add_set_option(command, arguments->overrides);
  command.add_option("--data", arguments->data, "The log, for a config without synthetic data")
      ->type_name("LOG");
  command.add_option("--catalogue", arguments->items, "Instead, a synthetic log of so many items")
      ->check(CLI::Range(5, 1 << 30).description(""))
      ->excludes("--data");
  command.add_option("--steps", arguments->steps, "Steps to time, each on its own batch")
      ->check(CLI::Range(1, 1 << 20))
      ->capture_default_str();
  command.add_flag("--json", arguments->json, "Print JSON, with the time of each kernel");
  arguments->device.add_to(command);
  command.callback([arguments] { run_bench_train(*arguments); });
}

}  // namespace hastu::cli
