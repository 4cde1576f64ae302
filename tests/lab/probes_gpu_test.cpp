// Bounds that any supported GPU keeps to, and that a miscounted or hollowed-out loop would break.
#include <algorithm>
#include <cmath>

#include "core/build_switches.h"
#include "lab/lab_fixture.h"
#include "lab/probes/conditions.h"
#include "lab/probes/names.h"
#include "lab/probes/probes.h"

namespace hastu::lab {
namespace {

using Probing = test::OnDevice;
INSTANTIATE_TEST_SUITE_P(, Probing, test::kGpuOnly, test::path_name);

struct Bounds {
  const char* probe;
  const char* figure;
  double low;
  double high;
};

constexpr Bounds kBounds[] = {
    {names::kLatency, names::kSharedLatency, 15, 40},
    {names::kLatency, names::kL1Latency, 25, 45},
    {names::kLatency, names::kL2Latency, 150, 350},
    {names::kLatency, names::kHbmLatency, 400, 1100},
    {names::kLatency, names::kL1Size, 64 << 10, 256 << 10},
    {names::kBandwidth, names::kSharedBandwidth, 100, 129},
    {names::kBandwidth, names::kL1Bandwidth, 50, 129},
    {names::kBanks, "stride_1", 0.99, 2.1},
    {names::kBanks, "stride_32", 31, 36},
    {names::kBanks, "stride_33", 0.99, 2.1},
    {names::kFma, "fp32_latency", 3.9, 4.5},
    {names::kSpecial, "tanh_f32_rate", 14, 16.2},
    {names::kMma, "fp16_latency", 15, 40},
    {names::kWgmma, "fp16_latency", 120, 145},
    {names::kLoads, names::kCopyLatency, 150, 500},
    {names::kCpAsync, names::kCopyLatency, 150, 500},
    {names::kTma, names::kCopyLatency, 200, 900},
    {names::kLoads, names::kOverlap, 40, 105},
    {names::kCpAsync, names::kOverlap, 40, 105},
    {names::kTma, names::kOverlap, 40, 105},
    {names::kDsmem, "remote_latency", 100, 350},
    {names::kSync, "syncthreads", 5, 100},
    {names::kSync, "grid", 500, 10000},
    {names::kClusterSync, "cluster_of_2", 50, 3000},
    {names::kLaunch, "graph_replay", 0.1, 20},
};

// Shares of the peak.
constexpr Bounds kShares[] = {
    {names::kBandwidth, names::kHbmBandwidth, 0.7, 1},
    {names::kFma, "fp32_rate", 0.85, 1.01},
    {names::kWgmma, "fp16_rate", 0.85, 1.01},
    {names::kWgmma, "fp8_rate", 0.85, 1.01},
    {names::kOccupancy, "one_wave_and_a_block", 0.4, 0.55},
};

void expect_sound(const ProbeResult& result) {
  EXPECT_FALSE(result.method.empty());
  EXPECT_FALSE(result.figures.empty());
  for (const Figure& figure : result.figures) {
    const auto [value, low, high] = figure.sample;
    EXPECT_TRUE(0 < low && low <= value && value <= high && std::isfinite(high)) << figure.name;
    EXPECT_LE(value, 1.01 * figure.peak.value_or(value)) << figure.name;
    EXPECT_EQ(std::ranges::count(result.figures, figure.name, &Figure::name), 1) << figure.name;
  }
}

// NaN, which is within no bounds, if the figure is missing.
Figure figure_named(const ProbeResult& result, std::string_view name) {
  const auto figure = std::ranges::find(result.figures, name, &Figure::name);
  return figure == result.figures.end() ? Figure{.sample = {NAN}} : *figure;
}

TEST_P(Probing, GivesPlausibleFigures) {
  if constexpr (kWithCuda) {
    const Conditions conditions = measure_conditions(device());
    EXPECT_GT(conditions.measured_sm_mhz, 0.3 * conditions.most_sm_mhz);
    EXPECT_LT(conditions.measured_sm_mhz, 1.3 * conditions.most_sm_mhz);
  }
  for (const Probe& probe : all_probes()) {
    SCOPED_TRACE(probe.name);
    const ProbeResult result = run_probe(probe, device());
    EXPECT_EQ(result.lacking.empty(), probe.capability == 80 || device().gpu().capability == 90);
    if (!result.lacking.empty()) continue;

    expect_sound(result);
    const auto expect_within = [](const Bounds& bounds, double value) {
      EXPECT_TRUE(bounds.low <= value && value <= bounds.high) << bounds.figure << ": " << value;
    };
    for (const Bounds& bounds : kBounds) {
      if (bounds.probe != probe.name) continue;
      expect_within(bounds, figure_named(result, bounds.figure).sample.value);
    }
    for (const Bounds& bounds : kShares) {
      if (bounds.probe != probe.name) continue;
      const Figure figure = figure_named(result, bounds.figure);
      expect_within(bounds, figure.sample.value / figure.peak.value_or(NAN));
    }
    for (const names::Witness& witness : names::kWitnesses) {
      if (witness.probe != probe.name) continue;
      EXPECT_GT(figure_named(result, witness.figure).sample.value, 0) << witness.figure;
    }
  }
}

}  // namespace
}  // namespace hastu::lab
