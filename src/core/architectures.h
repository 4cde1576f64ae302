// The GPU architectures that this build has machine code for, as compute capabilities: 90 for 9.0.
#pragma once

#include <span>
#include <vector>

#include "core/device.h"

namespace hastu {

const std::vector<int>& built_capabilities();

// Code runs on its own capability, and on later ones of the same major version. Throws a
// runtime::NoGpu, which names the architecture to add, unless some of `built` runs on `gpu`.
void require_code_for(const GpuInfo& gpu, std::span<const int> built);

}  // namespace hastu
