// A weight is rounded by two small kernels: one finds its largest magnitude, and one scales and
// transposes it.
#include "gpu/warp.cuh"
#include "ops/gemm/fp8_operands.h"
#include "ops/row_group.cuh"

namespace hastu::ops::gpu {
namespace {

constexpr int kWarps = 8;
constexpr int kThreads = kWarps * kWarpSize;

__device__ __forceinline__ float warp_peak(float magnitude) {
  return __uint_as_float(__reduce_max_sync(~0U, __float_as_uint(magnitude)));
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    find_peaks(const T* weight, int64_t count, float* peaks) {
  __shared__ float of_warps[kWarps];
  await_previous_kernel();
  float peak = 0;
#pragma unroll 4
  for (int64_t first = (blockIdx.x * kThreads + threadIdx.x) * kLaneColumns; first < count;
       first += Fp8Operands::kPeaks * kThreads * kLaneColumns) {
    for (const float value : unpack<T>(load_lane(weight + first))) peak = fmaxf(peak, fabsf(value));
  }
  peak = warp_peak(peak);
  if (lane_index() == 0) of_warps[threadIdx.x / kWarpSize] = peak;
  __syncthreads();
  peak = warp_peak(of_warps[threadIdx.x % kWarps]);
  if (threadIdx.x == 0) peaks[blockIdx.x] = peak;
}

// A thread transposes 8 by 8 values in its registers. A warp has 4 such squares down and 8 across,
// so that it reads 128 bytes of a row and writes 32.
template <class T>
__global__ void __launch_bounds__(kThreads)
    round_and_transpose(const T* weight, int depth, int outputs, const float* peaks,
                        uint8_t* rounded, float* scale) {
  await_previous_kernel();
  float peak = 0;
  for (int index = lane_index(); index < Fp8Operands::kPeaks; index += kWarpSize) {
    peak = fmaxf(peak, peaks[index]);
  }
  peak = warp_peak(peak);
  const int row = (blockIdx.y * kThreads + threadIdx.x) / 8 * kLaneColumns;
  const int column = (blockIdx.x * 8 + threadIdx.x % 8) * kLaneColumns;
  if (row == 0 && column == 0) *scale = peak / kLargestE4m3;
  if (row >= depth || column >= outputs) return;

  LaneValues columns[kLaneColumns];
#pragma unroll
  for (int down = 0; down < kLaneColumns; ++down) {
    const LaneValues line = unpack<T>(load_lane(weight + (int64_t{row} + down) * outputs + column));
#pragma unroll
    for (int across = 0; across < kLaneColumns; ++across) columns[across][down] = line[across];
  }
#pragma unroll
  for (int across = 0; across < kLaneColumns; ++across) {
    *reinterpret_cast<uint2*>(rounded + (int64_t{column} + across) * depth + row) =
        pack_e4m3(columns[across], peak > 0 ? kLargestE4m3 / peak : 0);
  }
}

}  // namespace

void round_weight(const Device& device, const Tensor& weight, const Fp8Operands& to) {
  constexpr const char* kName = "the rounding of a weight";
  const auto depth = static_cast<int>(weight.size(0)), outputs = static_cast<int>(weight.size(1));
  visit_element_type(weight.dtype(), [&]<class T>(T) {
    launch(device, kName, find_peaks<T>, {dim3(Fp8Operands::kPeaks), dim3(kThreads)},
           weight.data<T>(), weight.elements(), to.peaks.data<float>());
    launch(device, kName, round_and_transpose<T>,
           {dim3(ceil_div(outputs, 8 * kLaneColumns), ceil_div(depth, kThreads)), dim3(kThreads)},
           weight.data<T>(), depth, outputs, to.peaks.data<float>(), to.weight.data<uint8_t>(),
           to.weight_scale.data<float>());
  });
}

}  // namespace hastu::ops::gpu
