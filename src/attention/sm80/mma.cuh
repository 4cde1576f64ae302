// A warp's GEMMs, by ldmatrix and mma.sync. As with wgmma, "ss" takes both operands from shared
// memory, and "rs" takes A from registers.
#pragma once

#include "attention/gpu/fragment.cuh"

namespace hastu::attention::sm80 {

// One warp's MMA, 16 columns at a time: what one ldmatrix reads.
template <class Element>
using WarpMma =
    cute::TiledMMA<cute::MMA_Atom<std::conditional_t<std::is_same_v<Element, cutlass::half_t>,
                                                     cute::SM80_16x8x16_F32F16F16F32_TN,
                                                     cute::SM80_16x8x16_F32BF16BF16F32_TN>>,
                   cute::Layout<cute::Shape<cute::_1, cute::_1, cute::_1>>,
                   cute::Tile<cute::_16, cute::_16, cute::_16>>;

using RowMatrices = cute::SM75_U32x4_LDSM_N;
using TransposedMatrices = cute::SM75_U16x8_LDSM_T;

// c += a b' for a warp. a(k) gives the A fragment for [16 k, 16 k + 16) of K, and `Matrices` says
// how to read b from shared memory.
template <class Mma, class Matrices, class A, class Tile, class Accumulator>
__device__ __forceinline__ void mma_over_k(A a, Tile b_tile, Accumulator& c) {
  using cute::_;
  using Element = typename Mma::ValTypeB;
  const auto load = cute::make_tiled_copy_B(cute::Copy_Atom<Matrices, Element>{}, Mma{});
  const auto mine = load.get_slice(lane_index());
  const auto source = mine.partition_S(b_tile);
  auto b = cute::make_tensor<Element>(cute::partition_shape_B(Mma{}, cute::shape(b_tile)));
#pragma unroll
  for (int k = 0; k < cute::size<2>(b); ++k) {
    cute::copy(load, source(_, _, k), mine.retile_D(b)(_, _, k));
    cute::gemm(Mma{}, a(k), b(_, _, k), c);
  }
}

// c = a b', or c += a b', with both in shared memory.
template <class Mma, class RowTile, class ColumnTile, class Accumulator>
__device__ __forceinline__ void mma_ss(RowTile a_tile, ColumnTile b_tile, Accumulator& c,
                                       bool add = false) {
  using cute::_;
  using Element = typename Mma::ValTypeA;
  const auto load = cute::make_tiled_copy_A(cute::Copy_Atom<RowMatrices, Element>{}, Mma{});
  const auto mine = load.get_slice(lane_index());
  const auto source = mine.partition_S(a_tile);
  auto a = cute::make_tensor<Element>(cute::partition_shape_A(Mma{}, cute::shape(a_tile)));
  const auto read_a = [&](int k) {
    cute::copy(load, source(_, _, k), mine.retile_D(a)(_, _, k));
    return a(_, _, k);
  };
  if (!add) cute::clear(c);
  mma_over_k<Mma, RowMatrices>(read_a, b_tile, c);
}

// Registers for an A operand of [rows, K].
template <class Mma, class Shape>
__device__ __forceinline__ auto make_operand() {
  return cute::make_tensor<typename Mma::ValTypeA>(cute::partition_shape_A(Mma{}, Shape{}));
}

template <class Mma, class Shape, class Accumulator>
__device__ __forceinline__ auto round_to_operand(const Accumulator& c) {
  using cute::_;
  auto a = make_operand<Mma, Shape>();
#pragma unroll
  for (int m = 0; m < cute::size<1>(a); ++m) gpu::round_fragment(c(_, m, _), a(_, m, _));
  return a;
}

// c += a b, with a in registers.
template <class Mma, class Operand, class Tile, class Accumulator>
__device__ __forceinline__ void mma_rs(const Operand& a, Tile b_transposed, Accumulator& c) {
  mma_over_k<Mma, TransposedMatrices>([&](int k) { return a(cute::_, cute::_, k); }, b_transposed,
                                      c);
}

}  // namespace hastu::attention::sm80
