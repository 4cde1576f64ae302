#include "bench/ceilings.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/memory.h"
#include "gpu/normal_fill.h"
#include "gpu/timing.h"
#include "ops/gemm/gemm.h"

namespace hastu::bench {
namespace {

constexpr double kTanhsPerClockAndMultiprocessor = 16;

double measure_gemm(const Device& device) {
  const int64_t side = device.is_cuda() ? 8192 : 1024;
  Arena arena(device);
  const Tensor matrices = arena.zeros(device.activation_type(), {3, side, side});
  fill_normal(device, matrices);
  const ops::Gemm gemm(arena);
  const std::array calls{device.capture([&] {
    gemm({.a = matrices.select(0, 0),
          .b = matrices.select(0, 1),
          .transpose_b = true,
          .out = matrices.select(0, 2)});
  })};
  return 2 * std::pow(side, 3) / median_seconds(device, calls);
}

// Not captured: a graph may hand a copy to the copy engines, which are slower than a kernel.
double measure_copy(const Device& device) {
  const int64_t bytes = device.is_cuda() ? 1 << 30 : 1 << 27;
  Arena arena(device);
  const Tensor from = arena.zeros(DType::kU8, {bytes});
  const Tensor to = arena.zeros(DType::kU8, {bytes});
  const std::array calls{std::function([&] { device.copy(to.data(), from.data(), bytes); })};
  return 2 * static_cast<double>(bytes) / median_seconds(device, calls);
}

}  // namespace

double Ceilings::floor_seconds(const Work& work) const {
  return std::max({work.flops / flops, work.bytes / bytes, work.tanhs / tanhs});
}

Ceilings measure_ceilings(const Device& device) {
  Ceilings ceilings{
      .flops = measure_gemm(device), .bytes = measure_copy(device), .tanhs = INFINITY};
  if (device.is_cuda()) {
    ceilings.tanhs = kTanhsPerClockAndMultiprocessor * device.gpu().multiprocessors *
                     device.gpu().clock_khz * 1e3;
  }
  return ceilings;
}

}  // namespace hastu::bench
