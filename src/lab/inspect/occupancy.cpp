#include "lab/inspect/occupancy.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/portable.h"

namespace hastu::lab {
namespace {

struct SmLimits {
  int capability;
  int warps;
  int blocks;
  int shared_kib;
};

// The figures of CCCL's cuda/__device/arch_traits.h.
constexpr SmLimits kLimits[] = {
    {50, 64, 32, 64},   {52, 64, 32, 96},   {53, 64, 32, 64},   {60, 64, 32, 64},
    {61, 64, 32, 96},   {62, 64, 32, 64},   {70, 64, 32, 96},   {75, 32, 16, 64},
    {80, 64, 32, 164},  {86, 48, 16, 100},  {87, 48, 16, 164},  {88, 48, 16, 100},
    {89, 48, 24, 100},  {90, 64, 32, 228},  {100, 64, 32, 228}, {103, 64, 32, 228},
    {110, 48, 24, 228}, {120, 48, 24, 100}, {121, 48, 24, 100},
};

constexpr int kSmRegisters = 65536;
constexpr int kRegisterGrain = 256;  // a warp's registers come in multiples of this
constexpr int kAssumedThreads = 256;

const SmLimits* limits_of(int capability) {
  const auto* limits = std::ranges::find(kLimits, capability, &SmLimits::capability);
  return limits == std::end(kLimits) ? nullptr : limits;
}

// Resources are handed out in whole grains, and at least one.
int64_t allocated(int64_t wanted, int grain) {
  return round_up(std::max<int64_t>(wanted, 1), grain);
}

}  // namespace

std::optional<Occupancy> occupancy_of(const Kernel& kernel, const BlockShape& shape) {
  const SmLimits* sm = limits_of(kernel.capability());
  if (sm == nullptr || !kernel.resources) return std::nullopt;
  const int threads = shape.threads.value_or(kernel.block_threads.value_or(kAssumedThreads));
  const int block_warps = allocated(threads, kWarpSize) / kWarpSize;

  // Each scheduler has its own part of the register file, and a warp lives in one part.
  const int schedulers = sm->capability == 60 ? 2 : 4;
  const int64_t warp_registers =
      allocated(int64_t{kernel.resources->registers} * kWarpSize, kRegisterGrain);
  const int register_warps = kSmRegisters / schedulers / warp_registers * schedulers;

  const bool since_ampere = sm->capability >= 80;  // the system then takes 1 KiB per block
  const int64_t block_shared = allocated(int64_t{kernel.resources->shared_bytes} +
                                             shape.dynamic_shared_bytes + (since_ampere ? 1024 : 0),
                                         since_ampere ? 128 : 256);

  using Limit = std::pair<int, std::string_view>;
  const Limit limits[] = {
      Limit{sm->warps / block_warps, "warps"}, Limit{sm->blocks, "blocks"},
      Limit{register_warps / block_warps, "registers"},
      Limit{sm->shared_kib * 1024 / block_shared, "shared memory"},
      Limit{threads > kernel.block_threads.value_or(threads) ? 0 : sm->blocks, "launch bound"}};
  const auto [blocks, limit] = *std::ranges::min_element(limits, {}, &Limit::first);
  const char* origin = shape.threads ? "given" : kernel.block_threads ? "launch bound" : "assumed";
  return Occupancy{threads, origin, blocks, blocks * block_warps, sm->warps, limit};
}

std::optional<int> shared_kib_per_sm(int capability) {
  const SmLimits* sm = limits_of(capability);
  return sm != nullptr ? std::optional(sm->shared_kib) : std::nullopt;
}

}  // namespace hastu::lab
