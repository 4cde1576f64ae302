// A profile's figures as sentences, a topic each. They judge nothing.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lab/profile/ncu_csv.h"

namespace hastu::lab {

struct Observation {
  std::string_view topic;
  std::string text;  // empty if the profile lacks the metrics
};

std::vector<Observation> observe(const KernelProfile& profile);

// The share of shared memory's wavefronts that bank conflicts added.
std::optional<double> conflict_share(const KernelProfile& profile);

// What keeps more blocks off an SM: "registers", "shared memory"; empty if unknown.
std::string occupancy_limit(const KernelProfile& profile);

}  // namespace hastu::lab
