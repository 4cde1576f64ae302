// The time of a load whose address comes from the load before it, against the working set's size.
#include <algorithm>
#include <cmath>

#include "lab/probes/each_probe.h"
#include "lab/probes/level_figures.h"
#include "lab/probes/names.h"
#include "lab/probes/shuffle.h"
#include "lab/probes/stopwatch.cuh"

namespace hastu::lab::probes {
namespace {

constexpr int kLaps = 4;  // the first only fills the caches

struct alignas(128) Line {
  const Line* next;
};

__global__ void prepare_chain(Line* lines, uint32_t count) {
  const uint32_t place = blockIdx.x * blockDim.x + threadIdx.x;
  if (place >= count) return;
  lines[shuffled(place, count)].next = lines + shuffled((place + 1) % count, count);
}

// One thread would take seconds to go round a large chain. So the first thread of each warp takes
// an equal part of each lap. They are too few to queue, and on one SM, so they see the same caches.
// L1 does not outlast a kernel, so the repeats are in here.
__global__ void __launch_bounds__(kMostThreads)
    chase_global(Span* laps, const Line* lines, uint32_t count, int rounds) {
  const Line* line = lines + shuffled(uint64_t{count} * threadIdx.x / blockDim.x, count);
#pragma unroll 1
  for (int lap = 0; lap < kLaps; ++lap) {
    const Stopwatch watch;
    if (threadIdx.x % 32 == 0) {
      chase(rounds, [&] { asm volatile("ld.global.ca.u64 %0, [%0];" : "+l"(line)); });
    }
    watch.stop(laps[lap], static_cast<uint32_t>(reinterpret_cast<uintptr_t>(line)));
  }
}

// A word holds the next one's address or, as in `i = words[i]`, its index.
template <bool kIndexed>
__global__ void chase_shared(Span* spans, uint32_t count, int rounds) {
  const auto link_to = [](uint32_t word) { return kIndexed ? word : shared_base() + 4 * word; };
#pragma unroll 1
  for (uint32_t word = threadIdx.x; word < count; word += blockDim.x) {
    shared_words[word] = link_to((word + 33) % count);
  }
  uint32_t link = link_to(threadIdx.x);
  const Stopwatch watch;
  if (threadIdx.x == 0) {
    chase(rounds, [&] {
      const uint32_t address = kIndexed ? shared_base() + 4 * link : link;
      asm volatile("ld.shared.u32 %0, [%1];" : "=r"(link) : "r"(address) : "memory");
    });
  }
  watch.stop(spans[blockIdx.x], link);
}

// Sizes are 9% apart where an edge may be, and sparser where each costs the most.
Curve global_curve(const Harness& harness, double& sm_mhz) {
  const size_t l2_bytes = harness.gpu().l2_bytes;
  const size_t most_bytes = 8 * l2_bytes;
  const RandomData memory(harness, most_bytes);
  Curve curve{"global", names::kBytes, names::kCycles};
  for (int eighths = 14 * 8; std::exp2(eighths / 8.0) <= most_bytes;) {
    const auto count = static_cast<uint32_t>(std::exp2(eighths / 8.0) / sizeof(Line));
    const int warps = std::clamp<int>(count / 4096, 1, 32);
    const int rounds = std::max<int>(ceil_div(count, warps * kChaseSteps), 64);
    harness.launch(prepare_chain,
                   {.blocks = ceil_div(static_cast<int>(count), 256), .threads = 256},
                   memory.as<Line>(), count);
    harness.launch(chase_global, {.threads = 32 * warps, .most_l1 = true}, harness.spans(),
                   memory.as<Line>(), count, rounds);

    const std::vector<Span> laps = harness.read_spans(kLaps);
    Timings timings;
    for (int lap = 1; lap < kLaps; ++lap) timings.add({&laps[lap], 1});
    const size_t bytes = count * sizeof(Line);
    curve.points.push_back({static_cast<double>(bytes), timings.cycles_each(rounds * kChaseSteps)});
    sm_mhz = timings.mhz();
    eighths += bytes < 2 * l2_bytes ? 1 : 4;
  }
  return curve;
}

}  // namespace

ProbeResult probe_latency(const Harness& harness) {
  ProbeResult result{.method =
                         "Dependent loads. In global memory they visit each 128-byte line in a "
                         "random order, from one SM with the largest L1, and `infer` finds the "
                         "levels. The indexed figure includes turning an index into an address."};
  constexpr int kRounds = 256;
  const auto time_chase = [&](auto kernel, size_t bytes) {
    return harness.time(kernel, {.threads = 128, .shared_bytes = bytes}, bytes / 4, kRounds);
  };
  const size_t most_bytes = harness.gpu().shared_bytes_per_block;
  Curve shared{"shared", names::kBytes, names::kCycles};
  for (size_t size = 16384; size < 2 * most_bytes; size *= 2) {
    const size_t bytes = std::min(size, most_bytes);
    shared.points.push_back(
        {static_cast<double>(bytes),
         time_chase(chase_shared<false>, bytes).cycles_each(kRounds * kChaseSteps)});
  }
  const double size = shared.points.back().x;
  result.figures = {
      time_chase(chase_shared<false>, 16384).latency(names::kSharedLatency, kRounds * kChaseSteps),
      time_chase(chase_shared<true>, 16384)
          .latency("shared_indexed_latency", kRounds * kChaseSteps),
      {names::kSharedSize, names::kBytes, {size, size, size}}};

  double sm_mhz = 0;
  result.curves = {global_curve(harness, sm_mhz), shared};
  for (const Figure& figure : level_figures(result.curves[0], harness.gpu().l2_bytes, sm_mhz)) {
    result.figures.push_back(figure);
  }
  return result;
}

}  // namespace hastu::lab::probes
