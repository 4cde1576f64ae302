#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "attention/gpu/reduce.h"
#include "gpu/each.cuh"

namespace hastu::attention::gpu {
namespace {

constexpr int kColumns = 8;

// A thread sums eight columns of one head.
template <class Element>
struct SplitSum {
  struct alignas(16) Columns {
    Element each[kColumns];
  };

  const Columns* partials;
  Element* out;
  int64_t row_stride, head_stride;
  int splits, head_lanes, row_lanes;

  __device__ void operator()(int64_t index) const {
    const int64_t row = index / row_lanes;
    const auto lane = static_cast<int>(index % row_lanes);
    float sums[kColumns] = {};
#pragma unroll 4
    for (int split = 0; split < splits; ++split) {
      const auto partial = __builtin_bit_cast(
          Columns,
          *reinterpret_cast<const uint4*>(partials + (row * splits + split) * row_lanes + lane));
#pragma unroll
      for (int at = 0; at < kColumns; ++at) sums[at] += static_cast<float>(partial.each[at]);
    }
    Columns rounded;
#pragma unroll
    for (int at = 0; at < kColumns; ++at) rounded.each[at] = sums[at];
    *reinterpret_cast<uint4*>(out + row * row_stride + lane / head_lanes * head_stride +
                              lane % head_lanes * kColumns) = __builtin_bit_cast(uint4, rounded);
  }
};

template <class Element>
void launch_split_sum(const Device& device, const Tensor& partials, const Tensor& out) {
  const auto head_lanes = static_cast<int>(out.size(2) / kColumns);
  launch_each(device, "the sum of attention's parts", out.elements() / kColumns,
              SplitSum<Element>{partials.data<typename SplitSum<Element>::Columns>(),
                                out.data<Element>(), out.stride(0), out.stride(1),
                                static_cast<int>(partials.size(1) / out.size(1)), head_lanes,
                                static_cast<int>(out.size(1)) * head_lanes});
}

template <class Element>
struct PlaneSum {
  const Element* planes;
  Element* sums;
  int64_t plane_size;
  int heads;

  __device__ void operator()(int64_t index) const {
    const Element* first = planes + index / plane_size * heads * plane_size + index % plane_size;
    float sum = 0;
    for (int head = 0; head < heads; ++head) sum += static_cast<float>(first[head * plane_size]);
    sums[index] = sum;
  }
};

template <class Element>
void launch_plane_sum(const Device& device, const Tensor& planes, const Tensor& sums) {
  launch_each(device, "the bias gradient's sum", sums.elements(),
              PlaneSum<Element>{planes.data<Element>(), sums.data<Element>(), planes.stride(1),
                                static_cast<int>(planes.size(1))});
}

}  // namespace

void combine_splits(const Device& device, const Tensor& partials, const Tensor& out) {
  if (out.dtype() == DType::kF16) return launch_split_sum<__half>(device, partials, out);
  launch_split_sum<__nv_bfloat16>(device, partials, out);
}

void sum_heads(const Device& device, const Tensor& planes, const Tensor& sums) {
  if (planes.dtype() == DType::kF16) return launch_plane_sum<__half>(device, planes, sums);
  launch_plane_sum<__nv_bfloat16>(device, planes, sums);
}

}  // namespace hastu::attention::gpu
