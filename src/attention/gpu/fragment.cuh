// The register layout of a warp's 16 rows of an MMA accumulator. mma.sync and wgmma agree on it, so
// everything between the GEMMs is written once for both generations.
//
// Lane 4 g + t holds rows g and g + 8, and of every 8 columns the pair 2 t, 2 t + 1. Its values are
// ordered by group of 8 columns, then row, then column. Rounded to 16 bits in that order, they are
// also the A operand of the next GEMM.
#pragma once

#include <cutlass/numeric_conversion.h>

#include <cute/tensor.hpp>

#include "attention/gpu/pass.h"
#include "gpu/warp.cuh"

namespace hastu::attention::gpu {

// A lane holds two rows, called `half` 0 and 1, and a quarter of the columns, numbered by `slot`.
__device__ __forceinline__ int lane_row(int half) {
  return lane_index() / 4 + 8 * half;
}
__device__ __forceinline__ int lane_column(int slot) {
  return 2 * (lane_index() % 4) + 8 * (slot / 2) + slot % 2;
}
HASTU_HOST_DEVICE constexpr int value_index(int half, int slot) {
  return 4 * (slot / 2) + 2 * half + slot % 2;
}
HASTU_HOST_DEVICE constexpr int half_of(int index) {
  return index / 2 % 2;
}
template <class Fragment>
inline constexpr int kSlotsOf = decltype(cute::size(std::declval<Fragment>()))::value / 2;

// One bit a slot, set if its column is less than `column`, for a tile that starts at
// `first_column`.
__device__ __forceinline__ uint32_t slots_before(int column, int first_column) {
  const int distance = max(column - first_column - lane_column(0), 0);
  return __funnelshift_lc(~0U, 0, 2 * (distance / 8) + min(distance % 8, 2));
}
__device__ __forceinline__ uint32_t slots_within(Interval columns, int first_column) {
  return slots_before(columns.end, first_column) & ~slots_before(columns.begin, first_column);
}

// The first row and column of a warp's fragment, within its sequence's score matrix.
struct FragmentPlace {
  const WorkTile& tile;
  int head;
  int row;
  int column;
};

// Two neighbouring columns, rounded to 16 bits, as one register of an operand.
template <class Element>
__device__ __forceinline__ uint32_t round_pair(float left, float right) {
  const auto pair = cutlass::NumericArrayConverter<Element, float, 2>()({left, right});
  return reinterpret_cast<const uint32_t&>(pair);
}

// to = from * scale, rounded to 16 bits.
template <class From, class To>
__device__ __forceinline__ void round_fragment(const From& from, To&& to, float scale = 1) {
  using Element = typename std::remove_reference_t<To>::value_type;
  auto pairs = cute::recast<cutlass::Array<Element, 2>>(to);
  const cutlass::NumericArrayConverter<Element, float, 2> convert;
#pragma unroll
  for (int pair = 0; pair < cute::size(pairs); ++pair) {
    pairs(pair) = convert({from(2 * pair) * scale, from(2 * pair + 1) * scale});
  }
}

}  // namespace hastu::attention::gpu
