// Reading and updating a table's rows.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/build_switches.h"
#include "core/error.h"
#include "embedding/kernels/read.h"
#include "embedding/kernels/update.h"
#include "embedding/launch.h"
#include "embedding/storage.h"
#include "embedding/table.h"

namespace hastu::embedding {
namespace {

// The caller's tensor, checked against the table and the batch.
struct Operand {
  Matrix matrix;
  bool by_occurrence;
  int32_t most_rows;
  bool aligned;
};

Operand operand_of(const Storage& storage, const Batch& batch, const char* name,
                   const Tensor& tensor, bool by_occurrence) {
  const int width = storage.config.width;
  if (batch.origin != storage.identity) {
    throw InputError("these keys were not found in this table, or it has been loaded since");
  }
  if (by_occurrence && (batch.counted || batch.width != width)) {
    throw InputError(fmt::format(
        "{} by occurrence need keys without a count, and a Found of width {}", name, width));
  }
  int64_t least_rows = batch.size;
  // Only the device knows the count of distinct keys, and on a GPU it stops at the last row.
  if (!by_occurrence) least_rows = storage.device.is_cuda() ? 0 : batch.state->distinct;
  if (tensor.rank() != 2 || tensor.dtype() != DType::kF32 || tensor.size(0) < least_rows ||
      tensor.size(1) < width || tensor.stride(1) != 1) {
    throw InputError(
        fmt::format("{} must be F32 [{} or more, {} or more] with adjacent columns, got {} {}",
                    name, least_rows, width, name_of(tensor.dtype()), to_string(tensor.shape())));
  }
  return {.matrix = {tensor.data<float>(), tensor.stride(0)},
          .by_occurrence = by_occurrence,
          .most_rows = static_cast<int32_t>(std::min<int64_t>(batch.size, tensor.size(0))),
          .aligned = width % kVec4 == 0 && tensor.stride(0) % kVec4 == 0 &&
                     reinterpret_cast<uintptr_t>(tensor.data()) % sizeof(Vec4) == 0};
}

template <bool kAligned>
void run_read(const Storage& storage, const Batch& batch, const Operand& out) {
  launch_per_warp(
      storage.device, ceil_div(out.most_rows, kRowsReadTogether),
      ReadRows<kAligned>{storage.view.rows, batch, out.by_occurrence, out.most_rows, out.matrix});
}

void read_rows(const Storage& storage, const Batch& batch, const Tensor& rows, bool by_occurrence) {
  const Operand out = operand_of(storage, batch, "rows", rows, by_occurrence);
  (out.aligned ? run_read<true> : run_read<false>)(storage, batch, out);
}

void group_by_key([[maybe_unused]] const Device& device, const Batch& batch,
                  const Grouping& grouping) {
  if constexpr (kWithCuda) {
    if (device.is_cuda()) {
      gpu::sort(
          device,
          {batch.size, batch.numbers, grouping.positions, grouping.sorted_numbers, grouping.sorted},
          batch.sort_memory, batch.sort_bytes);
      return;
    }
  }
  int32_t* const ends = grouping.starts;
  std::inclusive_scan(batch.occurrences, batch.occurrences + batch.state->distinct, ends);
  for (int32_t position = batch.size - 1; position >= 0; --position) {
    const int32_t number = batch.numbers[position];
    const int32_t index = --ends[number];
    grouping.sorted[index] = grouping.positions[position];
    grouping.sorted_numbers[index] = number;
  }
}

template <Optimizer kOptimizer, bool kAligned>
void run_optimizer(const Storage& storage, const Batch& batch, const Operand& gradients) {
  launch_per_warp(
      storage.device, gradients.most_rows,
      UpdateRows<kOptimizer, kAligned>{storage.view, batch, gradients.by_occurrence,
                                       gradients.most_rows, Grouping::of(batch), gradients.matrix});
}

template <bool kAligned>
void run_update(const Storage& storage, const Batch& batch, const Operand& gradients) {
  if (gradients.by_occurrence && batch.size > 0) {
    const Grouping grouping = Grouping::of(batch);
    group_by_key(storage.device, batch, grouping);
    launch_per_thread(storage.device, batch.size, MarkStarts{grouping});
    launch_per_warp(storage.device, run_sum_count(batch.size),
                    SumRuns<kAligned>{batch, grouping, gradients.matrix});
  }
  switch (storage.config.optimizer) {
    case Optimizer::kSgd:
      return run_optimizer<Optimizer::kSgd, kAligned>(storage, batch, gradients);
    case Optimizer::kAdam:
      return run_optimizer<Optimizer::kAdam, kAligned>(storage, batch, gradients);
    case Optimizer::kRowwiseAdagrad:
      return run_optimizer<Optimizer::kRowwiseAdagrad, kAligned>(storage, batch, gradients);
  }
}

void update_rows(const Storage& storage, const Batch& batch, const Tensor& gradients,
                 const ops::UpdateControl* control, bool by_occurrence) {
  const Operand operand = operand_of(storage, batch, "gradients", gradients, by_occurrence);
  if (!batch.training) throw InputError("keys that were found for evaluation cannot be updated");
  if (control == nullptr) throw InputError("an update needs an UpdateControl");
  launch_per_thread(storage.device, std::max(batch.size, 1),
                    PrepareUpdate{storage.view, batch, storage.config.optimizer, control,
                                  by_occurrence ? Grouping::of(batch).positions : nullptr});
  (operand.aligned ? run_update<true> : run_update<false>)(storage, batch, operand);
}

}  // namespace

void Table::read_distinct(const Found& found, const Tensor& rows) const {
  read_rows(*storage_, *found.batch_, rows, /*by_occurrence=*/false);
}

void Table::read(const Found& found, const Tensor& rows) const {
  read_rows(*storage_, *found.batch_, rows, /*by_occurrence=*/true);
}

void Table::update_distinct(const Found& found, const Tensor& gradients,
                            const ops::UpdateControl* control) {
  update_rows(*storage_, *found.batch_, gradients, control, /*by_occurrence=*/false);
}

void Table::update(const Found& found, const Tensor& gradients, const ops::UpdateControl* control) {
  update_rows(*storage_, *found.batch_, gradients, control, /*by_occurrence=*/true);
}

}  // namespace hastu::embedding
