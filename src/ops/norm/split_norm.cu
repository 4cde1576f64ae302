// The norm of rows that are split among ranks. Each direction is two kernels with a sum over the
// ranks between them. As in norm.cu, a grid that the GPU holds at once loops over the rows.

#include "ops/norm/norm.cuh"

namespace hastu::ops::gpu {
namespace {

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
    lane.settle(row, loaded, sums[row]);
    lane.store_to(out, row, lane.output(row, loaded));
  });
}

template <class T, bool kUndoesSilu>
__global__ void __launch_bounds__(kMaxBlockThreads)
    carry_back_kernel(const __grid_constant__ NormView<T> norm, int lanes, float2* sums,
                      const T* dout) {
  await_previous_kernel();
  const RowGroup group(lanes);
  const NormLane<T> lane(norm, group);
  NormSums columns;
  for_each_row(group, norm.rows, [&](int64_t row) {
    const float2 own = lane.template backward<kUndoesSilu, /*kSplit=*/true>(
        row, lane.load_with_statistics(row), lane.load_from(dout, row), lane.load_prior(row),
        columns);
    if (group.column == 0 && row < norm.rows) sums[row] = own;
  });
  lane.add_parameter_gradients(columns);
  if constexpr (kUndoesSilu) lane.add_gate_bias_gradient(columns);
}

template <class T>
__global__ void __launch_bounds__(kMaxBlockThreads)
    remove_kernel(const __grid_constant__ NormView<T> norm, int lanes, const float2* sums) {
  await_previous_kernel();
  const RowGroup group(lanes);
  const NormLane<T> lane(norm, group);
  for_each_row(group, norm.rows, [&](int64_t row) {
    if (row < norm.rows) lane.remove(row, sums[row]);
  });
}

}  // namespace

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
    launch_over_rows(
        device, kName,
        norm.gate_before_silu ? carry_back_kernel<T, true> : carry_back_kernel<T, false>, view,
        sums, dout.data<T>());
    norm.split.all_reduce(norm.split.sums);
    launch_over_rows(device, kName, remove_kernel<T>, view, sums);
  });
}

}  // namespace hastu::ops::gpu
