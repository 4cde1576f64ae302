#include "gpu/launch.cuh"
#include "ops/lane_math.cuh"
#include "ops/optim/adamw.h"

namespace hastu::ops::gpu {
namespace {

constexpr int kRecordThreads = 1024;
constexpr int kUpdateThreads = 128;

// One block, so that the sum has a fixed order.
__global__ void __launch_bounds__(kRecordThreads)
    record_kernel(const float* losses, int rows, const int32_t* tokens, StepState* state) {
  await_previous_kernel();
  float sum = 0;
#pragma unroll 8
  for (int row = threadIdx.x; row < rows; row += kRecordThreads) sum += losses[row];
  sum = sum_block<kRecordThreads>(sum);
  if (threadIdx.x == 0) state->record(sum, *tokens);
}

struct Vectors {
  int64_t count;
  float* master;
  float* gradient;
  float* first_moment;
  float* second_moment;
  AnyFloats working;
};

__global__ void __launch_bounds__(kUpdateThreads)
    adamw_kernel(AdamWSettings settings, const StepState* state, Vectors vectors) {
  await_previous_kernel();
  const int64_t at = (int64_t{blockIdx.x} * kUpdateThreads + threadIdx.x) * kLaneColumns;
  if (at >= vectors.count) return;
  const StepState step = *state;
  const LaneValues gradient = load_values(vectors.gradient + at);
  LaneValues weights = load_values(vectors.master + at);
  LaneValues first = load_values(vectors.first_moment + at);
  LaneValues second = load_values(vectors.second_moment + at);
  store_values(vectors.gradient + at, {});
  if (step.control.skipped != 0) return;

  const detail::AdamWUpdate update(settings, step);
#pragma unroll
  for (int index = 0; index < kLaneColumns; ++index) {
    update(weights[index], gradient[index], first[index], second[index]);
  }
  store_values(vectors.master + at, weights);
  vectors.working.store(at, weights);
  store_values(vectors.first_moment + at, first);
  store_values(vectors.second_moment + at, second);
}

}  // namespace

void record_step(const Device& device, const Tensor& losses, const int32_t* tokens,
                 StepState* state) {
  launch(device, "the loss's sum", record_kernel, {.blocks = 1, .threads = kRecordThreads},
         losses.data<float>(), static_cast<int>(losses.size(0)), tokens, state);
}

void adamw(const Device& device, const AdamWSettings& settings, const StepState* state,
           const AdamWBuffers& buffers) {
  const Vectors vectors{.count = buffers.master.elements(),
                        .master = buffers.master.data<float>(),
                        .gradient = buffers.gradient.data<float>(),
                        .first_moment = buffers.first_moment.data<float>(),
                        .second_moment = buffers.second_moment.data<float>(),
                        .working = AnyFloats(buffers.working)};
  launch(device, "AdamW", adamw_kernel,
         {.blocks = dim3(ceil_div(vectors.count, kUpdateThreads * kLaneColumns)),
          .threads = kUpdateThreads},
         settings, state, vectors);
}

}  // namespace hastu::ops::gpu
