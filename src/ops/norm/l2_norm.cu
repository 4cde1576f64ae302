// Eight lanes own a row, and read it twice: for its length, and again from the cache to scale it.
#include "gpu/launch.cuh"
#include "ops/lane_math.cuh"
#include "ops/norm/l2_norm.h"

namespace hastu::ops::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kLanes = 8;
constexpr int kColumnStep = kLanes * kLaneColumns;

// Lanes without work read and write nothing, but take part in the sums.
struct Share {
  int64_t row, partner;  // the partner is its row on the other side
  int first_column;
  int read_end, write_end;
};

__device__ __forceinline__ Share share_of_thread(int64_t rows, int width, const int32_t* partners) {
  const int64_t row = (int64_t{blockIdx.x} * kThreads + threadIdx.x) / kLanes;
  const int64_t partner = row >= rows ? -1 : partners != nullptr ? partners[row] : row;
  return {row, partner, static_cast<int>(threadIdx.x % kLanes * kLaneColumns),
          partner >= 0 ? width : 0, row < rows ? width : 0};
}

LaunchShape shape_for(const Tensor& rows) {
  return {.blocks = dim3(ceil_div(rows.size(0), kThreads / kLanes)), .threads = kThreads};
}

__global__ void __launch_bounds__(kThreads)
    normalize_kernel(AnyFloats x, const int32_t* sources, AnyFloats out, int64_t rows, int width) {
  await_previous_kernel();
  const auto [row, source, first, read_end, write_end] = share_of_thread(rows, width, sources);

  float squares = 0;
  for (int column = first; column < read_end; column += kColumnStep) {
    const LaneValues values = x.load(source * width + column);
    squares += dot(values, values);
  }
  const float scale = detail::inverse_length(sum_within_group<kLanes>(squares));

  for (int column = first; column < write_end; column += kColumnStep) {
    LaneValues values = source >= 0 ? x.load(source * width + column) : LaneValues{};
#pragma unroll
    for (int index = 0; index < kLaneColumns; ++index) values[index] *= scale;
    out.store(row * width + column, values);
  }
}

__global__ void __launch_bounds__(kThreads)
    normalize_backward_kernel(AnyFloats x, const int32_t* uses, AnyFloats out_gradient,
                              AnyFloats x_gradient, int64_t rows, int width) {
  await_previous_kernel();
  const auto [row, use, first, read_end, write_end] = share_of_thread(rows, width, uses);

  float squares = 0;
  float alignment = 0;
  for (int column = first; column < read_end; column += kColumnStep) {
    const LaneValues values = x.load(row * width + column);
    squares += dot(values, values);
    alignment += dot(values, out_gradient.load(use * width + column));
  }
  squares = sum_within_group<kLanes>(squares);
  const float scale = detail::inverse_length(squares);
  const float radial = detail::radial_part(squares, sum_within_group<kLanes>(alignment));

  for (int column = first; column < write_end; column += kColumnStep) {
    LaneValues gradient{};
    if (use >= 0) {
      const LaneValues values = x.load(row * width + column);
      gradient = out_gradient.load(use * width + column);
#pragma unroll
      for (int index = 0; index < kLaneColumns; ++index) {
        gradient[index] = scale * (gradient[index] - radial * values[index]);
      }
    }
    x_gradient.store(row * width + column, gradient);
  }
}

}  // namespace

void l2_normalize(const Device& device, const Tensor& x, const Tensor& out,
                  const int32_t* sources) {
  launch(device, "the L2 norm", normalize_kernel, shape_for(out), AnyFloats(x), sources,
         AnyFloats(out), out.size(0), static_cast<int>(x.size(1)));
}

void l2_normalize_backward(const Device& device, const Tensor& x, const Tensor& out_gradient,
                           const Tensor& x_gradient, const int32_t* uses) {
  launch(device, "the L2 norm's backward pass", normalize_backward_kernel, shape_for(x),
         AnyFloats(x), uses, AnyFloats(out_gradient), AnyFloats(x_gradient), x.size(0),
         static_cast<int>(x.size(1)));
}

}  // namespace hastu::ops::gpu
