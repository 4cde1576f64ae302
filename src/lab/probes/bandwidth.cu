// How fast each level of memory can be read, against the working set's size.
#include <algorithm>
#include <bit>

#include "core/build_switches.h"
#include "lab/probes/each_probe.h"
#include "lab/probes/global_read.cuh"
#include "lab/probes/peaks.h"

namespace hastu::lab::probes {
namespace {

constexpr int kInFlight = 8;
constexpr size_t kGibibyte = size_t{1} << 30;

struct SharedVector : VectorLoad<SharedVector> {
  static constexpr char kInstruction[] = "ld.shared.v4.u32";
};

Grid one_block_an_sm(const Harness& harness) {
  return {.blocks = harness.sms(), .threads = kMostThreads, .most_l1 = true};
}

void measure_shared(const Harness& harness, ProbeResult& result) {
  Curve curve{"shared", "bytes an SM", names::kBytesPerCycle};
  for (uint32_t bytes = 16384; bytes <= harness.gpu().shared_bytes_per_block; bytes += 32768) {
    const Sweep sweep{.bytes = bytes, .lane_bytes = 16, .rounds = 512};
    const Grid grid{.blocks = harness.sms(), .threads = kMostThreads, .shared_bytes = bytes};
    const Figure figure = harness.time(read_shared<SharedVector>, grid, sweep)
                              .bytes_per_cycle(names::kSharedBandwidth,
                                               512 * sweep.warp_loads(grid), kSharedBytesPerCycle);
    if (curve.points.empty()) result.figures.push_back(figure);
    curve.points.push_back({static_cast<double>(bytes), figure.sample});
  }
  result.curves.push_back(curve);
}

void measure_l1(const Harness& harness, const RandomData& data, ProbeResult& result) {
  constexpr int kRounds = 512;
  const Grid grid = one_block_an_sm(harness);
  Curve curve{"l1", "bytes an SM", names::kBytesPerCycle};
  for (const uint32_t pieces : {1, 2, 4, 6, 8, 10, 12, 14, 16, 20, 24, 32}) {
    const Figure figure =
        harness
            .time(read_global<ThroughL1, kInFlight>, grid, data.as<uint4>(),
                  Walk::contiguous(grid, pieces), kRounds)
            .bytes_per_cycle(names::kL1Bandwidth, piece_bytes(grid) * kInFlight * kRounds,
                             kSharedBytesPerCycle);
    if (pieces == 4) result.figures.push_back(figure);
    curve.points.push_back({16.0 * grid.threads * pieces, figure.sample});
  }
  result.curves.push_back(curve);
}

// The figure is taken at a third of L2, which fits even if both halves keep a copy.
void measure_l2(const Harness& harness, const RandomData& data, ProbeResult& result) {
  constexpr int kRounds = 128;
  const Grid grid = one_block_an_sm(harness);
  const auto read = [&](size_t pieces) {
    return harness
        .time(read_global<PastL1, kInFlight>, grid, data.as<uint4>(),
              Walk::contiguous(grid, pieces), kRounds)
        .gigabytes(names::kL2Bandwidth, piece_bytes(grid) * kInFlight * kRounds);
  };
  result.figures.push_back(
      read(std::max<size_t>(harness.gpu().l2_bytes / 3 / piece_bytes(grid), 1)));
  Curve curve{"past_l1", names::kBytes, names::kGbs};
  for (size_t pieces = 1; pieces * piece_bytes(grid) <= kGibibyte; pieces += 1 + pieces / 4) {
    curve.points.push_back({static_cast<double>(pieces * piece_bytes(grid)), read(pieces).sample});
  }
  result.curves.push_back(curve);
}

// Which way of reading suits HBM best differs between GPUs.
void measure_hbm(const Harness& harness, const RandomData& data, size_t bytes,
                 ProbeResult& result) {
  const auto read = [&](const char* name, const Grid& grid, auto walk) {
    const size_t rounds = bytes / piece_bytes(grid) / kInFlight;
    const size_t pieces = rounds * kInFlight;
    return harness
        .time(read_global<Streaming, kInFlight>, grid, data.as<uint4>(), walk(grid, pieces), rounds)
        .gigabytes(name, pieces * piece_bytes(grid), harness.memory_peak_gbs());
  };
  const Grid short_blocks{.blocks = static_cast<int>(bytes >> 16), .threads = 256, .most_l1 = true};
  std::vector<Figure> ways{
      read("hbm_by_resident_blocks", one_block_an_sm(harness), Walk::interleaved),
      read("hbm_by_short_blocks", short_blocks, Walk::contiguous)};
  if constexpr (kWithSm90) {
    if (harness.gpu().capability == 90) ways.push_back(read_by_bulk_copies(harness, data, bytes));
  }
  Figure best = std::ranges::max(ways, {}, [](const Figure& way) { return way.sample.value; });
  best.name = names::kHbmBandwidth;
  result.figures.push_back(best);
  result.figures.insert(result.figures.end(), ways.begin(), ways.end());
}

}  // namespace

ProbeResult probe_bandwidth(const Harness& harness) {
  const size_t bytes =
      std::clamp(std::bit_floor(harness.device().free_bytes() / 2), kGibibyte, 4 * kGibibyte);
  const RandomData data(harness, bytes);
  ProbeResult result{.method =
                         "Every SM reads its own part of the working set, with eight 16-byte loads "
                         "in flight in each thread. HBM's figure is the best of the ways listed "
                         "after it to read " +
                         std::to_string(bytes / kGibibyte) + " GiB once."};
  measure_shared(harness, result);
  measure_l1(harness, data, result);
  measure_l2(harness, data, result);
  measure_hbm(harness, data, bytes, result);
  return result;
}

}  // namespace hastu::lab::probes
