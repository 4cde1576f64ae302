// Gets profiles: from a saved file, or by running a command under Nsight Compute.
#pragma once

#include <filesystem>
#include <ostream>
#include <string>
#include <vector>

#include "lab/profile/hot_spots.h"
#include "lab/profile/ncu_csv.h"

namespace hastu::lab {

// A CSV file, or a .ncu-rep report, which takes ncu to read.
std::vector<KernelProfile> read_profile(const std::filesystem::path& path);

struct ProfileRequest {
  std::vector<std::string> command;
  std::string kernel;  // a part of the demangled name; empty for all
  int skip = 0;        // of the launches that match
  int count = 50;
  std::filesystem::path save;  // where to keep the CSV, or the report; empty for nowhere
  bool lock_clocks = false;    // which slows every other user of the GPU too
};

// The command's output goes to `log`. Throws an Error, with the cure if one is known, when the
// profiler is missing, or it or the command fails.
std::vector<KernelProfile> run_profiler(const ProfileRequest& request, std::ostream& log);

// The same two for warp stall samples, which only a .ncu-rep report has.
std::vector<HotSpots> read_hot_spots(const std::filesystem::path& report);
std::vector<HotSpots> sample_hot_spots(const ProfileRequest& request, std::ostream& log);

}  // namespace hastu::lab
