// As many blocks as the GPU holds at once loop over the rows, each loading its next rows before it
// works on the current ones.

#include "ops/norm/norm.cuh"

namespace hastu::ops::gpu {
namespace {

// Unless it is told that one block is enough, ptxas spills to fit two.
template <class T>
__global__ void __launch_bounds__(kMaxBlockThreads, 1)
    norm_forward_kernel(const __grid_constant__ NormView<T> norm, int lanes, T* out) {
  await_previous_kernel();
  const RowGroup group(lanes);
  const NormLane<T> lane(norm, group);
  const int step = gridDim.x * group.rows;
  int64_t row = blockIdx.x * group.rows + group.row;
  NormRow next = lane.load(row);
  for (; row - group.row < norm.rows; row += step) {
    NormRow current = next;
    next = lane.load(row + step);
    lane.measure(row, current);
    lane.store_to(out, row, lane.output(row, current));
  }
}

template <class T, bool kUndoesSilu>
__global__ void __launch_bounds__(kMaxBlockThreads)
    norm_backward_kernel(const __grid_constant__ NormView<T> norm, int lanes, const T* dout) {
  await_previous_kernel();
  const RowGroup group(lanes);
  const NormLane<T> lane(norm, group);
  struct Loaded {
    NormRow row;
    PackedLane dout, prior;
  };
  const auto load = [&](int64_t row) {
    return Loaded{lane.load_with_statistics(row), lane.load_from(dout, row),
                  kUndoesSilu ? PackedLane{} : lane.load_prior(row)};
  };
  const int step = gridDim.x * group.rows;
  int64_t row = blockIdx.x * group.rows + group.row;
  Loaded next = load(row);
  NormSums sums;
  for (; row - group.row < norm.rows; row += step) {
    const Loaded current = next;
    next = load(row + step);
    lane.template backward<kUndoesSilu>(row, current.row, current.dout, current.prior, sums);
  }
  lane.add_parameter_gradients(sums);
  if constexpr (kUndoesSilu) lane.add_gate_bias_gradient(sums);
}

}  // namespace

void norm_forward(const Device& device, const Norm& norm, const Tensor& out) {
  visit_element_type(out.dtype(), [&]<class T>(T) {
    launch_over_rows(device, "a norm", norm_forward_kernel<T>, NormView<T>(norm), out.data<T>());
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

}  // namespace hastu::ops::gpu
