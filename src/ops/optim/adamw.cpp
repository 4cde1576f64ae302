#include "ops/optim/adamw.h"

#include <algorithm>
#include <numeric>

#include "core/build_switches.h"
#include "core/vectorized.h"
#include "ops/checks.h"

namespace hastu::ops {
namespace {

constexpr int kUpdateBlock = 8;
constexpr int kUpdateRun = 128 * kUpdateBlock;

void check_buffers(const Device& device, const AdamWBuffers& buffers, const Shape& shape) {
  check_dense(device, "the weights", buffers.master, DType::kF32, shape);
  check_dense(device, "the gradient", buffers.gradient, DType::kF32, shape);
  check_dense(device, "the first moment", buffers.first_moment, DType::kF32, shape);
  check_dense(device, "the second moment", buffers.second_moment, DType::kF32, shape);
  if (!buffers.working.present()) return;
  check_dense(device, "the working copy", buffers.working,
              activation_type_for(device, buffers.working), shape);
}

// Whole blocks, so that no thread ends in a scalar loop that might round differently.
class BlockUpdate {
 public:
  BlockUpdate(const AdamWSettings& settings, const StepState& state, const AdamWBuffers& buffers)
      : update_(settings, state),
        weights_(buffers.master.data<float>()),
        gradient_(buffers.gradient.data<float>()),
        first_(buffers.first_moment.data<float>()),
        second_(buffers.second_moment.data<float>()) {}

  void operator()(int64_t begin, int64_t end) const {
    vectorized([=, self = *this] {
      for (int64_t block = begin; block < end; block += kUpdateBlock) self.update_block(block);
    });
  }

 private:
  void update_block(int64_t block) const {
#pragma omp simd
    for (int offset = 0; offset < kUpdateBlock; ++offset) {
      const int64_t index = block + offset;
      update_(weights_[index], gradient_[index], first_[index], second_[index]);
      gradient_[index] = 0;
    }
  }

  detail::AdamWUpdate update_;
  float *weights_, *gradient_, *first_, *second_;
};

}  // namespace

void record_step(const Device& device, const Tensor& losses, const int32_t* tokens,
                 StepState* state) {
  check_dense(device, "the losses", losses, DType::kF32, {losses.elements()});
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::record_step(device, losses, tokens, state);
  }
  const float* values = losses.data<float>();
  state->record(std::accumulate(values, values + losses.elements(), 0.0), *tokens);
}

void adamw(const Device& device, const AdamWSettings& settings, const StepState* state,
           const AdamWBuffers& buffers) {
  const int64_t count = round_up(buffers.master.elements(), kUpdateBlock);
  check_buffers(device, buffers, {count});
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::adamw(device, settings, state, buffers);
  }
  if (state->control.skipped != 0) return device.zero(buffers.gradient);

  const BlockUpdate update(settings, *state, buffers);
#pragma omp parallel for firstprivate(update)
  for (int64_t first = 0; first < count; first += kUpdateRun) {
    update(first, std::min(first + kUpdateRun, count));
  }
}

// Each row is left to one of its places in the list, whose number `scratch` takes.
void sparse_adamw(const Device& device, const AdamWSettings& settings, const StepState* state,
                  const AdamWBuffers& table, RowList touched, const Tensor& scratch) {
  const int64_t width = round_up(table.master.size(1), kUpdateBlock);
  check_buffers(device, table, {table.master.size(0), width});
  check_dense(device, "the scratch", scratch, DType::kI32, {table.master.size(0)});
  if constexpr (kWithCuda) {
    if (device.is_cuda()) {
      return gpu::sparse_adamw(device, settings, state, table, touched, scratch);
    }
  }
  auto* places = scratch.data<int32_t>();
  for (int32_t place = 0; place < touched.count; ++place) {
    if (touched[place] >= 0) places[touched[place]] = place;
  }
  const BlockUpdate update(settings, *state, table);
#pragma omp parallel for firstprivate(update)
  for (int64_t place = 0; place < touched.count; ++place) {
    const int64_t row = touched[place];
    if (row < 0 || places[row] != place) continue;
    if (state->control.skipped != 0) {
      std::fill_n(table.gradient.data<float>() + row * width, width, 0.0F);
      continue;
    }
    update(row * width, (row + 1) * width);
  }
}

}  // namespace hastu::ops
