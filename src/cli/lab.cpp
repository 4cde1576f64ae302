// hastu lab: the options of the commands that lab.h declares.
#include "cli/lab.h"

#include <memory>

#include "cli/commands.h"
#include "core/text.h"
#include "lab/compare/published.h"

namespace hastu::cli {
namespace {

void add_json_flag(CLI::App& command, bool& json) {
  command.add_flag("--json", json, "Print the results as JSON");
}

void add_kernel_options(CLI::App& command, KernelOptions& options) {
  command
      .add_option("--kernel", options.names,
                  "Only kernels with this in their name; twice for A and B")
      ->allow_extra_args(false);
  command
      .add_option("--arch", options.architectures,
                  "Only sm_90, say, or its PTX: compute_90; twice for A and B")
      ->allow_extra_args(false);
}

void add_infer(CLI::App& lab) {
  const auto options = std::make_shared<InferOptions>();
  CLI::App& command = *lab.add_subcommand("infer", "Find the cache levels in a latency curve");
  command.footer("Example:\n  hastu lab infer curve.csv");
  command.add_option("CURVE", options->curve, "CSV with the columns bytes and latency")->required();
  add_json_flag(command, options->json);
  command.callback([options] { run_infer(*options); });
}

void add_inspect(CLI::App& lab) {
  const auto options = std::make_shared<InspectOptions>();
  CLI::App& command = *lab.add_subcommand("inspect", "Show what a file's kernels are made of");
  command.footer(
      "Examples:\n  hastu lab inspect libcublas.so --list\n"
      "  hastu lab inspect gemm.o --kernel gemm --diff --arch sm_80 --arch sm_90");
  command
      .add_option("FILE", options->files,
                  "A cubin, object, library, executable or PTX; two with --diff")
      ->required()
      ->expected(1, 2);
  add_kernel_options(command, options->kernels);
  CLI::Option* list =
      command.add_flag("--list", options->list, "Only names and resources, which is quick");
  command.add_flag("--diff", options->diff, "Set two kernels side by side")->excludes(list);
  command
      .add_option("--threads", options->shape.threads,
                  "Threads a block (default: the launch bound, or 256)")
      ->check(CLI::Range(1, lab::kMostThreads));
  command
      .add_option("--shared", options->shape.dynamic_shared_bytes,
                  "Bytes of dynamic shared memory a block")
      ->check(CLI::Range(0, 1 << 30));
  add_json_flag(command, options->json);
  command.callback([options] { run_inspect(*options); });
}

void add_profile(CLI::App& lab) {
  const auto options = std::make_shared<ProfileOptions>();
  lab::ProfileRequest& request = options->request;
  CLI::App& command =
      *lab.add_subcommand("profile", "Say what bounds each kernel, from Nsight Compute");
  command.footer(
      "Examples:\n  hastu lab profile --save run.csv -- hastu bench attention --only full_1k_d64\n"
      "  hastu lab profile run.csv");
  command.add_option("INPUT", request.command, "A saved CSV or .ncu-rep or, after --, a command")
      ->required();
  command.add_option("--kernel", request.kernel, "Only kernels with this in their name");
  command.add_option("--skip", request.skip, "Launches to let pass first")
      ->check(CLI::Range(0, 1 << 30));
  command.add_option("--count", request.count, "Launches to profile")
      ->check(CLI::Range(1, 1 << 30))
      ->capture_default_str();
  command.add_option("--save", request.save, "Keep the profiler's CSV")->type_name("FILE");
  command.add_flag("--lock-clocks", request.lock_clocks, "Hold the GPU at its base clocks");
  add_json_flag(command, options->json);
  command.callback([options, &command] {
    options->has_run_options =
        options->request.lock_clocks ||
        command.count("--skip") + command.count("--count") + command.count("--save") > 0;
    run_profile(*options);
  });
}

void add_compare(CLI::App& lab) {
  const auto options = std::make_shared<CompareOptions>();
  CLI::App& command =
      *lab.add_subcommand("compare", "Say what changed from A to B, with the evidence");
  command.footer(
      "Examples:\n  hastu lab compare fa2 fa3\n  hastu lab compare old.so new.so --kernel gemm\n"
      "  hastu lab compare ampere probe.json,ladder.json");
  command
      .add_option("A", options->a,
                  "A binary, saved results joined by commas, or one of " +
                      join(lab::published_names(), ", "))
      ->required();
  command.add_option("B", options->b, "Likewise")->required();
  add_kernel_options(command, options->kernels);
  add_json_flag(command, options->json);
  command.callback([options] { run_compare(*options); });
}

void add_report(CLI::App& lab) {
  const auto options = std::make_shared<ReportOptions>();
  CLI::App& command = *lab.add_subcommand("report", "Make one HTML page of saved results");
  command.footer("Example:\n  hastu lab report probe.json ladder.json bench.json --out page.html");
  command
      .add_option("FILE", options->files,
                  "What lab probe, lab ladder, lab profile or bench attention --json saved")
      ->required();
  command.add_option("--out", options->out, "The page to write")->type_name("FILE")->required();
  command.add_option("--against", options->against,
                     "What to compare with, as compare's A (default: the generation before)");
  command.callback([options] { run_report(*options); });
}

}  // namespace

void add_lab(CLI::App& app) {
  CLI::App& lab = *app.add_subcommand("lab", "Study GPUs and kernels, hastu's or anyone's");
  lab.require_subcommand(1);
  lab.footer("Example:\n  hastu lab compare ampere hopper");
  add_lab_probe(lab);
  add_lab_ladder(lab);
  add_infer(lab);
  add_inspect(lab);
  add_profile(lab);
  add_compare(lab);
  add_report(lab);
}

}  // namespace hastu::cli
