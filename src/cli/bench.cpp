// hastu bench: times a part of the product.
#include <iostream>
#include <memory>

#include "bench/report.h"
#include "bench/search_timing.h"
#include "cli/commands.h"
#include "cli/common_options.h"
#include "cli/device_options.h"

namespace hastu::cli {
namespace {

struct AttentionOptions {
  DeviceOptions device;
  TypeOption dtype;
  std::optional<std::string> shapes;
  bool variants = false;
  std::vector<std::string> only;
  size_t scratch_mib = attention::kUsualScratchLimit >> 20;
  bool json = false;
};

void run_attention(const AttentionOptions& options) {
  const Device device = options.device.open();
  const DType dtype = options.dtype.on(device);
  auto shapes = options.shapes     ? bench::read_shapes(*options.shapes)
                : options.variants ? bench::variant_shapes()
                                   : bench::standard_shapes();
  if (!options.only.empty()) shapes = bench::only(shapes, options.only);
  bench::report_attention(device, dtype, shapes,
                          options.json ? bench::Format::kJson : bench::Format::kTable, std::cout,
                          options.scratch_mib << 20);
}

struct EmbeddingOptions {
  DeviceOptions device;
  bench::EmbeddingCase work;
  bool json = false;
};

void add_bench_embedding(CLI::App& parent) {
  const auto options = std::make_shared<EmbeddingOptions>();
  bench::EmbeddingCase& work = options->work;
  CLI::App& command = *parent.add_subcommand(
      "embedding", "Time and check a dynamic table's look-up and update, on synthetic IDs");
  command.footer("Example:\n  hastu bench embedding --optimizer adam --gpu-mib 4096");
  command.add_option("--batch", work.batch, "IDs in a step")->capture_default_str();
  command.add_option("--width", work.width, "Floats in a row")->capture_default_str();
  command.add_option("--rows", work.rows, "The capacity of the table, which starts full")
      ->capture_default_str();
  command.add_option("--ids", work.ids, "IDs to draw from (default: --rows); more cause evictions");
  command.add_option("--exponent", work.exponent, "Of the IDs' power law")->capture_default_str();
  command.add_option("--optimizer", work.optimizer, "sgd, adam or rowwise_adagrad")
      ->capture_default_str();
  command.add_option("--eviction", work.eviction, "lru or lfu")->capture_default_str();
  command
      .add_option("--gpu-mib", work.gpu_mib, "GPU memory for rows (default: all that they need)")
      ->check(CLI::Range(0, 1 << 30));
  command.add_flag("!--no-prefetch", work.prefetch, "Leave rows in host memory where they are");
  command.add_flag("--json", options->json, "Print the results as JSON");
  options->device.add_to(command);
  command.callback([options] {
    bench::report_embedding(options->device.open(), options->work,
                            options->json ? bench::Format::kJson : bench::Format::kTable,
                            std::cout);
  });
}

void add_bench_search(CLI::App& bench) {
  struct Options {
    bench::SearchShape shape;
    bool served = false;
    bool json = false;
    DeviceOptions device;
  };
  const auto options = std::make_shared<Options>();
  bench::SearchShape& shape = options->shape;
  CLI::App& command =
      *bench.add_subcommand("search", "Time and check the search of a synthetic catalogue");
  command.footer("Example:\n  hastu bench search --items 10000000 --batch 1,128 --top 100");
  const auto add = ranged_option_adder(command);
  add("--items", shape.items, "Items in the catalogue", 1, 1 << 30);
  add("--width", shape.width, "Values in a vector", 8, 1 << 13);
  add("--factors", shape.factors, "Random factors that the vectors mix; 0 for the width", 0,
      1 << 13);
  add("--batch", shape.batches, "Users in a batch", 1, 1 << 14)->type_name("N,...")->delimiter(',');
  add("--top", shape.tops, "Items for each user", 1, 1 << 14)->type_name("K,...")->delimiter(',');
  add("--allowed", shape.shares, "The share of the items that a filter keeps", 0.0, 1.0)
      ->type_name("SHARE,...")
      ->delimiter(',');
  add("--excluded", shape.excluded, "Items that each user excludes", 0, 1 << 14);
  add("--checked", shape.checked, "Users whose recall against an fp32 scan is measured", 0,
      1 << 10);
  add("--ranked", shape.ranked, "Users in a batch of evaluation's ranks, to time too", 0, 1 << 14);
  add("--hnsw", shape.breadths, "Breadths of the approximate search, to time too", 0, 1 << 14)
      ->type_name("N,...")
      ->delimiter(',');
  command.add_flag("--served", options->served, "Time whole requests to a model, with its memory")
      ->excludes("--excluded", "--checked", "--ranked", "--hnsw");
  command.add_flag("--json", options->json, "Print the results as JSON");
  options->device.add_to(command);
  command.callback([options] {
    const auto time = options->served ? bench::time_requests : bench::time_search;
    time(options->device.open(), options->shape, options->json, std::cout);
  });
}

}  // namespace

void add_bench(CLI::App& app) {
  CLI::App& bench = *app.add_subcommand("bench", "Time a part of hastu");
  bench.require_subcommand(1);
  bench.footer("Example:\n  hastu bench attention --only full_1k_d64,short_200_d64");

  add_bench_serve(bench);

  const auto options = std::make_shared<AttentionOptions>();
  CLI::App& command =
      *bench.add_subcommand("attention", "Time and check attention, forward and backward");
  command
      .add_option("--shapes", options->shapes, "A JSON list of shapes (default: thirteen built in)")
      ->type_name("FILE");
  command
      .add_flag("--variants", options->variants,
                "Time each mask, bias, type and head dimension instead")
      ->excludes("--shapes");
  command.add_option("--only", options->only, "Time only the shapes with these names")
      ->type_name("NAME,...")
      ->delimiter(',');
  command
      .add_option("--scratch-mib", options->scratch_mib,
                  "Memory that the backward pass may use to be faster")
      ->check(CLI::Range(0, 1 << 30))
      ->capture_default_str();
  command.add_flag("--json", options->json, "Print the results as JSON");
  options->device.add_to(command);
  options->dtype.add_to(command, {"bf16", "fp16", "e4m3"});
  command.callback([options] { run_attention(*options); });
  add_bench_embedding(bench);
  add_bench_search(bench);
  add_bench_train(bench);
}

}  // namespace hastu::cli
