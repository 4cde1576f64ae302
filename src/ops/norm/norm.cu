// The norm's kernels. One wave of blocks loops over the rows. Where a rank has whole rows, a block
// prefetches its next rows into registers before it computes on the current ones.

#include "ops/lane_math.cuh"
#include "ops/norm/norm.cuh"

namespace hastu::ops::gpu {
namespace {

// Where a row goes as the input of an FP8 GEMM.
struct Fp8Rows {
  uint8_t* values;
  float* scales;
  const float* weight_scale;

  template <class T>
  __device__ __forceinline__ void store(const NormView<T>& norm, const RowGroup& group, int64_t row,
                                        PackedLane packed) const {
    const LaneValues own = unpack<T>(packed);
    const float length = sqrtf(group.row_sum({dot(own, own), 0}).x);
    if (row >= norm.rows || group.column >= norm.width) return;
    *reinterpret_cast<uint2*>(values + row * norm.width + group.column) =
        pack_e4m3(own, length > 0 ? __fdividef(kLargestE4m3, length) : 0);
    if (group.column == 0) scales[row] = length * (1 / kLargestE4m3) * *weight_scale;
  }
};

// Unless it is told that one block is enough, ptxas spills to fit two.
template <class T, bool kFp8>
__global__ void __launch_bounds__(kMaxBlockThreads, 1)
    norm_forward_kernel(const __grid_constant__ NormView<T> norm, int lanes, T* out, Fp8Rows fp8) {
  await_previous_kernel();
  const RowGroup group(lanes);
  const NormLane<T> lane(norm, group);
  const int step = gridDim.x * group.rows;
  int64_t row = blockIdx.x * group.rows + group.row;
  NormRow next = lane.load(row);
  for (; row - group.row < norm.rows; row += step) {
    NormRow current = next;
    next = lane.load(row + step);
    lane.compute_statistics(row, current);
    const PackedLane output = lane.output(row, current);
    if (!kFp8 || out != nullptr) lane.store_to(out, row, output);
    if constexpr (kFp8) fp8.store(norm, group, row, output);
  }
}

template <class T, bool kFusedSilu>
__global__ void __launch_bounds__(kMaxBlockThreads)
    norm_backward_kernel(const __grid_constant__ NormView<T> norm, int lanes, const T* dout) {
  await_previous_kernel();
  const RowGroup group(lanes);
  const NormLane<T> lane(norm, group);
  struct Loaded {
    NormRow row;
    PackedLane dout, addend;
  };
  const auto load = [&](int64_t row) {
    return Loaded{lane.load_with_statistics(row), lane.load_from(dout, row),
                  kFusedSilu ? PackedLane{} : lane.load_addend(row)};
  };
  const int step = gridDim.x * group.rows;
  int64_t row = blockIdx.x * group.rows + group.row;
  Loaded next = load(row);
  NormSums sums;
  for (; row - group.row < norm.rows; row += step) {
    const Loaded current = next;
    next = load(row + step);
    lane.template backward<kFusedSilu>(row, current.row, current.dout, current.addend, sums);
  }
  lane.add_parameter_gradients(sums);
  if constexpr (kFusedSilu) lane.add_gate_bias_gradient(sums);
}

// ---- Under tensor parallelism, where a row is split among ranks, each direction is two kernels
// with an all-reduce between them.

// Every thread of the block calls work(row) equally often, since sums along a row have barriers.
template <class Work>
__device__ __forceinline__ void for_each_row(const RowGroup& group, int64_t rows, Work work) {
  for (int64_t first = blockIdx.x * group.rows; first < rows; first += gridDim.x * group.rows) {
    work(first + group.row);
  }
}

template <class T>
__global__ void __launch_bounds__(kMaxBlockThreads)
    sum_rows_kernel(const __grid_constant__ NormView<T> norm, int lanes, float2* sums) {
  await_previous_kernel();
  const RowGroup group(lanes);
  const NormLane<T> lane(norm, group);
  for_each_row(group, norm.rows, [&](int64_t row) {
    const float2 own = lane.sums_of({.input = lane.load_from(norm.input, row)});
    if (group.column == 0 && row < norm.rows) sums[row] = own;
  });
}

template <class T>
__global__ void __launch_bounds__(kMaxBlockThreads)
    normalise_kernel(const __grid_constant__ NormView<T> norm, int lanes, const float2* sums,
                     T* out) {
  await_previous_kernel();
  const RowGroup group(lanes);
  const NormLane<T> lane(norm, group);
  for_each_row(group, norm.rows, [&](int64_t row) {
    if (row >= norm.rows) return;
    NormRow loaded = lane.load(row);
    lane.set_statistics(row, loaded, sums[row]);
    lane.store_to(out, row, lane.output(row, loaded));
  });
}

template <class T, bool kFusedSilu>
__global__ void __launch_bounds__(kMaxBlockThreads)
    partial_backward_kernel(const __grid_constant__ NormView<T> norm, int lanes, float2* sums,
                            const T* dout) {
  await_previous_kernel();
  const RowGroup group(lanes);
  const NormLane<T> lane(norm, group);
  NormSums columns;
  for_each_row(group, norm.rows, [&](int64_t row) {
    const float2 own = lane.template backward<kFusedSilu, /*kSplit=*/true>(
        row, lane.load_with_statistics(row), lane.load_from(dout, row), lane.load_addend(row),
        columns);
    if (group.column == 0 && row < norm.rows) sums[row] = own;
  });
  lane.add_parameter_gradients(columns);
  if constexpr (kFusedSilu) lane.add_gate_bias_gradient(columns);
}

template <class T>
__global__ void __launch_bounds__(kMaxBlockThreads)
    finish_backward_kernel(const __grid_constant__ NormView<T> norm, int lanes,
                           const float2* sums) {
  await_previous_kernel();
  const RowGroup group(lanes);
  const NormLane<T> lane(norm, group);
  for_each_row(group, norm.rows, [&](int64_t row) {
    if (row < norm.rows) lane.finish_backward(row, sums[row]);
  });
}

}  // namespace

void norm_forward(const Device& device, const Norm& norm, const Tensor& out) {
  visit_element_type(out.dtype(), [&]<class T>(T) {
    launch_over_rows(device, "a norm", norm_forward_kernel<T, false>, NormView<T>(norm),
                     out.data<T>(), Fp8Rows{});
  });
}

void norm_forward(const Device& device, const Norm& norm, const Tensor& out,
                  const Fp8Operands& fp8) {
  visit_element_type(norm.input.dtype(), [&]<class T>(T) {
    launch_over_rows(device, "a norm", norm_forward_kernel<T, true>, NormView<T>(norm),
                     out.data<T>(),
                     Fp8Rows{fp8.input.data<uint8_t>(), fp8.row_scales.data<float>(),
                             fp8.weight_scale.data<float>()});
  });
}

void norm_backward(const Device& device, const Norm& norm, const Tensor& dout,
                   const NormGradients& gradients) {
  visit_element_type(dout.dtype(), [&]<class T>(T) {
    launch_over_rows(
        device, "a norm's backward pass",
        norm.gate_before_silu ? norm_backward_kernel<T, true> : norm_backward_kernel<T, false>,
        NormView<T>(norm, gradients), dout.data<T>());
  });
}

void split_norm_forward(const Device& device, const Norm& norm, const Tensor& out) {
  visit_element_type(out.dtype(), [&]<class T>(T) {
    const NormView<T> view(norm);
    float2* const sums = norm.split.sums.data<float2>();
    launch_over_rows(device, "a split norm's sums", sum_rows_kernel<T>, view, sums);
    norm.split.all_reduce(norm.split.sums);
    launch_over_rows(device, "a split norm", normalise_kernel<T>, view, sums, out.data<T>());
  });
}

void split_norm_backward(const Device& device, const Norm& norm, const Tensor& dout,
                         const NormGradients& gradients) {
  constexpr const char* kName = "a split norm's backward pass";
  visit_element_type(dout.dtype(), [&]<class T>(T) {
    const NormView<T> view(norm, gradients);
    float2* const sums = norm.split.sums.data<float2>();
    launch_over_rows(device, kName,
                     norm.gate_before_silu ? partial_backward_kernel<T, true>
                                           : partial_backward_kernel<T, false>,
                     view, sums, dout.data<T>());
    norm.split.all_reduce(norm.split.sums);
    launch_over_rows(device, kName, finish_backward_kernel<T>, view, sums);
  });
}

}  // namespace hastu::ops::gpu
