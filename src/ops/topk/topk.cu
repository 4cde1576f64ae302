// A block owns a row of scores, or a target in one.
#include "gpu/each.cuh"
#include "ops/lane_math.cuh"
#include "ops/topk/topk.h"

namespace hastu::ops::gpu {
namespace {

constexpr int kThreads = 512;

struct Scores {
  float* data;
  int64_t stride;
  int64_t items;

  explicit Scores(const Tensor& scores)
      : data(scores.data<float>()), stride(scores.stride(0)), items(scores.size(1)) {}
  __device__ float* of_block() const { return data + blockIdx.x * stride; }
};

LaunchShape shape_for(const Tensor& scores) {
  return {.blocks = dim3(scores.size(0)), .threads = kThreads};
}

__global__ void __launch_bounds__(kThreads)
    remove_kernel(Scores scores, const int32_t* items, const ItemRun* runs) {
  await_previous_kernel();
  const ItemRun run = runs[blockIdx.x];
  for (int64_t index = threadIdx.x; index < run.count; index += kThreads) {
    scores.of_block()[items[run.first + index]] = kRemovedScore;
  }
}

__global__ void __launch_bounds__(kThreads)
    rank_kernel(Scores scores, const Cell* targets, int32_t* ranks) {
  await_previous_kernel();
  const Cell cell = targets[blockIdx.x];
  const float* values = scores.data + cell.row * scores.stride;
  const float target = values[cell.item];
  int32_t unbeaten = 0;
#pragma unroll 4
  for (int64_t item = threadIdx.x; item < scores.items; item += kThreads) {
    unbeaten += values[item] < target ? 0 : 1;
  }
  unbeaten = sum_block<kThreads>(unbeaten);
  if (threadIdx.x == 0) ranks[blockIdx.x] = target > kRemovedScore ? unbeaten : kMissed;
}

// A radix selection. Orders are distinct, so there is a threshold that exactly `count` of them
// reach. Each pass finds its next byte, from a histogram of the orders that match it so far.
__global__ void __launch_bounds__(kThreads)
    select_kernel(Scores scores, int count, ScoredItem* best) {
  constexpr int kDigitBits = 8;
  constexpr int kDigits = 1 << kDigitBits;
  static_assert(kThreads >= kDigits, "a thread judges each digit");
  __shared__ int histogram[kDigits];
  __shared__ int chosen_digit, chosen_above, chosen_size, written;

  await_previous_kernel();
  const float* values = scores.of_block();
  const int digit = threadIdx.x;
  if (threadIdx.x == 0) written = 0;

  uint64_t threshold = 0;
  int wanted = count;  // of the orders that match the threshold so far
  for (int shift = 64 - kDigitBits; shift >= 0; shift -= kDigitBits) {
    if (digit < kDigits) histogram[digit] = 0;
    __syncthreads();
    for (int64_t item = threadIdx.x; item < scores.items; item += kThreads) {
      const uint64_t order = ScoredItem::of(values[item], static_cast<int32_t>(item)).order;
      const uint64_t next_digit = (order ^ threshold) >> shift;  // larger if there is no match
      if (next_digit < kDigits) atomicAdd(&histogram[next_digit], 1);
    }
    __syncthreads();
    if (digit < kDigits) {
      int above = 0;
      for (int higher = digit + 1; higher < kDigits; ++higher) above += histogram[higher];
      if (above < wanted && wanted <= above + histogram[digit]) {
        chosen_digit = digit;
        chosen_above = above;
        chosen_size = histogram[digit];
      }
    }
    __syncthreads();
    threshold |= static_cast<uint64_t>(chosen_digit) << shift;
    wanted -= chosen_above;
    if (wanted == chosen_size) break;
  }

  for (int64_t item = threadIdx.x; item < scores.items; item += kThreads) {
    const ScoredItem scored = ScoredItem::of(values[item], static_cast<int32_t>(item));
    if (scored.order >= threshold) {
      best[int64_t{blockIdx.x} * count + atomicAdd(&written, 1)] = scored;
    }
  }
}

}  // namespace

void remove_items(const Device& device, const Tensor& scores, const int32_t* items,
                  const ItemRun* runs) {
  launch(device, "the removal of items", remove_kernel, shape_for(scores), Scores(scores), items,
         runs);
}

void copy_cells(const Device& device, const CellCopy& copy, int64_t count) {
  launch_each(device, "the copying of scores", count, copy);
}

void rank_targets(const Device& device, const Tensor& scores, const Cell* targets, int64_t count,
                  int32_t* ranks) {
  launch(device, "the targets' ranks", rank_kernel, {.blocks = dim3(count), .threads = kThreads},
         Scores(scores), targets, ranks);
}

void select_top_k(const Device& device, const Tensor& scores, int count, ScoredItem* best) {
  launch(device, "the selection of the best items", select_kernel, shape_for(scores),
         Scores(scores), count, best);
}

}  // namespace hastu::ops::gpu
