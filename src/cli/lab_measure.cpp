// hastu lab probe and hastu lab ladder, which measure a GPU.
#include <iostream>
#include <memory>

#include "cli/commands.h"
#include "core/build_switches.h"
#include "core/error.h"
#include "core/files.h"
#include "core/json.h"
#include "core/runtime.h"
#include "core/table.h"
#include "lab/ladder/ladder.h"
#include "lab/probes/conditions.h"
#include "lab/probes/probes.h"
#include "lab/results_text.h"

namespace hastu::cli {
namespace {

Device open_gpu_for(const std::string& command) {
  try {
    return Device::cuda();
  } catch (const runtime::NoGpu& error) {
    throw Error("{} measures a GPU: {}; `hastu doctor` suggests a cure", command, error.reason());
  }
}

// Before any time is spent. It leaves the file as it is.
void require_writable(const std::filesystem::path& path) {
  if (path.empty()) throw InputError("--out needs a file's name");
  check_writable(path);
}

// With the GPU's conditions, which are printed at once unless the output is JSON.
lab::Results begin_results(const Device& device, bool json) {
  lab::Results results;
  if constexpr (kWithCuda) results.conditions = lab::measure_conditions(device);
  if (!json) std::cout << lab::to_text(results.conditions) << std::flush;
  return results;
}

// `out` is empty if they are not to be saved.
void finish_results(const lab::Results& results, bool json, const std::string& out) {
  const std::string text = lab::to_json(results) + '\n';
  if (json) std::cout << text << std::flush;
  if (!out.empty()) write_atomically(out, text);
}

struct ProbeArguments {
  std::vector<std::string> names;
  std::string out;
  bool list = false;
  bool json = false;
};

void list_probes(const std::vector<lab::Probe>& probes, bool json) {
  Table rows;
  Json entries = Json::array();
  for (const lab::Probe& probe : probes) {
    rows.push_back({std::string(probe.name), std::string(probe.summary)});
    entries.push_back({{"name", probe.name}, {"summary", probe.summary}});
  }
  std::cout << (json ? Json{{"probes", entries}}.dump() + '\n' : aligned(rows));
}

void run_probes(const ProbeArguments& arguments, bool saves) {
  const std::vector<lab::Probe> probes = lab::probes_named(arguments.names);
  if (arguments.list) return list_probes(probes, arguments.json);
  if (saves) require_writable(arguments.out);
  const Device device = open_gpu_for("lab probe");

  lab::Results results = begin_results(device, arguments.json);
  for (const lab::Probe& probe : probes) {
    results.probes.push_back(lab::run_probe(probe, device));
    if (!arguments.json) std::cout << '\n' << lab::to_text(results.probes.back()) << std::flush;
  }
  finish_results(results, arguments.json, arguments.out);
}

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

  lab::Results results = begin_results(device, arguments.json);
  for (const std::string_view name : lab::kLadderNames) {
    if (std::ranges::count(arguments.names, name) == 0) continue;
    results.ladders.push_back(lab::climb_ladder(device, name, arguments.shape));
    if (!arguments.json) std::cout << '\n' << lab::to_text(results.ladders.back()) << std::flush;
  }
  for (const lab::LadderResult& ladder : results.ladders) lab::check_errors(ladder);
  finish_results(results, arguments.json, arguments.out);
}

}  // namespace

void add_lab_probe(CLI::App& lab) {
  const auto arguments = std::make_shared<ProbeArguments>();
  CLI::App& command = *lab.add_subcommand("probe", "Measure this GPU with microbenchmarks");
  command.footer("Examples:\n  hastu lab probe --out h100.json\n  hastu lab probe latency wgmma");
  command.add_option("NAME", arguments->names, "The probes to run (default: all)");
  CLI::Option* list = command.add_flag("--list", arguments->list, "Only say what each measures");
  CLI::Option* out = command.add_option("--out", arguments->out, "Save the results as JSON")
                         ->type_name("FILE")
                         ->excludes(list);
  command.add_flag("--json", arguments->json, "Print the results as JSON");
  command.callback([arguments, out] { run_probes(*arguments, out->count() > 0); });
}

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
