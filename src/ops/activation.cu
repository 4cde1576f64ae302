#include "ops/activation_functions.h"
#include "ops/row_group.cuh"

namespace hastu::ops::gpu {
namespace {

constexpr int kThreads = 256;

template <class T, class Function>
__global__ void __launch_bounds__(kThreads) activate_kernel(const T* input, T* out, int64_t count) {
  await_previous_kernel();
  const int64_t first = (int64_t{blockIdx.x} * kThreads + threadIdx.x) * kLaneColumns;
  if (first >= count) return;
  LaneValues values = unpack<T>(load_lane(input + first));
#pragma unroll
  for (int index = 0; index < kLaneColumns; ++index)
    values[index] = Function::of(values[index]).value;
  store_lane(out + first, pack<T>(values));
}

// Block (x, y) takes strip x of the columns, `lanes` threads wide, and its share y of the rows.
template <class T, class Function>
__global__ void __launch_bounds__(kThreads)
    activation_backward_kernel(T* gradient, const T* input, float* bias_gradient,
                               const int32_t* real_rows, int64_t rows, int width, int lanes) {
  await_previous_kernel();
  const RowGroup group(lanes);
  const int strip = blockIdx.x * lanes * kLaneColumns;
  const int column = strip + group.column;
  const int64_t end = column < width ? std::min<int64_t>(*real_rows, rows) : 0;
  LaneValues sums{};
  for (int64_t row = blockIdx.y * group.rows + group.row; row < end;
       row += gridDim.y * group.rows) {
    const int64_t first = row * width + column;
    const PackedLane linear = input != nullptr ? load_lane(input + first) : PackedLane{};
    LaneValues dout = unpack<T>(load_lane(gradient + first));
    if (input != nullptr) {
      const LaneValues values = unpack<T>(linear);
#pragma unroll
      for (int index = 0; index < kLaneColumns; ++index) {
        dout[index] *= Function::of(values[index]).derivative();
      }
      store_lane(gradient + first, pack<T>(dout));
    }
#pragma unroll
    for (int index = 0; index < kLaneColumns; ++index) sums[index] += dout[index];
  }
  if (bias_gradient != nullptr) {
    group.add_column_sums(sums, bias_gradient + strip,
                          std::min(width - strip, lanes * kLaneColumns));
  }
}

template <class Visitor>
void visit_types(DType dtype, Activation kind, Visitor visit) {
  visit_element_type(dtype, [&](auto element) {
    visit_activation(kind, [&](auto function) { visit(element, function); });
  });
}

}  // namespace

void activate(const Device& device, Activation kind, const Tensor& input, const Tensor& out) {
  const int64_t count = input.elements();
  visit_types(input.dtype(), kind, [&]<class T, class Function>(T, Function) {
    launch(device, "an activation", activate_kernel<T, Function>,
           {dim3(ceil_div(count, kThreads * kLaneColumns)), dim3(kThreads)}, input.data<T>(),
           out.data<T>(), count);
  });
}

void activation_backward(const Device& device, const ActivationBackward& pass) {
  if (pass.gradient.elements() == 0) return;
  const int64_t rows = pass.gradient.size(0);
  const auto width = static_cast<int>(pass.gradient.size(1));
  const int lanes = std::min(lanes_for(width), kWarpSize);
  const int strips = ceil_div(width, lanes * kLaneColumns);
  visit_types(pass.gradient.dtype(), pass.kind, [&]<class T, class Function>(T, Function) {
    const int resident = resident_blocks(device, activation_backward_kernel<T, Function>, kThreads);
    const auto shares =
        std::min<int64_t>(ceil_div(rows, kThreads / lanes), std::max(resident / strips, 1));
    launch(device, "an activation's backward pass", activation_backward_kernel<T, Function>,
           {dim3(strips, shares), dim3(kThreads)}, pass.gradient.data<T>(), pass.input.data<T>(),
           pass.bias_gradient.data<float>(), pass.real_rows.data<int32_t>(), rows, width, lanes);
  });
}

}  // namespace hastu::ops::gpu
