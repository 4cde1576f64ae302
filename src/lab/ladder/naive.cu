// The bottom rung, and in fp32 the reference: a warp computes one element of the GEMM, or one
// row of attention, straight from global memory.
#include <cuda_bf16.h>
#include <cuda_fp8.h>

#include "core/portable.h"
#include "gpu/launch.cuh"
#include "lab/ladder/rungs.h"

namespace hastu::lab::ladder {
namespace {

constexpr int kWarps = 8;

__device__ float sum_of_lanes(float value) {
  for (int distance = 1; distance < kWarpSize; distance *= 2)
    value += __shfl_xor_sync(~0U, value, distance);
  return value;
}

template <class In, class Out>
__global__ void naive_gemm(const In* a, const In* b, Out* out, int64_t size) {
  await_previous_kernel();
  const int64_t row = blockIdx.y, column = blockIdx.x * kWarps + threadIdx.y;
  float sum = 0;
  for (int depth = threadIdx.x; depth < size; depth += kWarpSize) {
    sum += float(a[row * size + depth]) * float(b[column * size + depth]);
  }
  sum = sum_of_lanes(sum);
  if (threadIdx.x == 0) out[row * size + column] = Out(sum);
}

template <class In, class Out>
__global__ void naive_attention(const In* q, const In* k, const In* v, Out* out, int length,
                                bool causal) {
  constexpr int kOwn = kHeadDim / kWarpSize;
  await_previous_kernel();
  const int row = blockIdx.x * kWarps + threadIdx.y;
  const auto at = [&](int64_t any_row, int own) {
    return (any_row * gridDim.y + blockIdx.y) * kHeadDim + own * kWarpSize + threadIdx.x;
  };
  const int first = row / length * length;
  float row_max = -INFINITY, row_sum = 0, accumulator[kOwn] = {};
  for (int key = first; key < (causal ? row + 1 : first + length); ++key) {
    float score = 0;
    for (int own = 0; own < kOwn; ++own) score += float(q[at(row, own)]) * float(k[at(key, own)]);
    score = sum_of_lanes(score) * rsqrtf(kHeadDim);
    const float rescale = __expf(fminf(row_max - score, 0));
    row_max = fmaxf(row_max, score);
    const float p = __expf(score - row_max);
    row_sum = row_sum * rescale + p;
    for (int own = 0; own < kOwn; ++own)
      accumulator[own] = accumulator[own] * rescale + p * float(v[at(key, own)]);
  }
  for (int own = 0; own < kOwn; ++own) out[at(row, own)] = Out(accumulator[own] / row_sum);
}

template <class In, class Out>
void launch_naive(const Device& device, const Gemm& gemm) {
  launch(device, "the naive GEMM", naive_gemm<In, Out>,
         {dim3(gemm.size() / kWarps, gemm.size()), {kWarpSize, kWarps}}, gemm.a.data<In>(),
         gemm.b.data<In>(), gemm.out.data<Out>(), gemm.size());
}

template <class In, class Out>
void launch_naive(const Device& device, const Attention& attention) {
  launch(device, "naive attention", naive_attention<In, Out>,
         {dim3(attention.rows() / kWarps, attention.heads()), {kWarpSize, kWarps}},
         attention.q.data<In>(), attention.k.data<In>(), attention.v.data<In>(),
         attention.out.data<Out>(), attention.length, attention.causal);
}

DType input_type(const Gemm& gemm) {
  return gemm.a.dtype();
}
DType input_type(const Attention& attention) {
  return attention.q.dtype();
}

}  // namespace

template <class Problem>
void run_naive(const Device& device, const Problem& problem) {
  if (problem.out.dtype() == DType::kBF16)
    return launch_naive<__nv_bfloat16, __nv_bfloat16>(device, problem);
  if (input_type(problem) == DType::kE4M3)
    return launch_naive<__nv_fp8_e4m3, float>(device, problem);
  launch_naive<__nv_bfloat16, float>(device, problem);
}

template void run_naive(const Device&, const Gemm&);
template void run_naive(const Device&, const Attention&);

}  // namespace hastu::lab::ladder
