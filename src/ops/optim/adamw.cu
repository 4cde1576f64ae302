#include "gpu/each.cuh"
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
  explicit Vectors(const AdamWBuffers& buffers)
      : count(buffers.master.elements()),
        master(buffers.master.data<float>()),
        gradient(buffers.gradient.data<float>()),
        first_moment(buffers.first_moment.data<float>()),
        second_moment(buffers.second_moment.data<float>()),
        working(buffers.working),
        has_working(buffers.working.present()) {}

  int64_t count;
  float* master;
  float* gradient;
  float* first_moment;
  float* second_moment;
  AnyFloats working;
  bool has_working;
};

// Of kLaneColumns values.
__device__ __forceinline__ void update_values(const AdamWSettings& settings, const StepState* state,
                                              const Vectors& vectors, int64_t at) {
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
  if (vectors.has_working) vectors.working.store(at, weights);
  store_values(vectors.first_moment + at, first);
  store_values(vectors.second_moment + at, second);
}

__global__ void __launch_bounds__(kUpdateThreads)
    adamw_kernel(AdamWSettings settings, const StepState* state, Vectors vectors) {
  await_previous_kernel();
  const int64_t at = (int64_t{blockIdx.x} * kUpdateThreads + threadIdx.x) * kLaneColumns;
  if (at < vectors.count) update_values(settings, state, vectors, at);
}

// Of the places that name a row, any one wins.
struct ClaimRows {
  RowList touched;
  int32_t* places;

  __device__ void operator()(int64_t place) const {
    if (touched[place] >= 0) places[touched[place]] = static_cast<int32_t>(place);
  }
};

__global__ void __launch_bounds__(kUpdateThreads)
    sparse_adamw_kernel(AdamWSettings settings, const StepState* state, Vectors vectors,
                        ClaimRows claims, int64_t width) {
  await_previous_kernel();
  const int64_t at = (int64_t{blockIdx.x} * kUpdateThreads + threadIdx.x) * kLaneColumns;
  const int64_t place = at / width;
  const int64_t row = place < claims.touched.count ? claims.touched[place] : -1;
  if (row < 0 || claims.places[row] != place) return;
  update_values(settings, state, vectors, at + (row - place) * width);
}

LaunchShape shape_of_update(int64_t values) {
  return {dim3(ceil_div(values, kUpdateThreads * kLaneColumns)), kUpdateThreads};
}

}  // namespace

void record_step(const Device& device, const Tensor& losses, const int32_t* tokens,
                 StepState* state) {
  launch(device, "the loss's sum", record_kernel, {.blocks = 1, .threads = kRecordThreads},
         losses.data<float>(), static_cast<int>(losses.size(0)), tokens, state);
}

void adamw(const Device& device, const AdamWSettings& settings, const StepState* state,
           const AdamWBuffers& buffers) {
  launch(device, "AdamW", adamw_kernel, shape_of_update(buffers.master.elements()), settings, state,
         Vectors(buffers));
}

void sparse_adamw(const Device& device, const AdamWSettings& settings, const StepState* state,
                  const AdamWBuffers& table, RowList touched, const Tensor& scratch) {
  const ClaimRows claims{touched, scratch.data<int32_t>()};
  const int64_t width = table.master.size(1);
  launch_each(device, "the claims on rows", touched.count, claims);
  launch(device, "sparse AdamW", sparse_adamw_kernel, shape_of_update(touched.count * width),
         settings, state, Vectors(table), claims, width);
}

}  // namespace hastu::ops::gpu
