#include "lab/profile/ncu.h"

#include <fmt/format.h>
#include <unistd.h>

#include <sstream>
#include <utility>

#include "core/error.h"
#include "core/files.h"
#include "core/text.h"
#include "lab/input.h"
#include "lab/profile/metrics.h"
#include "lab/tool.h"

namespace hastu::lab {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLargestCsv = size_t{1} << 31;

// Each section costs replays of every launch, so only those that the diagnosis reads are collected.
constexpr std::string_view kSections =
    "SpeedOfLight ComputeWorkloadAnalysis MemoryWorkloadAnalysis MemoryWorkloadAnalysis_Tables "
    "SchedulerStats WarpStateStats LaunchStats Occupancy SpeedOfLight_RooflineChart "
    "SpeedOfLight_HierarchicalTensorRooflineChart";

std::vector<std::string> ncu_printing_csv(const char* page = "raw") {
  const std::optional<fs::path> ncu = find_tool("ncu");
  if (!ncu) {
    throw Error(
        "ncu is not on PATH or in $CUDA_HOME/bin. It is part of NVIDIA Nsight Compute, which comes "
        "with the CUDA toolkit or as the package nsight-compute. A saved CSV is read without it");
  }
  return {*ncu, "--csv", "--page", page, "--print-units", "base"};
}

std::string as_regex(std::string_view text) {
  std::string pattern = "regex:";
  for (const char c : text) {
    if (contains("\\^$.|?*+()[]{}", {&c, 1})) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

// Throws the profiler's first complaint, if it failed or found nothing to profile.
void check(int status, const std::string& csv, const std::string& errors) {
  for (const std::string* text : {&errors, &csv}) {
    for (const std::string_view line : split(*text, '\n')) {
      if ((status != 0 && line.starts_with("==ERROR==")) ||
          line.starts_with("==WARNING== No kernels")) {
        throw Error(explain_ncu_message(line));
      }
    }
  }
  if (status != 0) throw Error(fmt::format("ncu ended with status {}", status));
}

std::vector<KernelProfile> parse(const std::string& csv, const std::string& name) {
  std::istringstream stream(csv);
  return read_ncu_csv(stream, name);
}

bool is_report(const fs::path& path) {
  return path.extension().string().starts_with(".ncu-rep");
}

struct Printed {
  int status = 0;
  std::string csv;
  std::string errors;
};

Printed import_report(const fs::path& report, std::vector<std::string> words) {
  words.insert(words.end(), {"--import", fs::absolute(report)});
  Printed printed;
  printed.status = run_tool({words}, [&](std::string_view line) { (printed.csv += line) += '\n'; });
  return printed;
}

std::string source_page(const fs::path& report, const char* view) {
  std::vector<std::string> words = ncu_printing_csv("source");
  words.insert(words.end(), {"--print-source", view});
  Printed printed = import_report(report, std::move(words));
  if (printed.status == 0) return std::move(printed.csv);
  const std::string_view complaint = before(after(printed.csv, "==ERROR== "), "\n");
  throw InputError("ncu cannot read {}: {}", report.string(), printable(complaint));
}

// Runs the command under the profiler, with some more `options`.
Printed record(const ProfileRequest& request, const std::vector<std::string>& options,
               std::ostream& log) {
  if (!request.save.empty() &&
      (fs::is_directory(request.save) ||
       access(fs::absolute(request.save).parent_path().c_str(), W_OK) != 0)) {
    throw InputError("cannot write " + request.save.string());  // before the minutes of profiling
  }
  const TemporaryFolder scratch;
  const fs::path table = scratch.path() / "profile.csv";
  std::vector<std::string> words = ncu_printing_csv();
  for (const std::string_view section : split(kSections, ' ')) {
    words.insert(words.end(), {"--section", std::string(section)});
  }
  words.insert(words.end(), options.begin(), options.end());
  // Not every release's sections have these.
  words.insert(words.end(), {"--metrics", fmt::format("{},{}", metric::kBankConflicts,
                                                      metric::kSharedWavefronts)});
  words.insert(words.end(), {"--clock-control", request.lock_clocks ? "base" : "none"});
  if (!request.kernel.empty()) {
    words.insert(words.end(),
                 {"--kernel-name-base", "demangled", "--kernel-name", as_regex(request.kernel)});
  }
  words.insert(words.end(), {"--launch-skip", std::to_string(request.skip), "--launch-count",
                             std::to_string(request.count), "--log-file", table});
  words.insert(words.end(), request.command.begin(), request.command.end());

  // Some of the profiler's errors go to its standard error, which the command shares.
  const fs::path errors = scratch.path() / "errors";
  std::string early_errors;
  const int status = run_tool({.words = words, .error_file = errors}, [&](std::string_view line) {
    if (line.starts_with("==ERROR==")) {
      (early_errors += line) += '\n';
    } else {
      log << line << '\n';
    }
  });
  const std::string error_text = read_text(errors, kLargestCsv);
  log << error_text;
  return {status, fs::exists(table) ? read_text(table, kLargestCsv) : "",
          error_text + '\n' + early_errors};
}

}  // namespace

std::vector<KernelProfile> read_profile(const fs::path& path) {
  std::ifstream stream = open_input(path);
  if (!is_report(path)) return read_ncu_csv(stream, path);

  const Printed printed = import_report(path, ncu_printing_csv());
  std::vector<KernelProfile> profiles =
      parse(printed.csv, path);  // it blames the file, if ncu does
  check(printed.status, printed.csv, "");
  return profiles;
}

std::vector<KernelProfile> run_profiler(const ProfileRequest& request, std::ostream& log) {
  const Printed printed = record(request, {}, log);
  // What was profiled is saved even after a failure, but an empty result overwrites no file.
  if (!request.save.empty() && contains(printed.csv, "\"Kernel Name\""))
    write_atomically(request.save, printed.csv);
  check(printed.status, printed.csv, printed.errors);
  return parse(printed.csv, "Nsight Compute's output");
}

std::vector<HotSpots> read_hot_spots(const fs::path& report) {
  open_input(report);
  if (!is_report(report)) {
    throw InputError("{} is no .ncu-rep report, and only one of those has samples within kernels",
                     report.string());
  }
  const std::string sass = source_page(report, "sass");
  std::vector<HotSpots> kernels = read_source_page(sass, source_page(report, "cuda,sass"));
  if (!kernels.empty()) return kernels;
  throw InputError(
      "the profile has no samples: its kernels are too short, or it lacks the SourceCounters "
      "section");
}

std::vector<HotSpots> sample_hot_spots(const ProfileRequest& request, std::ostream& log) {
  if (!request.save.empty() && request.save.extension() != ".ncu-rep") {
    throw InputError("samples are saved as a report, so name it NAME.ncu-rep; got {}",
                     request.save.string());
  }
  const TemporaryFolder scratch;
  const fs::path report = scratch.path() / "profile.ncu-rep";
  const Printed printed = record(
      request, {"--section", "SourceCounters", "--import-source", "yes", "--export", report}, log);
  if (!request.save.empty() && fs::exists(report))
    write_atomically(request.save, read_text(report, kLargestCsv));
  check(printed.status, printed.csv, printed.errors);
  return read_hot_spots(report);
}

}  // namespace hastu::lab
