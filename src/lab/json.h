// The lab's results as JSON, each on one line. Other programs rely on the field names, which
// docs/lab.md lists.
#pragma once

#include <string>
#include <vector>

#include "lab/compare/comparison.h"
#include "lab/infer/levels.h"
#include "lab/inspect/occupancy.h"
#include "lab/profile/hot_spots.h"
#include "lab/profile/ncu_csv.h"

namespace hastu::lab {

std::string to_json(const std::vector<Level>& levels);
std::string to_json(const Kernel& kernel, const BlockShape& shape);
std::string to_json(const std::vector<KernelProfile>& profiles);
std::string to_json(const std::vector<HotSpots>& kernels);
std::string to_json(const Comparison& comparison);

}  // namespace hastu::lab
