#include <algorithm>
#include <cmath>
#include <random>
#include <sstream>

#include "lab/infer/levels.h"
#include "lab/input.h"
#include "lab/lab_fixture.h"

namespace hastu::lab {
namespace {

using Numbers = std::vector<double>;

// The share of loads that miss a cache, for a working set of `ratio` times its size.
using MissRate = double (*)(double ratio);
double sharp(double ratio) {
  return ratio > 1 ? 1 : 0;
}
double set_by_set(double ratio) {
  return std::clamp(2 * (ratio - 1), 0.0, 1.0);
}
double at_random(double ratio) {
  return std::max(0.0, 1 - 1 / ratio);
}

struct Synthetic {
  Numbers sizes{96e3, 5e6};
  Numbers latencies{30, 210, 560};
  MissRate miss_rate = set_by_set;
  double step = 1.05;
  double largest = 4e8;
  double noise = 0;
  double spikes = 0;

  std::vector<Reading> samples(unsigned seed = 1) const {
    std::mt19937 random(seed);
    const auto uniform = [&] { return random() / 0x1p32; };
    std::vector<Reading> curve;
    for (int index = 0; 1024 * std::pow(step, index) <= largest; ++index) {
      const double bytes = 1024 * std::pow(step, index);
      double latency = latencies[0];
      for (size_t level = 0; level < sizes.size(); ++level) {
        latency += (latencies[level + 1] - latencies[level]) * miss_rate(bytes / sizes[level]);
      }
      const double deviate = 2 * (uniform() + uniform() + uniform() - 1.5);
      curve.push_back({bytes, latency * std::exp(noise * deviate) * (uniform() < spikes ? 3 : 1)});
    }
    return curve;
  }
};

void expect_sizes(const std::vector<Level>& levels, const Numbers& sizes, double tolerance = 0.25) {
  ASSERT_EQ(levels.size(), sizes.size() + 1) << to_text(levels);
  for (size_t level = 0; level < sizes.size(); ++level) {
    EXPECT_NEAR(levels[level].bytes.value_or(0) / sizes[level], 1, tolerance) << to_text(levels);
  }
  EXPECT_FALSE(levels.back().bytes);
}

std::vector<Reading> readings_in(const std::string& csv) {
  std::istringstream stream(csv);
  return read_curve(stream, "curve.csv");
}

TEST(Infer, FindsTheEdgesOfRealCurves) {
  // The A100 and the H800 show the far half of L2 as a level of its own.
  const std::pair<std::string, Numbers> cases[] = {{"a100_80gb", {155 << 10, 19 << 20, 38 << 20}},
                                                   {"h800_pcie", {221 << 10, 25 << 20, 50 << 20}},
                                                   {"a40", {106 << 10, 5.7 * (1 << 20)}}};
  for (const auto& [name, sizes] : cases) {
    const auto path = test::test_data("data/lab/" + name + ".csv");
    if (!path) GTEST_SKIP() << "HASTU_TEST_DATA is not set";
    std::ifstream stream = open_input(*path);
    const std::vector<Level> levels = find_levels(read_curve(stream, name));
    expect_sizes(levels, sizes, 0.05);
    EXPECT_NEAR(levels[0].latency, 32.5, 1);
  }
}

TEST(Infer, WithstandsNoiseAndSpikesUnderAnyEvictionPolicy) {
  for (const MissRate miss_rate : {sharp, set_by_set, at_random}) {
    for (unsigned seed = 0; seed < 20; ++seed) {
      SCOPED_TRACE(seed);
      const Synthetic curve{.miss_rate = miss_rate, .noise = 0.002 * seed, .spikes = 0.02};
      const std::vector<Level> levels = find_levels(curve.samples(seed));
      expect_sizes(levels, curve.sizes);
      EXPECT_NEAR(levels[0].latency, 30, 1.5);
      EXPECT_NEAR(levels.back().latency, 560, 56);
    }
  }
}

TEST(Infer, IgnoresOrderRepeatsAndUnits) {
  std::vector<Reading> samples = Synthetic{.noise = 0.03}.samples(1);
  for (const Reading& repeat : Synthetic{.noise = 0.03}.samples(2)) samples.push_back(repeat);
  std::shuffle(samples.begin(), samples.end(), std::mt19937(3));
  for (Reading& sample : samples) sample = {sample.bytes / 1e6, sample.latency * 1e-9};
  const std::vector<Level> levels = find_levels(samples);
  expect_sizes(levels, {0.096, 5});
  EXPECT_NEAR(levels[1].latency, 210e-9, 5e-9);
}

TEST(Infer, BracketsTheEdgesOfASparseCurve) {
  const Synthetic cpu{{32768, 1 << 20, 1 << 25}, {1.2, 4, 14, 90}, sharp, 4, 1e9};
  const std::vector<Level> levels = find_levels(cpu.samples());
  ASSERT_EQ(levels.size(), 4U);
  for (size_t level = 0; level < 3; ++level) {
    EXPECT_LE(levels[level].bytes, cpu.sizes[level]);
    EXPECT_GT(levels[level].next_bytes, cpu.sizes[level]);
    EXPECT_DOUBLE_EQ(levels[level].latency, cpu.latencies[level]);
  }
}

TEST(Infer, FindsNoEdgeInAFlatCurveOrInASmallStep) {
  expect_sizes(find_levels(Synthetic{.sizes = {}, .noise = 0.15}.samples()), {});
  expect_sizes(find_levels(Synthetic{{96e3, 2e6, 4e7}, {30, 200, 228, 600}}.samples()),
               {96e3, 4e7});

  std::vector<Reading> spiked = Synthetic{}.samples();
  spiked.front().latency *= 20;
  spiked.back().latency *= 3;
  expect_sizes(find_levels(spiked), {96e3, 5e6});
}

TEST(Infer, SaysWhenTheCurveStopsOnARise) {
  const std::vector<Level> levels = find_levels(Synthetic{.largest = 6.8e6}.samples());
  expect_sizes(levels, {96e3, 5e6});
  EXPECT_FALSE(levels.back().settled);
  EXPECT_TRUE(has(to_text(levels), "or more"));
}

TEST(Infer, RefusesACurveThatShowsNothing) {
  EXPECT_TRUE(has(message_of([] { find_levels({{1, 1}, {2, 1}, {2, 1}, {4, 1}}); }), "this has 3"));
  EXPECT_TRUE(has(message_of([] {
                    find_levels({{1, 1}, {2, 2}, {4, 4}, {8, 8}});
                  }),
                  "nowhere flat"));
}

TEST(Curve, ReadsCommonLayouts) {
  for (const char* csv :
       {"bytes,latency\n2048,33.5\n", "2048,33.5", "# note\nbytes,latency\n2.048e3, 33.5\n\n",
        "\xef\xbb\xbfLatency_ns,run,Bytes\r\n33.5,a,2048\r\n"}) {
    const std::vector<Reading> samples = readings_in(csv);
    ASSERT_EQ(samples.size(), 1U) << csv;
    EXPECT_EQ(samples[0].bytes, 2048);
    EXPECT_EQ(samples[0].latency, 33.5);
  }
}

TEST(Curve, NamesTheLineOfAFault) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "curve.csv is empty"},
      {"size,latency\n1,2\n", "curve.csv:1: no column is named \"bytes\""},
      {"bytes;latency\n1;2\n", "curve.csv:1: \"bytes;latency\" is one column; separate"},
      {"bytes,latency_min,latency_max\n", "more than one column"},
      {"bytes,latency\n1,2\n2,nan\n", "curve.csv:3: latency must be a positive number"},
      {"bytes,latency\n0,2\n", "curve.csv:2: bytes must be a positive number"},
      {"bytes,latency\n1\n", "curve.csv:2: the row has no latency"},
      {"bytes,latency\n1,024,33\n", "curve.csv:2: the row has 3 fields"},
  };
  for (const auto& each : cases)
    EXPECT_TRUE(has(message_of([&] { readings_in(each.first); }), each.second));
}

}  // namespace
}  // namespace hastu::lab
