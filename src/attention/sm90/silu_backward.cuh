// The fused SiLU backward. In a layer Q, K and V come out of a SiLU, so the epilogue multiplies dQ,
// dK or dV by its derivative while they are staged in shared memory. That saves a pass over all
// three.
//
// A warp takes its own 16 rows, one or two at a time, with eight columns in each lane that has any.
// The column sums, which are the gradient of the bias before the SiLU, stay in its registers.
#pragma once

#include "attention/gpu/fragment.cuh"
#include "attention/gpu/params.h"
#include "core/silu.h"

namespace hastu::attention::sm90 {

// The warp has written its rows to `tile`, from `tile_row` on. They are `rows` of `span`.
template <int kHeadDim, class Tile>
__device__ __forceinline__ void silu_backward(const gpu::SiluInput& input, gpu::Span span,
                                              Interval rows, int head, Tile tile, int tile_row) {
  using Element = typename Tile::value_type;
  constexpr int kColumns = 8;
  using Packed = cutlass::Array<Element, kColumns>;
  constexpr int kRowLanes = kHeadDim <= 128 ? 16 : 32;
  constexpr int kRowsAtOnce = kWarpSize / kRowLanes;
  constexpr int kIterations = kFragmentRows / kRowsAtOnce;
  const int column = lane_index() % kRowLanes * kColumns;
  const int row = lane_index() / kRowLanes;
  const int real_rows = column < input.head_dim ? rows.end - rows.begin - row : 0;

  const Element* first = static_cast<const Element*>(input.values) + head * input.head_stride +
                         (int64_t{span.begin} + rows.begin + row) * input.row_stride + column;
  uint4 inputs[kIterations];
#pragma unroll
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    const auto* from =
        reinterpret_cast<const uint4*>(first + iteration * kRowsAtOnce * input.row_stride);
    inputs[iteration] = iteration * kRowsAtOnce < real_rows ? __ldcs(from) : uint4{};
  }
  __syncwarp();

  const auto widen = [](uint4 bits) {
    return cutlass::NumericArrayConverter<float, Element, kColumns>()(
        reinterpret_cast<const Packed&>(bits));
  };
  float sums[kColumns] = {};
#pragma unroll
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    auto& stored = reinterpret_cast<uint4&>(tile(tile_row + row + iteration * kRowsAtOnce, column));
    auto gradient = widen(iteration * kRowsAtOnce < real_rows ? stored : uint4{});
    const auto values = widen(inputs[iteration]);
#pragma unroll
    for (int index = 0; index < kColumns; ++index) {
      gradient[index] *= Silu::of(values[index]).derivative();
      sums[index] += gradient[index];
    }
    const Packed rounded = cutlass::NumericArrayConverter<Element, float, kColumns>()(gradient);
    if (kHeadDim == kRowLanes * kColumns || column < kHeadDim)
      stored = reinterpret_cast<const uint4&>(rounded);
  }
  if (input.bias_gradient == nullptr || real_rows <= 0) return;
  auto* bias = reinterpret_cast<float4*>(input.bias_gradient + head * input.bias_stride + column);
  atomicAdd(bias, {sums[0], sums[1], sums[2], sums[3]});
  atomicAdd(bias + 1, {sums[4], sums[5], sums[6], sums[7]});
}

}  // namespace hastu::attention::sm90
