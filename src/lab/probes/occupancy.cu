// How many warps it takes to hide a latency, and what a part-filled wave of blocks costs.
#include "lab/probes/each_probe.h"
#include "lab/probes/global_read.cuh"
#include "lab/probes/names.h"

namespace hastu::lab::probes {
namespace {

// `measure` takes a grid and a figure's name.
template <class Measure>
void measure_by_warps(const Harness& harness, const std::string& name, Measure measure,
                      ProbeResult& result) {
  Curve curve{.name = name, .x_unit = "warps an SM"};
  for (const int warps : {1, 2, 4, 8, 12, 16, 24, 32, 48, 64}) {
    if (warps > harness.most_warps()) break;
    const int blocks = ceil_div(warps, kMostThreads / 32);  // per SM
    const Grid grid{.blocks = blocks * harness.sms(), .threads = 32 * warps / blocks};
    const Figure figure = measure(grid, name + "_with_" + std::to_string(warps) + "_warps");
    curve.y_unit = figure.unit;
    curve.points.push_back({static_cast<double>(warps), figure.sample});
    if (warps == 4 || warps == 32) result.figures.push_back(figure);
  }
  result.curves.push_back(curve);
}

void measure_by_blocks(const Harness& harness, ProbeResult& result) {
  const int sms = harness.sms();
  Curve curve{"waves", "blocks", names::kTflops};
  for (int wave = 0; wave < 4; ++wave) {
    for (const int more : {1, sms / 2, sms}) {
      const Grid grid{.blocks = wave * sms + more,
                      .threads = kMostThreads,
                      .shared_bytes = harness.lone_block_bytes()};
      const bool is_full = more == sms;
      const Figure figure = fma_rate(harness, FmaChains::kEight, grid,
                                     is_full ? "one_wave" : "one_wave_and_a_block", 128);
      curve.points.push_back({static_cast<double>(grid.blocks), figure.sample});
      if (grid.blocks == sms || grid.blocks == sms + 1) result.figures.push_back(figure);
    }
  }
  result.curves.push_back(curve);
}

}  // namespace

ProbeResult probe_occupancy(const Harness& harness) {
  ProbeResult result{.method =
                         "FP32 FMAs in one chain a thread, and reads of HBM with one 16-byte load "
                         "in flight a thread, against the warps on each SM. Then FMAs against the "
                         "number of blocks, each of which fills an SM."};
  const auto multiply = [&](const Grid& grid, const std::string& name) {
    return fma_rate(harness, FmaChains::kOne, grid, name, 256);
  };
  measure_by_warps(harness, "fma", multiply, result);

  constexpr size_t kBytes = size_t{1} << 30;
  const RandomData data(harness, kBytes);
  const auto read = [&](const Grid& grid, const std::string& name) {
    const size_t pieces = kBytes / piece_bytes(grid);
    return harness
        .time(read_global<PastL1, 1>, grid, data.as<uint4>(), Walk::interleaved(grid, pieces),
              pieces)
        .gigabytes(name, pieces * piece_bytes(grid), harness.memory_peak_gbs());
  };
  measure_by_warps(harness, "hbm", read, result);

  measure_by_blocks(harness, result);
  return result;
}

}  // namespace hastu::lab::probes
