// What needs no GPU: choosing probes, and turning readings into figures.
#include "lab/probes/probes.h"
#include "core/build_switches.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "lab/lab_fixture.h"
#include "lab/probes/level_figures.h"
#include "lab/probes/names.h"
#include "lab/probes/peaks.h"
#include "lab/probes/shuffle.h"
#include "lab/probes/timings.h"

namespace hastu::lab::probes {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::Pair;

TEST(Probes, AreChosenByNameEachOnce) {
  EXPECT_EQ(probes_named({}).size(), all_probes().size());
  EXPECT_THAT(probes_named({"tma", "fma", "tma"}),
              ElementsAre(Field(&Probe::name, "tma"), Field(&Probe::name, "fma")));
  EXPECT_TRUE(has(message_of([] {
                    probes_named({"fma", "l3"});
                  }),
                  "no probe \"l3\"; the probes are latency, bandwidth, "));
  for (const names::Witness& witness : names::kWitnesses) {
    EXPECT_NO_THROW(probes_named({witness.probe}));
  }
}

TEST(Probes, SayWhatTheGpuOrTheBuildLacks) {
  const Probe wgmma = probes_named({"wgmma"})[0];
  const std::string unbuilt = "this build has no code for it";
  EXPECT_EQ(lack_of(wgmma, {.capability = 86}),
            "it needs compute capability 9.0, and this GPU has 8.6");
  EXPECT_EQ(lack_of(wgmma, {.capability = 100}),
            "it needs compute capability 9.0, and this GPU has 10.0");
  EXPECT_EQ(lack_of(wgmma, {.capability = 90}), kWithSm90 ? "" : unbuilt);
  EXPECT_EQ(lack_of(probes_named({"mma"})[0], {.capability = 80}), kWithCuda ? "" : unbuilt);
}

TEST(Probes, HaveTheDatasheetsPeaksAtTheirClocks) {
  const GpuInfo a100{.capability = 80, .multiprocessors = 108};
  const GpuInfo h100{.capability = 90, .multiprocessors = 132};
  EXPECT_NEAR(fp32_peak(a100) * 1410e-6, 19.5, 0.1);
  EXPECT_NEAR(fp32_peak(h100) * 1980e-6, 67, 0.1);
  EXPECT_NEAR(tensor_peak(a100, 2).value_or(0) * 1410e-6, 312, 1);
  EXPECT_NEAR(tensor_peak(h100, 2).value_or(0) * 1830e-6, 989, 1);
  EXPECT_NEAR(tensor_peak(h100, 1).value_or(0) * 1830e-6, 1979, 1);
  EXPECT_FALSE(tensor_peak({.capability = 89}, 2));
}

TEST(Timings, CountEachSmsOwnCyclesAndTheWholeGpusTime) {
  // At 2 GHz, two blocks run one after the other on SM 0, and one on SM 7, whose counter is ahead.
  Timings timings;
  for (const uint64_t scale : {1, 2, 4}) {
    const std::vector<Span> blocks{{0, 2000 * scale, 0, 1000 * scale, 0},
                                   {2000 * scale, 4000 * scale, 1000 * scale, 2000 * scale, 0},
                                   {90000, 90000 + 2000 * scale, 0, 1000 * scale, 7}};
    timings.add(blocks);
  }
  EXPECT_DOUBLE_EQ(timings.mhz(), 2000);
  const Sample each = timings.cycles_each(100);
  EXPECT_THAT((std::vector{each.low, each.value, each.high}), ElementsAre(30, 60, 120));
  EXPECT_DOUBLE_EQ(timings.per_cycle(24000).value, 2);
  EXPECT_DOUBLE_EQ(timings.gigabytes("read", 8000).sample.value, 2);

  const Figure rate = timings.teraflops("rate", 4e6, 1000);
  EXPECT_DOUBLE_EQ(rate.sample.value, 1);
  EXPECT_DOUBLE_EQ(rate.peak.value_or(0), 2);
}

TEST(Shuffle, VisitsEveryItemOnceAndSeldomItsNeighbourNext) {
  for (const uint32_t count : {1, 2, 3, 128, 139, 4097, 65536, 100003}) {
    std::vector<uint32_t> places(count);
    std::iota(places.begin(), places.end(), 0);
    std::vector<uint32_t> items = places;
    for (uint32_t& item : items) item = shuffled(item, count);

    uint32_t neighbours = 0;
    for (uint32_t place = 1; place < count; ++place) {
      neighbours += items[place] == items[place - 1] + 1;
    }
    EXPECT_LT(neighbours, 16U) << count;
    std::ranges::sort(items);
    EXPECT_EQ(items, places) << count;
  }
}

// The figures of a synthetic curve, whose steps are each a size and the latency up to it.
std::vector<std::pair<std::string, double>> figures_of(
    const std::vector<std::pair<double, double>>& steps, double l2_bytes) {
  Curve curve;
  for (int eighths = 14 * 8; eighths <= 30 * 8; ++eighths) {
    const double bytes = std::exp2(eighths / 8.0);
    const double latency =
        std::ranges::find_if(steps, [&](const auto& step) { return bytes <= step.first; })->second;
    curve.points.push_back({bytes, {latency, latency - 1, latency + 1}});
  }
  std::vector<std::pair<std::string, double>> figures;
  for (const Figure& figure : level_figures(curve, l2_bytes, 1000)) {
    EXPECT_GT(figure.sample.high, figure.sample.value) << figure.name;
    figures.emplace_back(figure.name, figure.sample.value);
  }
  return figures;
}

TEST(LevelFigures, NameBothHalvesOfASplitL2) {
  EXPECT_THAT(figures_of({{0x1p17, 32}, {0x1p24, 260}, {0x1p25, 480}, {0x1p30, 680}}, 0x1p25),
              ElementsAre(Pair("l1_latency", 32), Pair("l1_size", DoubleNear(0x1p17, 1)),
                          Pair("l2_latency", 260), Pair("l2_size", DoubleNear(0x1p24, 1)),
                          Pair("far_l2_latency", 480), Pair("far_l2_size", DoubleNear(0x1p25, 1)),
                          Pair("hbm_latency", 680)));
}

TEST(LevelFigures, TakeNoStepBeyondL2ForACache) {
  EXPECT_THAT(figures_of({{0x1p16, 33}, {0x1p22, 250}, {0x1p27, 550}, {0x1p30, 800}}, 0x1p22),
              ElementsAre(Pair("l1_latency", 33), Pair("l1_size", DoubleNear(0x1p16, 1)),
                          Pair("l2_latency", 250), Pair("l2_size", DoubleNear(0x1p22, 1)),
                          Pair("hbm_latency", 550)));
}

}  // namespace
}  // namespace hastu::lab::probes
