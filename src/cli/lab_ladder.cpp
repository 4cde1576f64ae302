// hastu lab ladder.
#include <iostream>
#include <memory>

#include "cli/commands.h"
#include "cli/lab_measure.h"
#include "core/files.h"
#include "core/portable.h"
#include "lab/ladder/ladder.h"
#include "lab/probes/conditions.h"
#include "lab/results_text.h"

namespace hastu::cli {
namespace {

struct Options {
  std::vector<std::string> names{lab::kLadderNames.begin(), lab::kLadderNames.end()};
  lab::LadderShape shape;
  std::string out;
  bool json = false;
};

void run_ladders(const Options& options, bool saves) {
  for (const std::string& name : options.names) lab::check_ladder(name, options.shape);
  if (saves) require_writable(options.out);
  const Device device = open_gpu_for("lab ladder");

  lab::Results results;
  if constexpr (kWithCuda) results.conditions = lab::measure_conditions(device);
  if (!options.json) std::cout << lab::to_text(results.conditions) << std::flush;
  for (const std::string_view name : lab::kLadderNames) {
    if (std::ranges::count(options.names, name) == 0) continue;
    results.ladders.push_back(lab::climb_ladder(device, name, options.shape));
    if (!options.json) std::cout << '\n' << lab::to_text(results.ladders.back()) << std::flush;
  }
  for (const lab::LadderResult& ladder : results.ladders) lab::check_errors(ladder);
  const std::string json = lab::to_json(results) + '\n';
  if (options.json) std::cout << json << std::flush;
  if (saves) write_atomically(options.out, json);
}

}  // namespace

void add_lab_ladder(CLI::App& lab) {
  const auto options = std::make_shared<Options>();
  CLI::App& command =
      *lab.add_subcommand("ladder", "Time ever better kernels, to show what each feature buys");
  command.footer(
      "Examples:\n  hastu lab ladder --out ladder.json\n  hastu lab ladder gemm --size 8192");
  command.add_option("NAME", options->names, "gemm, attention or causal-attention (default: all)");
  command
      .add_option("--size", options->shape.size, "The side of the matrices, or a sequence's length")
      ->capture_default_str();
  CLI::Option* out =
      command.add_option("--out", options->out, "Save the results as JSON")->type_name("FILE");
  command.add_flag("--json", options->json, "Print the results as JSON");
  command.callback([options, out] { run_ladders(*options, out->count() > 0); });
}

}  // namespace hastu::cli
