// Why a launch's warps could not issue.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lab/profile/ncu_csv.h"

namespace hastu::lab {

struct Stall {
  std::string reason;       // the profiler's name: "long_scoreboard"
  double share = 0;         // of a warp's time
  std::string cause;        // completes "waiting for"
  std::string_view advice;  // empty if there is nothing to mend
};

std::vector<Stall> stalls_of(const KernelProfile& profile);  // the largest first

// The source page shortens some reasons: "long_sb" is "long_scoreboard".
std::string reason_in_column(std::string_view label);

}  // namespace hastu::lab
