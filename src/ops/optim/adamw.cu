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

// A thread takes four values at a time, so that a warp's accesses cover whole sectors.
struct Vectors {
  explicit Vectors(const AdamWBuffers& buffers)
      : master(buffers.master.data<float4>()),
        gradient(buffers.gradient.data<float4>()),
        first_moment(buffers.first_moment.data<float4>()),
        second_moment(buffers.second_moment.data<float4>()),
        working(buffers.working.data<uint2>()),
        is_fp16(buffers.working.dtype() == DType::kF16) {}

  __device__ __forceinline__ void apply(const detail::AdamWUpdate& update, bool skipped,
                                        int64_t at) const {
    const float4 g = gradient[at];
    float4 w = master[at], first = first_moment[at], second = second_moment[at];
    gradient[at] = {};
    if (skipped) return;
    update(w.x, g.x, first.x, second.x);
    update(w.y, g.y, first.y, second.y);
    update(w.z, g.z, first.z, second.z);
    update(w.w, g.w, first.w, second.w);
    master[at] = w;
    first_moment[at] = first;
    second_moment[at] = second;
    if (working == nullptr) return;
    working[at] = is_fp16 ? uint2{pack_pair<Fp16>(w.x, w.y), pack_pair<Fp16>(w.z, w.w)}
                          : uint2{pack_pair<Bf16>(w.x, w.y), pack_pair<Bf16>(w.z, w.w)};
  }

  float4 *master, *gradient, *first_moment, *second_moment;
  uint2* working;
  bool is_fp16;
};

// Each of a thread's two rounds pays for half of the bias corrections.
constexpr int kUpdateRounds = 2;

__global__ void __launch_bounds__(kUpdateThreads)
    adamw_kernel(AdamWSettings settings, const StepState* state, Vectors vectors, int64_t count) {
  await_previous_kernel();
  const detail::AdamWUpdate update(settings, *state);
  const bool skipped = state->control.skipped != 0;
#pragma unroll
  for (int round = 0; round < kUpdateRounds; ++round) {
    const int64_t at = (int64_t{blockIdx.x} * kUpdateRounds + round) * kUpdateThreads + threadIdx.x;
    if (at < count) vectors.apply(update, skipped, at);
  }
}

// Of the places that name a row, any one wins.
struct ClaimRows {
  RowList touched;
  int32_t* places;

  __device__ void operator()(int64_t place) const {
    if (touched[place] >= 0) places[touched[place]] = static_cast<int32_t>(place);
  }
};

struct SparseAdamW {
  AdamWSettings settings;
  const StepState* state;
  Vectors vectors;
  ClaimRows claims;
  int64_t pieces;  // of a row

  __device__ void operator()(int64_t index) const {
    const int64_t place = index / pieces;
    const int64_t row = claims.touched[place];
    if (row < 0 || claims.places[row] != place) return;
    vectors.apply({settings, *state}, state->control.skipped != 0, index + (row - place) * pieces);
  }
};

}  // namespace

void record_step(const Device& device, const Tensor& losses, const int32_t* tokens,
                 StepState* state) {
  launch(device, "the loss's sum", record_kernel, {.blocks = 1, .threads = kRecordThreads},
         losses.data<float>(), static_cast<int>(losses.size(0)), tokens, state);
}

void adamw(const Device& device, const AdamWSettings& settings, const StepState* state,
           const AdamWBuffers& buffers) {
  const int64_t count = buffers.master.elements() / 4;
  launch(device, "AdamW", adamw_kernel,
         {dim3(ceil_div(count, kUpdateRounds * kUpdateThreads)), kUpdateThreads}, settings, state,
         Vectors(buffers), count);
}

void sparse_adamw(const Device& device, const AdamWSettings& settings, const StepState* state,
                  const AdamWBuffers& table, RowList touched, const Tensor& scratch) {
  const ClaimRows claims{touched, scratch.data<int32_t>()};
  const int64_t pieces = table.master.size(1) / 4;
  launch_each(device, "the claims on rows", touched.count, claims);
  launch_each(device, "sparse AdamW", touched.count * pieces,
              SparseAdamW{settings, state, Vectors(table), claims, pieces});
}

}  // namespace hastu::ops::gpu
