// hastu lab, and those of its commands that work on files.
#include <algorithm>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "core/error.h"
#include "core/files.h"
#include "core/text.h"
#include "lab/compare/published.h"
#include "lab/compare/side.h"
#include "lab/input.h"
#include "lab/inspect/binary.h"
#include "lab/inspect/kernel_text.h"
#include "lab/inspect/occupancy.h"
#include "lab/json.h"
#include "lab/profile/diagnosis.h"
#include "lab/profile/ncu.h"
#include "lab/report/page.h"

namespace hastu::cli {
namespace {

using Strings = std::vector<std::string>;

// Of two sides, each option is given once for both, or twice, for A and then B.
struct KernelOptions {
  Strings names;
  Strings architectures;

  lab::Selection of_side(size_t side, size_t sides) const {
    if (names.size() > sides || architectures.size() > sides) {
      throw InputError(sides == 1 ? "without --diff, --kernel and --arch are given at most once"
                                  : "--kernel and --arch are given at most twice");
    }
    const auto pick = [&](const Strings& values) {
      return values.empty() ? "" : values[std::min(side, values.size() - 1)];
    };
    return {.name = pick(names), .arch = pick(architectures)};
  }
};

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

struct InferOptions {
  std::string curve;
  bool json = false;
};

void run_infer(const InferOptions& options) {
  std::ifstream stream = lab::open_input(options.curve);
  const std::vector<lab::Level> levels = lab::find_levels(lab::read_curve(stream, options.curve));
  std::cout << (options.json ? lab::to_json(levels) + '\n' : lab::to_text(levels));
}

void add_infer(CLI::App& lab) {
  const auto options = std::make_shared<InferOptions>();
  CLI::App& command = *lab.add_subcommand("infer", "Find the cache levels in a latency curve");
  command.footer("Example:\n  hastu lab infer curve.csv");
  command.add_option("CURVE", options->curve, "CSV with the columns bytes and latency")->required();
  add_json_flag(command, options->json);
  command.callback([options] { run_infer(*options); });
}

struct InspectOptions {
  Strings files;
  KernelOptions kernels;
  lab::BlockShape shape;
  bool list = false;
  bool diff = false;
  bool json = false;
};

void run_diff(const InspectOptions& options) {
  const lab::Kernel a = lab::read_one_kernel(options.files.front(), options.kernels.of_side(0, 2));
  const lab::Kernel b = lab::read_one_kernel(options.files.back(), options.kernels.of_side(1, 2));
  if (options.json) {
    std::cout << "{\"a\":" << lab::to_json(a, options.shape)
              << ",\"b\":" << lab::to_json(b, options.shape) << "}\n";
  } else {
    std::cout << lab::side_by_side(a, b, options.shape);
  }
}

// Each kernel is printed as it is read, so that a library of any size takes the same memory.
void run_inspect(const InspectOptions& options) {
  if (options.diff) return run_diff(options);
  if (options.files.size() > 1) throw InputError("a second file needs --diff");
  lab::Selection selection = options.kernels.of_side(0, 1);
  selection.reads_code = !options.list;
  bool first = true;
  lab::read_kernels(options.files[0], selection, [&](const lab::Kernel& kernel) {
    if (options.json) {
      std::cout << (first ? "{\"kernels\":[\n" : ",\n") << lab::to_json(kernel, options.shape);
    } else if (options.list) {
      std::cout << (first ? lab::kListHeading : "") << lab::to_line(kernel);
    } else {
      std::cout << (first ? "" : "\n") << lab::to_text(kernel, options.shape);
    }
    first = false;
    if (!std::cout.flush()) throw Error("could not write to standard output");
  });
  if (options.json) std::cout << "\n]}\n";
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

struct ProfileOptions {
  lab::ProfileRequest request;
  bool has_run_options = false;  // those that make sense only with a command
  bool source = false;
  int top = 10;
  bool json = false;
};

// A word that names a file which is no program is a saved profile.
bool is_saved_profile(const Strings& words) {
  const std::filesystem::path path = words[0];
  const std::string extension = path.extension();
  std::error_code ignored;
  const auto status = std::filesystem::status(path, ignored);
  const bool is_data =
      std::filesystem::exists(status) && !std::filesystem::is_directory(status) &&
      (status.permissions() & std::filesystem::perms::owner_exec) == std::filesystem::perms::none;
  return words.size() == 1 && (is_data || extension == ".csv" || extension.starts_with(".ncu-rep"));
}

// From a command by `run`, or from a saved file by `read`.
template <class Kernel>
std::vector<Kernel> kernels_of(const ProfileOptions& options, std::string Kernel::*name,
                               const auto& run, const auto& read) {
  const lab::ProfileRequest& request = options.request;
  if (!is_saved_profile(request.command)) {
    std::cerr << "Profiling up to " << request.count << " launches.\n";
    return run(request, std::cerr);
  }
  if (options.has_run_options) {
    throw InputError("--skip, --count, --save and --lock-clocks need a command to run");
  }
  std::vector<Kernel> kernels = read(request.command[0]);
  std::erase_if(kernels, [&](const Kernel& each) { return !contains(each.*name, request.kernel); });
  if (kernels.empty()) {
    throw InputError(request.command[0] + " has no kernel with \"" + request.kernel +
                     "\" in its name");
  }
  return kernels;
}

void run_profile(const ProfileOptions& options) {
  const auto print = [&](const auto& kernels) {
    std::cout << (options.json ? lab::to_json(kernels) + '\n' : lab::to_text(kernels));
  };
  if (!options.source) {
    return print(
        kernels_of(options, &lab::KernelProfile::name, lab::run_profiler, lab::read_profile));
  }
  std::vector<lab::HotSpots> kernels =
      kernels_of(options, &lab::HotSpots::kernel, lab::sample_hot_spots, lab::read_hot_spots);
  for (lab::HotSpots& kernel : kernels) {
    for (auto* spots : {&kernel.instructions, &kernel.lines}) {
      spots->resize(std::min<size_t>(spots->size(), options.top));
    }
  }
  print(kernels);
}

void add_profile(CLI::App& lab) {
  const auto options = std::make_shared<ProfileOptions>();
  lab::ProfileRequest& request = options->request;
  CLI::App& command =
      *lab.add_subcommand("profile", "Say what bounds each kernel, from Nsight Compute");
  command.footer(
      "Examples:\n  hastu lab profile --save run.csv -- hastu bench attention --only full_1k_d64\n"
      "  hastu lab profile run.csv\n"
      "  hastu lab profile --source --kernel gemm --count 1 -- ./program");
  command.add_option("INPUT", request.command, "A saved CSV or .ncu-rep or, after --, a command")
      ->required();
  command.add_option("--kernel", request.kernel, "Only kernels with this in their name");
  command.add_option("--skip", request.skip, "Launches to let pass first")
      ->check(CLI::Range(0, 1 << 30));
  command.add_option("--count", request.count, "Launches to profile")
      ->check(CLI::Range(1, 1 << 30))
      ->capture_default_str();
  command
      .add_option("--save", request.save, "Keep the profiler's CSV, or with --source its report")
      ->type_name("FILE");
  CLI::Option* source = command.add_flag("--source", options->source,
                                         "Show the stalls by SASS instruction and source line");
  command.add_option("--top", options->top, "How many of each")
      ->check(CLI::Range(1, 1 << 30))
      ->capture_default_str()
      ->needs(source);
  command.add_flag("--lock-clocks", request.lock_clocks, "Hold the GPU at its base clocks");
  add_json_flag(command, options->json);
  command.callback([options, &command] {
    options->has_run_options =
        options->request.lock_clocks ||
        command.count("--skip") + command.count("--count") + command.count("--save") > 0;
    run_profile(*options);
  });
}

struct CompareOptions {
  std::string a;
  std::string b;
  KernelOptions kernels;
  bool json = false;
};

void run_compare(const CompareOptions& options) {
  // Both are checked before minutes are spent on the first.
  const bool a_is_binary = lab::kind_of_side(options.a) == lab::SideKind::kBinary;
  const bool b_is_binary = lab::kind_of_side(options.b) == lab::SideKind::kBinary;
  const KernelOptions& kernels = options.kernels;
  if (!a_is_binary && !b_is_binary && !(kernels.names.empty() && kernels.architectures.empty())) {
    throw InputError("--kernel and --arch need a binary to choose from");
  }
  const lab::Subject a = lab::subject_of_side(options.a, kernels.of_side(0, 2));
  const lab::Subject b = lab::subject_of_side(options.b, kernels.of_side(1, 2));
  const lab::Comparison comparison = lab::compare(a, b);
  std::cout << (options.json ? lab::to_json(comparison) + '\n' : lab::to_text(comparison));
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

struct ReportOptions {
  Strings files;
  std::string against;
  std::string out;
};

void run_report(const ReportOptions& options) {
  for (const Strings& inputs : {options.files, lab::files_of_side(options.against)}) {
    for (const std::string& file : inputs) {
      std::error_code ignored;
      if (std::filesystem::equivalent(file, options.out, ignored)) {
        throw InputError("--out would overwrite the input " + file);
      }
    }
  }
  write_atomically(options.out,
                   lab::report_page(lab::read_report_inputs(options.files), options.against));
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
