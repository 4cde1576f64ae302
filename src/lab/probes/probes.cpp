#include "lab/probes/probes.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/build_switches.h"
#include "core/error.h"
#include "core/text.h"
#include "lab/probes/each_probe.h"
#include "lab/probes/names.h"

#if HASTU_WITH_CUDA
#define HASTU_IF_CUDA(function) probes::function
#else
#define HASTU_IF_CUDA(function) nullptr
#endif
#if HASTU_WITH_SM90
#define HASTU_IF_SM90(function) probes::function
#else
#define HASTU_IF_SM90(function) nullptr
#endif

namespace hastu::lab {
namespace {

constexpr Probe kProbes[] = {
    {names::kLatency, "Latency and size of shared memory, L1, L2 and HBM", 80,
     HASTU_IF_CUDA(probe_latency)},
    {names::kBandwidth, "Read bandwidth of shared memory, L1, L2 and HBM", 80,
     HASTU_IF_CUDA(probe_bandwidth)},
    {names::kBanks, "Bank conflicts against stride", 80, HASTU_IF_CUDA(probe_banks)},
    {names::kFma, "FP32 FMA", 80, HASTU_IF_CUDA(probe_fma)},
    {names::kSpecial, "tanh and ex2, in f32 and packed half; conversions", 80,
     HASTU_IF_CUDA(probe_special)},
    {names::kMma, "mma.sync in FP16, BF16, TF32 and FP8", 80, HASTU_IF_CUDA(probe_mma)},
    {names::kWgmma, "wgmma in FP16, BF16, TF32 and FP8", 90, HASTU_IF_SM90(probe_wgmma)},
    {names::kLoads, "Plain loads and ldmatrix, and their overlap with math", 80,
     HASTU_IF_CUDA(probe_loads)},
    {names::kCpAsync, "cp.async, and its overlap with math", 80, HASTU_IF_CUDA(probe_cp_async)},
    {names::kTma, "TMA, and its overlap with math", 90, HASTU_IF_SM90(probe_tma)},
    {names::kDsmem, "Distributed shared memory", 90, HASTU_IF_SM90(probe_dsmem)},
    {names::kOccupancy, "Throughput against warps and blocks", 80, HASTU_IF_CUDA(probe_occupancy)},
    {names::kSync, "__syncwarp, __syncthreads, mbarrier and grid sync", 80,
     HASTU_IF_CUDA(probe_sync)},
    {names::kClusterSync, "Cluster sync", 90, HASTU_IF_SM90(probe_cluster_sync)},
    {names::kLaunch, "A launch against a graph's replay", 80, HASTU_IF_CUDA(probe_launch)},
};

}  // namespace

std::span<const Probe> all_probes() {
  return kProbes;
}

std::vector<Probe> probes_named(const std::vector<std::string>& names) {
  if (names.empty()) return {std::begin(kProbes), std::end(kProbes)};
  std::vector<Probe> chosen;
  for (const std::string& name : names) {
    const Probe* probe = std::ranges::find(kProbes, name, &Probe::name);
    if (probe == std::end(kProbes)) {
      std::vector<std::string> known;
      for (const Probe& each : kProbes) known.emplace_back(each.name);
      throw InputError(fmt::format("there is no probe \"{}\"; the probes are {}", printable(name),
                                   join(known, ", ")));
    }
    if (std::ranges::count(chosen, name, &Probe::name) == 0) chosen.push_back(*probe);
  }
  return chosen;
}

std::string lack_of(const Probe& probe, const GpuInfo& gpu) {
  // Hopper's probes are compiled for sm_90a, which no later GPU runs.
  if (probe.capability == 90 ? gpu.capability != 90 : gpu.capability < probe.capability) {
    return fmt::format("it needs compute capability {}.{}, and this GPU has {}.{}",
                       probe.capability / 10, probe.capability % 10, gpu.capability / 10,
                       gpu.capability % 10);
  }
  return probe.measure == nullptr ? "this build has no code for it" : "";
}

ProbeResult run_probe(const Probe& probe, const Device& device) {
  ProbeResult result{.lacking = lack_of(probe, device.gpu())};
  if constexpr (kWithCuda) {
    try {
      if (result.lacking.empty()) result = probe.measure(probes::Harness(device));
    } catch (const Error& error) {
      throw Error(fmt::format("the {} probe failed: {}", probe.name, error.what()));
    }
  }
  result.name = probe.name;
  return result;
}

}  // namespace hastu::lab
