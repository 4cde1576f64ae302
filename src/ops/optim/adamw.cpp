#include "ops/optim/adamw.h"

#include <numeric>

#include "core/build_switches.h"
#include "ops/checks.h"

namespace hastu::ops {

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
  constexpr int kBlock = 8;
  const int64_t count = round_up(buffers.master.elements(), kBlock);
  check_dense(device, "the weights", buffers.master, DType::kF32, {count});
  check_dense(device, "the gradient", buffers.gradient, DType::kF32, {count});
  check_dense(device, "the first moment", buffers.first_moment, DType::kF32, {count});
  check_dense(device, "the second moment", buffers.second_moment, DType::kF32, {count});
  check_dense(device, "the working copy", buffers.working,
              activation_type_for(device, buffers.working), {count});
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::adamw(device, settings, state, buffers);
  }
  if (state->control.skipped != 0) return device.zero(buffers.gradient);

  const detail::AdamWUpdate update(settings, *state);
  float* weights = buffers.master.data<float>();
  float* gradient = buffers.gradient.data<float>();
  float* first = buffers.first_moment.data<float>();
  float* second = buffers.second_moment.data<float>();
  // Whole blocks, so that no thread ends in a scalar loop that might round differently.
#pragma omp parallel for firstprivate(update)
  for (int64_t block = 0; block < count; block += kBlock) {
#pragma omp simd
    for (int offset = 0; offset < kBlock; ++offset) {
      const int64_t index = block + offset;
      update(weights[index], gradient[index], first[index], second[index]);
      gradient[index] = 0;
    }
  }
}

}  // namespace hastu::ops
