#include "ops/floating.h"

#include <cmath>

#include "core/build_switches.h"
#include "ops/checks.h"

namespace hastu::ops {

void convert(const Device& device, const Tensor& from, const Tensor& to) {
  check_floating(device, "the values to convert", from, from.shape());
  check_floating(device, "the converted values", to, from.shape());
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::convert(device, from, to);
  }
  device.copy(to.data(), from.data(), from.bytes());
}

void flag_non_finite(const Device& device, const Tensor& values, int32_t* flag) {
  check_floating(device, "the values to check", values, values.shape());
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::flag_non_finite(device, values, flag);
  }
  const float* first = values.data<float>();
  const int64_t count = values.elements();
  int32_t found = 0;
#pragma omp parallel for simd reduction(| : found) if (parallel : count > 1 << 18)
  for (int64_t index = 0; index < count; ++index) found |= std::isfinite(first[index]) ? 0 : 1;
  if (found != 0) *flag = 1;
}

}  // namespace hastu::ops
