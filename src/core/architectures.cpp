#include "core/architectures.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/runtime.h"

namespace hastu {

const std::vector<int>& built_capabilities() {
  static const std::vector<int> built{HASTU_CAPABILITIES};
  return built;
}

void require_code_for(const GpuInfo& gpu, std::span<const int> built) {
  const auto runs = [&](int code) {
    return code / 10 == gpu.capability / 10 && code <= gpu.capability;
  };
  if (std::ranges::any_of(built, runs)) return;
  throw runtime::NoGpu(
      fmt::format("this build has code only for sm_{}, but found {} (compute capability {}.{})",
                  fmt::join(built, " and sm_"), gpu.name, gpu.capability / 10, gpu.capability % 10),
      Message("rebuild with {} in HASTU_ARCHS, or use {}", gpu.capability,
              option("device", "cpu")));
}

}  // namespace hastu
