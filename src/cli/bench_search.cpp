// hastu bench search: times the search of a catalogue.
#include <iostream>
#include <memory>

#include "bench/search_timing.h"
#include "cli/commands.h"
#include "cli/device_options.h"

namespace hastu::cli {

void add_bench_search(CLI::App& bench) {
  struct Options {
    bench::SearchShape shape;
    bool json = false;
    DeviceOptions device;
  };
  const auto options = std::make_shared<Options>();
  bench::SearchShape& shape = options->shape;
  CLI::App& command =
      *bench.add_subcommand("search", "Time and check the search of a synthetic catalogue");
  command.footer("Example:\n  hastu bench search --items 10000000 --batch 1,128 --top 100");
  const auto add = [&](const char* name, auto& value, const char* help, auto least, auto most) {
    return command.add_option(name, value, help)
        ->check(CLI::Range(least, most).description(""))
        ->capture_default_str();
  };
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
  command.add_flag("--json", options->json, "Print the results as JSON");
  options->device.add_to(command);
  command.callback([options] {
    bench::time_search(options->device.open(), options->shape, options->json, std::cout);
  });
}

}  // namespace hastu::cli
