#include <cuda_bf16.h>
#include <cuda_fp8.h>

#include <cmath>

#include "attention/gpu/transposed_values.h"
#include "core/memory.h"
#include "gpu/each.cuh"
#include "lab/ladder/tensors.h"

namespace hastu::lab::ladder {
namespace {

using attention::gpu::TransposedValues;

struct Rounding {
  const __nv_bfloat16* from;
  __nv_fp8_e4m3* to;

  __device__ void operator()(int64_t index) const { to[index] = __nv_fp8_e4m3(from[index]); }
};

struct Transposition {
  const std::byte* from;
  std::byte* to;
  int64_t stride;

  __device__ void operator()(int64_t index) const {
    static_assert(TransposedValues::kTileKeys == kHeadDim);
    constexpr int kChunk = TransposedValues::kChunkKeys;
    const int row = index / stride % kHeadDim;
    const int column = index % kHeadDim;
    const int key = column / kChunk * kChunk + TransposedValues::key_in_chunk(column % kChunk);
    to[index] = from[index + (key - row) * stride + (row - column)];
  }
};

constexpr int kThreads = 256;
constexpr int kErrorBlocks = 512;

__global__ void sum_squares(const __nv_bfloat16* found, const float* expected, int64_t count,
                            float2* sums) {
  await_previous_kernel();
  const int64_t thread = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  float2 sum{};
  for (int64_t index = thread; index < count; index += kErrorBlocks * kThreads) {
    const float error = float(found[index]) - expected[index];
    sum.x += error * error;
    sum.y += expected[index] * expected[index];
  }
  sums[thread] = sum;
}

}  // namespace

void round_to_e4m3(const Device& device, const Tensor& bf16, const Tensor& e4m3) {
  launch_each(device, "rounding to e4m3", bf16.elements(),
              Rounding{bf16.data<__nv_bfloat16>(), e4m3.data<__nv_fp8_e4m3>()});
}

void transpose_tiles(const Device& device, const Tensor& values, const Tensor& transposed) {
  launch_each(
      device, "the transposition of V", values.elements(),
      Transposition{values.data<std::byte>(), transposed.data<std::byte>(), values.stride(0)});
}

double relative_error(const Device& device, const Tensor& found, const Tensor& expected) {
  Arena arena(device);
  const Tensor sums = arena.zeros(DType::kF32, {kErrorBlocks * kThreads, 2});
  launch(device, "the error's sum", sum_squares, {kErrorBlocks, kThreads},
         found.data<__nv_bfloat16>(), expected.data<float>(), found.elements(),
         sums.data<float2>());
  double error = 0, norm = 0;
  for (const float2 sum : download<float2>(device, sums)) {
    error += sum.x;
    norm += sum.y;
  }
  return std::sqrt(error / norm);
}

}  // namespace hastu::lab::ladder
