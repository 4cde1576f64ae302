// The search's work on one probe at a time: its threshold, its best items, and the scores of listed
// items.
#include "gpu/launch.cuh"
#include "gpu/warp.cuh"
#include "ops/topk/fine_score.cuh"

namespace hastu::ops::gpu {
namespace {

constexpr int kListThreads = 256;  // of the kernels that go through lists of items

constexpr int kDigitBits = 10;
constexpr int kThreads = 1 << kDigitBits;  // a thread judges each digit
constexpr int kThresholdDigits = 2;        // which leave a threshold 11 bits of mantissa
constexpr int kAllDigits = ceil_div(64, kDigitBits);

__global__ void __launch_bounds__(kListThreads) hash_kernel(const Restrictions* all) {
  await_previous_kernel();
  const Restrictions restrictions = all[blockIdx.x];
  for (uint32_t slot = threadIdx.x; slot < restrictions.table_size; slot += kListThreads) {
    restrictions.table[slot] = Restrictions::kFree;
  }
  __syncthreads();
  for (int index = threadIdx.x; index < restrictions.excluded_count; index += kListThreads) {
    const int32_t item = restrictions.excluded[index];
    for (uint32_t slot = restrictions.first_slot(item);; slot = restrictions.next_slot(slot)) {
      const int32_t held = atomicCAS(&restrictions.table[slot], Restrictions::kFree, item);
      if (held == Restrictions::kFree || held == item) break;
    }
  }
}

// The sum of the values of this thread and those before it.
__device__ __forceinline__ int running_sum(int value) {
  __shared__ int of_warps[kThreads / kWarpSize];
#pragma unroll
  for (int step = 1; step < kWarpSize; step *= 2) {
    const int earlier = __shfl_up_sync(~0U, value, step);
    if (lane_index() >= step) value += earlier;
  }
  if (lane_index() == kWarpSize - 1) of_warps[threadIdx.x / kWarpSize] = value;
  __syncthreads();
  return value + __reduce_add_sync(
                     ~0U, lane_index() < threadIdx.x / kWarpSize ? of_warps[lane_index()] : 0);
}

// A radix selection by the whole block: a cut that `wanted` of the orders reach, and no more if
// they are distinct and all their digits are read. Each pass finds its next digit, from a histogram
// of the orders that match it so far. for_each(visit) visits this thread's share of the orders.
template <class ForEach>
__device__ __forceinline__ uint64_t find_cut(int wanted, int digits, const ForEach& for_each) {
  __shared__ int histogram[kThreads];
  __shared__ int chosen_digit, chosen_above, chosen_size;
  const int digit = kThreads - 1 - threadIdx.x;
  uint64_t cut = 0, known = 0;
  for (int pass = 1; pass <= digits; ++pass) {
    const int shift = max(64 - pass * kDigitBits, 0);
    histogram[digit] = 0;
    __syncthreads();
    for_each([&](uint64_t order) {
      if ((order & known) == cut) atomicAdd(&histogram[(order >> shift) % kThreads], 1);
    });
    __syncthreads();
    const int size = histogram[digit];
    const int above = running_sum(size) - size;
    if (above < wanted && wanted <= above + size) {
      chosen_digit = digit, chosen_above = above, chosen_size = size;
    }
    __syncthreads();
    cut |= static_cast<uint64_t>(chosen_digit) << shift;
    known = ~uint64_t{0} << shift;
    wanted -= chosen_above;
    if (digits == kAllDigits && wanted == chosen_size) break;
  }
  return cut;
}

__global__ void __launch_bounds__(kThreads) threshold_kernel(const Scan scan, const Sample sample) {
  await_previous_kernel();
  Probe& probe = scan.probes[blockIdx.x];
  const int rank = probe.sample_rank;
  if (rank > sample.slots) return;
  float* const scores = sample.scores + int64_t{blockIdx.x} * sample.slots;
  const Restrictions restrictions = scan.restrictions[probe.user];
  for (int index = threadIdx.x; index < restrictions.excluded_count; index += kThreads) {
    const int32_t item = restrictions.excluded[index];
    if (sample.item_at(sample.slot_for(item)) == item)
      scores[sample.slot_for(item)] = kRemovedScore;
  }
  if (restrictions.allowed != scan.allowed) {
#pragma unroll 8
    for (int slot = threadIdx.x; slot < sample.slots; slot += kThreads) {
      const uint32_t item = sample.item_at(slot);
      if (item < scan.items.rows && !has_item(restrictions.allowed, item))
        scores[slot] = kRemovedScore;
    }
  }
  __syncthreads();

  const auto for_each = [&](const auto& visit) {
#pragma unroll 8
    for (int first = 4 * threadIdx.x; first < sample.slots; first += 4 * kThreads) {
      const float4 four = *reinterpret_cast<const float4*>(scores + first);
      visit(four.x), visit(four.y), visit(four.z), visit(four.w);
    }
  };
  uint64_t cut = 0;
  if (rank <= kThreads / 8 && sample.slots >= 4 * kThreads) {
    // So few are wanted that a thread seldom has two of them, and its best can stand for its share.
    float best = kRemovedScore;
    for_each([&](float score) { best = fmaxf(best, score); });
    cut = find_cut(rank, kThresholdDigits,
                   [&](const auto& visit) { visit(ScoredItem::worst_with(best).order); });
  } else {
    cut = find_cut(rank, kThresholdDigits, [&](const auto& visit) {
      for_each([&](float score) { visit(ScoredItem::worst_with(score).order); });
    });
  }
  if (threadIdx.x == 0 && cut > probe.threshold.order) probe.threshold.order = cut;
}

// A bitonic sort, of a power of two of orders, with the largest first.
__device__ __forceinline__ void sort_falling(uint64_t* orders, int count) {
  for (int run = 2; run <= count; run *= 2) {
    for (int gap = run / 2; gap > 0; gap /= 2) {
      for (int pair = threadIdx.x; pair < count / 2; pair += kThreads) {
        const int low = 2 * pair - (pair & (gap - 1));
        const uint64_t one = orders[low], other = orders[low + gap];
        if ((one < other) == ((low & run) == 0)) orders[low] = other, orders[low + gap] = one;
      }
      __syncthreads();
    }
  }
}

__global__ void __launch_bounds__(kThreads)
    select_kernel(const Scan scan, const Lists lists, ScoredItem* best, int stride,
                  Probe* finished) {
  __shared__ uint64_t chosen[kMostSorted];
  __shared__ int written;
  await_previous_kernel();
  const Probe probe = scan.probes[blockIdx.x];
  const int listed = min(probe.reaching, lists.room);
  const int count = min(probe.top, listed);
  const auto for_each = [&](const auto& visit) {
    const ScoredItem* const list = lists.entries + int64_t{blockIdx.x} * lists.room;
#pragma unroll 4
    for (int index = threadIdx.x; index < listed; index += kThreads) visit(list[index].order);
  };
  if (threadIdx.x == 0) written = 0, finished[blockIdx.x] = probe;
  const uint64_t cut = count < listed ? find_cut(count, kAllDigits, for_each) : 0;
  __syncthreads();

  best += int64_t{blockIdx.x} * stride;
  const bool sorts = count <= kMostSorted;
  for_each([&](uint64_t order) {
    if (order >= cut) (sorts ? chosen : &best->order)[atomicAdd(&written, 1)] = order;
  });
  if (!sorts) return;
  const int padded = count > 1 ? 2 << (31 - __clz(count - 1)) : count;
  for (int index = count + threadIdx.x; index < padded; index += kThreads) chosen[index] = 0;
  __syncthreads();
  sort_falling(chosen, padded);
  for (int index = threadIdx.x; index < count; index += kThreads) best[index].order = chosen[index];
}

__global__ void __launch_bounds__(kListThreads, 1) uncount_kernel(const Scan scan) {
  await_previous_kernel();
  Probe& probe = scan.probes[blockIdx.x];
  const Restrictions restrictions = scan.restrictions[probe.user];
  int counted = 0;
  for (uint32_t slot = threadIdx.x; slot < restrictions.table_size; slot += kListThreads) {
    const int32_t item = restrictions.table[slot];
    if (item == Restrictions::kFree || !has_item(scan.allowed, item)) continue;
    counted += fine_score(scan, probe.user, item) < probe.threshold.score() ? 0 : 1;
  }
  counted = __reduce_add_sync(~0U, counted);
  if (lane_index() != 0) return;
  atomicSub(&probe.reaching, counted);
  atomicSub(&probe.above, counted);
}

__global__ void __launch_bounds__(kListThreads, 1)
    pairs_kernel(const Scan scan, const Pair* pairs, int64_t count, float* scores) {
  await_previous_kernel();
  const int64_t index = int64_t{blockIdx.x} * kListThreads + threadIdx.x;
  if (index >= count) return;
  const Pair pair = pairs[index];
  scores[index] = pair.item >= 0 ? fine_score(scan, pair.user, pair.item) : kUnknownItemScore;
}

}  // namespace

void hash_exclusions(const Device& device, const Restrictions* restrictions, int users) {
  launch(device, "the hashing of exclusions", hash_kernel, {dim3(users), dim3(kListThreads)},
         restrictions);
}

void set_thresholds(const Device& device, const Scan& scan, const Sample& sample) {
  launch(device, "the setting of thresholds", threshold_kernel,
         {dim3(scan.probe_count), dim3(kThreads)}, scan, sample);
}

void select_best(const Device& device, const Scan& scan, const Lists& lists, ScoredItem* best,
                 int stride, Probe* finished) {
  launch(device, "the selection of the best items", select_kernel,
         {dim3(scan.probe_count), dim3(kThreads)}, scan, lists, best, stride, finished);
}

void uncount_excluded(const Device& device, const Scan& scan) {
  launch(device, "the scoring of exclusions", uncount_kernel,
         {dim3(scan.probe_count), dim3(kListThreads)}, scan);
}

void score_pairs(const Device& device, const Scan& scan, const Pair* pairs, int64_t count,
                 float* scores) {
  launch(device, "the scoring of candidates", pairs_kernel,
         {dim3(ceil_div(count, kListThreads)), dim3(kListThreads)}, scan, pairs, count, scores);
}

}  // namespace hastu::ops::gpu
