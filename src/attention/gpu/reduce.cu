#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "attention/gpu/reduce.h"
#include "gpu/each.cuh"

namespace hastu::attention::gpu {
namespace {

constexpr int kColumns = 8;

// A thread sums eight columns of one head.
template <class Element>
struct PartSum {
  struct alignas(16) Columns {
    Element each[kColumns];
  };

  const Columns* partials;
  Element* out;
  int64_t row_stride, head_stride;
  int parts, head_lanes, row_lanes;
  bool heads_outermost;  // in a row of `partials`; or else its parts are

  __device__ void operator()(int64_t index) const {
    const int64_t row = index / row_lanes;
    const auto lane = static_cast<int>(index % row_lanes);
    const int head = lane / head_lanes;
    const Columns* first = partials + row * parts * row_lanes + lane +
                           (heads_outermost ? head * (parts - 1) * head_lanes : 0);
    const int part_stride = heads_outermost ? head_lanes : row_lanes;
    float sums[kColumns] = {};
#pragma unroll 4
    for (int part = 0; part < parts; ++part) {
      const auto partial =
          __builtin_bit_cast(Columns, *reinterpret_cast<const uint4*>(first + part * part_stride));
#pragma unroll
      for (int at = 0; at < kColumns; ++at) sums[at] += static_cast<float>(partial.each[at]);
    }
    Columns rounded;
#pragma unroll
    for (int at = 0; at < kColumns; ++at) rounded.each[at] = sums[at];
    *reinterpret_cast<uint4*>(out + row * row_stride + head * head_stride +
                              lane % head_lanes * kColumns) = __builtin_bit_cast(uint4, rounded);
  }
};

template <class Element>
void launch_part_sum(const Device& device, const Tensor& partials, const Tensor& out,
                     bool heads_outermost) {
  const auto head_lanes = static_cast<int>(out.size(2) / kColumns);
  launch_each(device, "the sum of attention's parts", out.elements() / kColumns,
              PartSum<Element>{partials.data<typename PartSum<Element>::Columns>(),
                               out.data<Element>(), out.stride(0), out.stride(1),
                               static_cast<int>(partials.size(1) / out.size(1)), head_lanes,
                               static_cast<int>(out.size(1)) * head_lanes, heads_outermost});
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

// A block for each sequence.
__global__ void __launch_bounds__(kEachThreads)
    zero_unused(const Batch batch, Pass pass, uint16_t* output, int64_t row_stride,
                int64_t head_stride, int heads, int head_lanes) {
  await_previous_kernel();
  const Span all = rows_are_queries(pass) ? batch.queries(blockIdx.x) : batch.keys(blockIdx.x);
  const int used = batch.sequence(pass, blockIdx.x).row_span(pass).length;
  const int row_lanes = heads * head_lanes;
  const int64_t lanes = int64_t{all.length - used} * row_lanes;
  for (int64_t index = threadIdx.x; index < lanes; index += kEachThreads) {
    const int64_t row = all.begin + used + index / row_lanes;
    const auto lane = static_cast<int>(index % row_lanes);
    *reinterpret_cast<uint4*>(output + row * row_stride + lane / head_lanes * head_stride +
                              lane % head_lanes * kColumns) = {};
  }
}

}  // namespace

void combine_splits(const Device& device, const Tensor& partials, const Tensor& out) {
  if (out.dtype() == DType::kF16) return launch_part_sum<__half>(device, partials, out, false);
  launch_part_sum<__nv_bfloat16>(device, partials, out, false);
}

void combine_groups(const Device& device, const Tensor& partials, const Tensor& out) {
  if (out.dtype() == DType::kF16) return launch_part_sum<__half>(device, partials, out, true);
  launch_part_sum<__nv_bfloat16>(device, partials, out, true);
}

void zero_unused_rows(const Device& device, const Batch& batch, Pass pass, const Tensor& output) {
  if ((batch.used_queries == nullptr && batch.used_keys == nullptr) || !output.present()) return;
  launch(device, "the zeroing of unused rows", zero_unused,
         {static_cast<unsigned>(batch.sequences), kEachThreads}, batch, pass,
         static_cast<uint16_t*>(output.data()), output.stride(0), output.stride(1),
         static_cast<int>(output.size(1)), static_cast<int>(output.size(2) / kColumns));
}

void sum_heads(const Device& device, const Tensor& planes, const Tensor& sums) {
  if (planes.dtype() == DType::kF16) return launch_plane_sum<__half>(device, planes, sums);
  launch_plane_sum<__nv_bfloat16>(device, planes, sums);
}

}  // namespace hastu::attention::gpu
