// A thread owns eight columns of one head.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "attention/gpu/splits.h"
#include "gpu/each.cuh"

namespace hastu::attention::gpu {
namespace {

constexpr int kColumns = 8;

template <class Element>
struct SplitSum {
  struct alignas(16) Columns {
    Element each[kColumns];
  };

  const Columns* parts;
  Element* out;
  int64_t row_stride, head_stride;
  int splits, head_lanes, row_lanes;

  __device__ void operator()(int64_t index) const {
    const int64_t row = index / row_lanes;
    const auto lane = static_cast<int>(index % row_lanes);
    float sums[kColumns] = {};
#pragma unroll 4
    for (int split = 0; split < splits; ++split) {
      const auto part = __builtin_bit_cast(
          Columns,
          *reinterpret_cast<const uint4*>(parts + (row * splits + split) * row_lanes + lane));
#pragma unroll
      for (int at = 0; at < kColumns; ++at) sums[at] += static_cast<float>(part.each[at]);
    }
    Columns rounded;
#pragma unroll
    for (int at = 0; at < kColumns; ++at) rounded.each[at] = sums[at];
    *reinterpret_cast<uint4*>(out + row * row_stride + lane / head_lanes * head_stride +
                              lane % head_lanes * kColumns) = __builtin_bit_cast(uint4, rounded);
  }
};

template <class Element>
void launch_sum(const Device& device, const Tensor& parts, const Tensor& out) {
  const auto head_lanes = static_cast<int>(out.size(2) / kColumns);
  launch_each(
      device, "the sum of attention's parts", out.elements() / kColumns,
      SplitSum<Element>{parts.data<typename SplitSum<Element>::Columns>(), out.data<Element>(),
                        out.stride(0), out.stride(1), static_cast<int>(parts.size(1) / out.size(1)),
                        head_lanes, static_cast<int>(out.size(1)) * head_lanes});
}

}  // namespace

void sum_splits(const Device& device, const Tensor& parts, const Tensor& out) {
  if (out.dtype() == DType::kF16) return launch_sum<__half>(device, parts, out);
  launch_sum<__nv_bfloat16>(device, parts, out);
}

}  // namespace hastu::attention::gpu
