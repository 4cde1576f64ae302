// hastu bench serve: times the server's engine.
#include <iostream>
#include <memory>

#include "bench/serve_timing.h"
#include "cli/commands.h"
#include "cli/common_options.h"
#include "cli/device_options.h"
#include "infer/pass/query.h"

namespace hastu::cli {

void add_bench_serve(CLI::App& bench) {
  struct Options {
    bench::ServeShape shape;
    bool json = false;
    DeviceOptions device;
  };
  const auto options = std::make_shared<Options>();
  bench::ServeShape& shape = options->shape;
  CLI::App& command =
      *bench.add_subcommand("serve", "Time a ranking batch with and without the cache");
  command.footer("Example:\n  hastu bench serve --history 1024 --cached 1000 --batch 1,4,16");
  const auto add = ranged_option_adder(command);
  add("--layers", shape.layers, "Layers of the model, whose weights are random", 1, 256);
  add("--width", shape.width, "Its width", 1, 1 << 14);
  add("--heads", shape.heads, "Its heads", 1, 256);
  add("--head-dim", shape.head_dim, "Their dimension", 1, 1 << 12);
  add("--history", shape.history, "Tokens in a history", 1, 1 << 17);
  add("--cached", shape.cached, "How many of them are in the cache", 0, 1 << 17);
  add("--candidates", shape.candidates, "Candidates in a request", 1, infer::kMostCandidates);
  add("--page-size", shape.page_size, "Tokens in a page of the cache", 1, 1 << 10);
  add("--batch", shape.batches, "Requests in a batch", 1, 1 << 10)
      ->type_name("N,...")
      ->delimiter(',');
  command.add_flag("--fp8", shape.fp8, "Run the layers' GEMMs in FP8, on Hopper");
  command.add_flag("--json", options->json, "Print the results as JSON");
  options->device.add_to(command);
  command.callback([options] {
    bench::time_serving(options->device.open(), options->shape, options->json, std::cout);
  });
}

}  // namespace hastu::cli
