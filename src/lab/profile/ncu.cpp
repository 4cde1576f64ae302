#include "lab/profile/ncu.h"

#include <fmt/format.h>
#include <unistd.h>

#include <sstream>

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

// Each costs replays of every launch, so these are the ones that the diagnosis reads.
constexpr std::string_view kSections =
    "SpeedOfLight ComputeWorkloadAnalysis MemoryWorkloadAnalysis MemoryWorkloadAnalysis_Tables "
    "SchedulerStats WarpStateStats LaunchStats Occupancy SpeedOfLight_RooflineChart "
    "SpeedOfLight_HierarchicalTensorRooflineChart";

std::vector<std::string> ncu_printing_csv() {
  const std::optional<fs::path> ncu = find_tool("ncu");
  if (!ncu) {
    throw Error(
        "ncu is not on PATH or in $CUDA_HOME/bin. It is part of NVIDIA Nsight Compute, which comes "
        "with the CUDA toolkit or as the package nsight-compute. A saved CSV is read without it");
  }
  return {*ncu, "--csv", "--page", "raw", "--print-units", "base"};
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

}  // namespace

std::vector<KernelProfile> read_profile(const fs::path& path) {
  std::ifstream stream = open_input(path);
  if (!path.extension().string().starts_with(".ncu-rep")) return read_ncu_csv(stream, path);

  std::vector<std::string> words = ncu_printing_csv();
  words.insert(words.end(), {"--import", fs::absolute(path)});
  std::string csv;
  const int status = run_tool({words}, [&](std::string_view line) { (csv += line) += '\n'; });
  std::vector<KernelProfile> profiles = parse(csv, path);  // which blames the file, if ncu does
  check(status, csv, "");
  return profiles;
}

std::vector<KernelProfile> run_profiler(const ProfileRequest& request, std::ostream& log) {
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
  // Not every release's sections have these.
  words.insert(words.end(),
               {"--metrics", fmt::format("{},{}", metric::kBankConflicts, metric::kSharedPasses)});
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
  const std::string csv = fs::exists(table) ? read_text(table, kLargestCsv) : "";
  // Even after a failure, but not in place of a profile if there is none.
  if (!request.save.empty() && contains(csv, "\"Kernel Name\""))
    write_atomically(request.save, csv);
  check(status, csv, error_text + '\n' + early_errors);
  return parse(csv, "Nsight Compute's output");
}

}  // namespace hastu::lab
