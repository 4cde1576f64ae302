// A block's arithmetic by wgmma, in two warpgroups of 64 rows. add_step() and epilogue() are as in
// mma_math.cuh; the specialised kernels call the pieces themselves, to overlap them.
#pragma once

#include "attention/sm90/fp8_activation.cuh"
#include "gpu/sm90/swizzled_tile.cuh"
#include "gpu/sm90/wgmma.cuh"
#include "lab/ladder/softmax.cuh"
#include "lab/ladder/stream.cuh"

namespace hastu::lab::ladder {

namespace sm90 = attention::sm90;
using E4m3 = cutlass::float_e4m3_t;

inline constexpr int kWarpgroups = 2;

__device__ __forceinline__ int warpgroup_index() {
  return warp_uniform(threadIdx.x / kWarpgroupSize);
}
__device__ __forceinline__ int warp_row() {
  return threadIdx.x / kWarpSize * kFragmentRows;
}

// A warpgroup's rows of a tile, as the left operand of `Mma`.
template <class Mma, class Tile>
__device__ __forceinline__ auto own_rows(Tile& tile, int warpgroup) {
  const auto all = Mma{}.get_slice(0).partition_fragment_A(tile.view());
  return cute::make_tensor(
      all(cute::_, warpgroup, cute::_).data(),
      cute::make_layout(cute::layout<0>(all), cute::Layout<cute::_1, cute::_0>{},
                        cute::layout<2>(all)));
}

template <class Problem, class Element = Bf16>
class WgmmaMath;

template <class Number>
class WgmmaMath<Gemm, Number> {
 public:
  using Element = Number;
  using Tiling = GemmTiling<128, 256, 128 / sizeof(Element)>;
  template <int kRows>
  using Tile = SwizzledTile<Element, kRows, Tiling::kWidth>;
  static constexpr int kThreads = kWarpgroups * kWarpgroupSize, kStages = 4;

  __device__ __forceinline__ void issue_gemm(int step, Tile<128>& a, Tile<256>& b) {
    cute::warpgroup_arrive();
    issue_wgmma<Mma>(own_rows<Mma>(a, warpgroup_), b.view(), accumulator_, step > 0);
    cute::warpgroup_commit_batch();
  }

  __device__ __forceinline__ void add_step(const Tiling&, const WorkTile&, int step, std::byte,
                                           Tile<128>& a, Tile<256>& b) {
    issue_gemm(step, a, b);
    cute::warpgroup_wait<0>();
  }

  template <class Store>
  __device__ __forceinline__ void epilogue(Store store) {
    cute::warpgroup_fence_operand(accumulator_);
    store(accumulator_, warp_row(), 0);
  }

 private:
  using Mma = decltype(cute::make_tiled_mma(
      cute::GMMA::ss_op_selector<Element, Element, float,
                                 cute::Shape<cute::_64, cute::_256, cute::Int<Tiling::kWidth>>>()));

  const int warpgroup_ = warpgroup_index();
  decltype(cute::partition_fragment_C(Mma{}, cute::Shape<cute::_64, cute::_256>{})) accumulator_;
};

template <class Number>
class WgmmaMath<Attention, Number> {
  static constexpr bool kFp8 = sizeof(Number) == 1;
  using Square = cute::Shape<cute::_64, cute::_128>;  // of a warpgroup's S, and of its O
  using Shape = cute::Shape<cute::_64, cute::_128, cute::_128>;
  using QkMma =
      decltype(cute::make_tiled_mma(cute::GMMA::ss_op_selector<Number, Number, float, Shape>()));
  using PvMma = decltype(cute::make_tiled_mma(
      cute::GMMA::rs_op_selector < Number, Number, float, Shape, cute::GMMA::Major::K,
      kFp8 ? cute::GMMA::Major::K : cute::GMMA::Major::MN > ()));

 public:
  using Element = Number;
  using Tiling = AttentionTiling<128, 128>;
  template <int kRows>
  using Tile = SwizzledTile<Element, kRows, kHeadDim>;
  using Scores = decltype(cute::partition_fragment_C(QkMma{}, Square{}));
  static constexpr int kThreads = kWarpgroups * kWarpgroupSize, kStages = 3;

  __device__ __forceinline__ WgmmaMath() { cute::clear(accumulator_); }

  __device__ __forceinline__ void issue_qk_gemm(Tile<128>& q, Tile<128>& k, Scores& scores) {
    cute::warpgroup_arrive();
    issue_wgmma<QkMma>(own_rows<QkMma>(q, warpgroup_), k.view(), scores, false);
    cute::warpgroup_commit_batch();
  }

  // After the wait for the QK GEMM.
  __device__ __forceinline__ void softmax(Scores& scores, bool on_diagonal) {
    cute::warpgroup_fence_operand(scores);
    if (on_diagonal) apply_causal_mask(scores, warp_row(), 0);
    softmax_.exponentiate<kFp8 ? 8 : 0>(scores);
    cute::warpgroup_fence_operand(scores);
  }

  // After the wait for the previous step's PV GEMM.
  __device__ __forceinline__ void rescale_and_convert(const Scores& scores) {
    fence_registers();
    softmax_.rescale(accumulator_);
    if constexpr (kFp8) {
      sm90::Fp8Activation::round(scores, p_);
    } else {
      gpu::round_fragment(scores, p_);
    }
  }

  __device__ __forceinline__ void issue_pv_gemm(Tile<128>& v) {
    fence_registers();
    cute::warpgroup_arrive();
    issue_wgmma<PvMma>(p_, v.transposed(), accumulator_, true);
    cute::warpgroup_commit_batch();
  }

  __device__ __forceinline__ void add_step(const Tiling& tiling, const WorkTile&, int step,
                                           Tile<128>& q, Tile<128>& k, Tile<128>& v) {
    Scores scores;
    issue_qk_gemm(q, k, scores);
    cute::warpgroup_wait<0>();
    softmax(scores, tiling.is_masked(step));
    rescale_and_convert(scores);
    issue_pv_gemm(v);
    cute::warpgroup_wait<0>();
  }

  template <class Store>
  __device__ __forceinline__ void epilogue(Store store) {
    fence_registers();
    softmax_.normalise(accumulator_);
    store(accumulator_, warp_row(), 0);
  }

 private:
  // Keeps the compiler from moving its own use of registers across an asynchronous wgmma.
  __device__ __forceinline__ void fence_registers() {
    auto words = cute::recast<uint32_t>(p_);
    cute::warpgroup_fence_operand(words);
    cute::warpgroup_fence_operand(accumulator_);
  }

  const int warpgroup_ = warpgroup_index();
  OnlineSoftmax softmax_;
  decltype(cute::make_tensor<Element>(cute::partition_shape_A(PvMma{}, Square{}))) p_;
  decltype(cute::partition_fragment_C(PvMma{}, Square{})) accumulator_;
};

}  // namespace hastu::lab::ladder
