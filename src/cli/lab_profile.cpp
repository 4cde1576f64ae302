// hastu lab profile: says what bounds each kernel, from Nsight Compute.
#include <iostream>

#include "cli/lab.h"
#include "core/text.h"
#include "lab/json.h"
#include "lab/profile/diagnosis.h"

namespace hastu::cli {
namespace {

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

std::vector<lab::KernelProfile> profiles_of(const ProfileOptions& options) {
  const lab::ProfileRequest& request = options.request;
  if (!is_saved_profile(request.command)) {
    std::cerr << "Profiling up to " << request.count << " launches.\n";
    return lab::run_profiler(request, std::cerr);
  }
  if (options.has_run_options) {
    throw InputError("--skip, --count, --save and --lock-clocks need a command to run");
  }
  std::vector<lab::KernelProfile> profiles = lab::read_profile(request.command[0]);
  std::erase_if(profiles,
                [&](const auto& profile) { return !contains(profile.name, request.kernel); });
  if (profiles.empty()) {
    throw InputError(request.command[0] + " has no kernel with \"" + request.kernel +
                     "\" in its name");
  }
  return profiles;
}

}  // namespace

void run_profile(const ProfileOptions& options) {
  const std::vector<lab::KernelProfile> profiles = profiles_of(options);
  std::cout << (options.json ? lab::to_json(profiles) + '\n' : lab::to_text(profiles));
}

}  // namespace hastu::cli
