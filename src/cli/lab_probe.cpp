// hastu lab probe.
#include <iostream>
#include <memory>

#include "cli/commands.h"
#include "cli/lab_measure.h"
#include "core/build_switches.h"
#include "core/files.h"
#include "core/json.h"
#include "core/table.h"
#include "core/text.h"
#include "lab/probes/conditions.h"
#include "lab/probes/probes.h"
#include "lab/results_text.h"

namespace hastu::cli {
namespace {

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

  lab::Results results;
  if constexpr (kWithCuda) results.conditions = lab::measure_conditions(device);
  if (!arguments.json) std::cout << lab::to_text(results.conditions) << std::flush;
  for (const lab::Probe& probe : probes) {
    results.probes.push_back(lab::run_probe(probe, device));
    if (!arguments.json) std::cout << '\n' << lab::to_text(results.probes.back()) << std::flush;
  }
  const std::string json = lab::to_json(results) + '\n';
  if (arguments.json) std::cout << json << std::flush;
  if (saves) write_atomically(arguments.out, json);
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

}  // namespace hastu::cli
