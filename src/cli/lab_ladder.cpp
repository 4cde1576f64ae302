// hastu lab ladder.
#include <iostream>
#include <memory>

#include "cli/commands.h"
#include "cli/lab_measure.h"
#include "core/build_switches.h"
#include "core/files.h"
#include "lab/ladder/ladder.h"
#include "lab/probes/conditions.h"
#include "lab/results_text.h"

namespace hastu::cli {
namespace {

struct LadderArguments {
  std::vector<std::string> names{lab::kLadderNames.begin(), lab::kLadderNames.end()};
  lab::LadderShape shape;
  std::string out;
  bool json = false;
};

void run_ladders(const LadderArguments& arguments, bool saves) {
  for (const std::string& name : arguments.names) lab::check_ladder(name, arguments.shape);
  if (saves) require_writable(arguments.out);
  const Device device = open_gpu_for("lab ladder");

  lab::Results results;
  if constexpr (kWithCuda) results.conditions = lab::measure_conditions(device);
  if (!arguments.json) std::cout << lab::to_text(results.conditions) << std::flush;
  for (const std::string_view name : lab::kLadderNames) {
    if (std::ranges::count(arguments.names, name) == 0) continue;
    results.ladders.push_back(lab::climb_ladder(device, name, arguments.shape));
    if (!arguments.json) std::cout << '\n' << lab::to_text(results.ladders.back()) << std::flush;
  }
  for (const lab::LadderResult& ladder : results.ladders) lab::check_errors(ladder);
  const std::string json = lab::to_json(results) + '\n';
  if (arguments.json) std::cout << json << std::flush;
  if (saves) write_atomically(arguments.out, json);
}

}  // namespace

void add_lab_ladder(CLI::App& lab) {
  const auto arguments = std::make_shared<LadderArguments>();
  CLI::App& command =
      *lab.add_subcommand("ladder", "Time ever better kernels, to show what each feature buys");
  command.footer(
      "Examples:\n  hastu lab ladder --out ladder.json\n  hastu lab ladder gemm --size 8192");
  command.add_option("NAME", arguments->names,
                     "gemm, attention or causal-attention (default: all)");
  command
      .add_option("--size", arguments->shape.size,
                  "The side of the matrices, or a sequence's length")
      ->capture_default_str();
  CLI::Option* out =
      command.add_option("--out", arguments->out, "Save the results as JSON")->type_name("FILE");
  command.add_flag("--json", arguments->json, "Print the results as JSON");
  command.callback([arguments, out] { run_ladders(*arguments, out->count() > 0); });
}

}  // namespace hastu::cli
