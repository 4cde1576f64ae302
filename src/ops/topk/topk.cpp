#include "ops/topk/topk.h"

#include <algorithm>
#include <string>

#include "core/build_switches.h"
#include "core/error.h"

namespace hastu::ops {
namespace {

void check_scores(const Tensor& scores) {
  if (scores.dtype() != DType::kF32 || scores.rank() != 2 || scores.stride(1) != 1) {
    throw InputError("scores are an F32 matrix with dense rows, got " + to_string(scores.shape()));
  }
}

float* row_of(const Tensor& scores, int64_t row) {
  return scores.data<float>() + row * scores.stride(0);
}

}  // namespace

void remove_items(const Device& device, const Tensor& scores, const int32_t* items,
                  const ItemRun* runs) {
  check_scores(scores);
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::remove_items(device, scores, items, runs);
  }
  for (int64_t row = 0; row < scores.size(0); ++row) {
    for (int64_t index = 0; index < runs[row].count; ++index) {
      row_of(scores, row)[items[runs[row].first + index]] = kRemovedScore;
    }
  }
}

void copy_cells(const Device& device, const CellCopy& copy, int64_t count) {
  if (count == 0) return;
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::copy_cells(device, copy, count);
  }
  for (int64_t index = 0; index < count; ++index) copy(index);
}

void rank_targets(const Device& device, const Tensor& scores, const Cell* targets, int64_t count,
                  int32_t* ranks) {
  check_scores(scores);
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::rank_targets(device, scores, targets, count, ranks);
  }
  const auto items = static_cast<int32_t>(scores.size(1));
#pragma omp parallel for
  for (int64_t index = 0; index < count; ++index) {
    const float* values = row_of(scores, targets[index].row);
    const float target = values[targets[index].item];
    int32_t beaten = 0;
    for (int32_t item = 0; item < items; ++item) beaten += values[item] < target ? 1 : 0;
    ranks[index] = target > kRemovedScore ? items - beaten : kMissed;
  }
}

void select_top_k(const Device& device, const Tensor& scores, int count, ScoredItem* best) {
  check_scores(scores);
  const auto items = static_cast<int32_t>(scores.size(1));
  if (count < 1 || count > items) {
    throw InputError("cannot select " + std::to_string(count) + " of " + std::to_string(items) +
                     " items");
  }
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::select_top_k(device, scores, count, best);
  }
  const auto better = [](ScoredItem a, ScoredItem b) { return a.order > b.order; };
#pragma omp parallel for
  for (int64_t row = 0; row < scores.size(0); ++row) {
    const float* values = row_of(scores, row);
    ScoredItem* heap = best + row * count;  // with the worst so far on top
    for (int32_t item = 0; item < count; ++item) heap[item] = ScoredItem::of(values[item], item);
    std::make_heap(heap, heap + count, better);
    for (int32_t item = count; item < items; ++item) {
      const ScoredItem candidate = ScoredItem::of(values[item], item);
      if (!better(candidate, heap[0])) continue;
      std::pop_heap(heap, heap + count, better);
      heap[count - 1] = candidate;
      std::push_heap(heap, heap + count, better);
    }
  }
}

}  // namespace hastu::ops
