// A block's arithmetic by ldmatrix and mma.sync. add_step() takes in a pair of tiles, and
// epilogue() calls store(fragment, row, column) for each 16 rows of the warp's results.
#pragma once

#include "attention/sm80/mma.cuh"
#include "attention/sm80/tile.cuh"
#include "lab/ladder/softmax.cuh"
#include "lab/ladder/stream.cuh"

namespace hastu::lab::ladder {

namespace sm80 = attention::sm80;
using Mma = sm80::WarpMma<Bf16>;

template <class Shape>
using MmaAccumulator = decltype(cute::partition_fragment_C(Mma{}, Shape{}));

__device__ __forceinline__ int warp_index() {
  return threadIdx.x / kWarpSize;
}

template <class Problem>
class MmaMath;

// Each of four warps has a quarter of the output tile.
template <>
class MmaMath<Gemm> {
 public:
  using Element = Bf16;
  using Tiling = GemmTiling<128, 128, 64>;
  template <int kRows>
  using Tile = sm80::SharedTile<Bf16, kRows, Tiling::kWidth>;
  static constexpr int kThreads = 128, kStages = 3;

  __device__ __forceinline__ MmaMath() { cute::clear(accumulator_); }

  __device__ __forceinline__ void add_step(const Tiling&, const WorkTile&, int, std::byte,
                                           Tile<128>& a, Tile<128>& b) {
    sm80::mma_ss<Mma>(a.rows<kSide>(warp_index() / 2), b.rows<kSide>(warp_index() % 2),
                      accumulator_, true);
  }

  template <class Store>
  __device__ __forceinline__ void epilogue(Store store) {
#pragma unroll
    for (int m = 0; m < kSide / kFragmentRows; ++m) {
      store(accumulator_(cute::_, m, cute::_), warp_index() / 2 * kSide + m * kFragmentRows,
            warp_index() % 2 * kSide);
    }
  }

 private:
  static constexpr int kSide = 64;

  MmaAccumulator<cute::Shape<cute::Int<kSide>, cute::Int<kSide>>> accumulator_;
};

// Each of four warps has 32 queries, so that what it reads from shared memory serves twice.
template <>
class MmaMath<Attention> {
 public:
  static constexpr int kKeys = 32;  // with more, the registers run out
  using Element = Bf16;
  using Tiling = AttentionTiling<128, kKeys>;
  template <int kRows>
  using Tile = sm80::SharedTile<Bf16, kRows, kHeadDim>;
  static constexpr int kThreads = 128, kStages = 2;

  __device__ __forceinline__ MmaMath() { cute::clear(accumulator_); }

  __device__ __forceinline__ void add_step(const Tiling& tiling, const WorkTile& work, int step,
                                           Tile<128>& q, Tile<kKeys>& k, Tile<kKeys>& v) {
    using cute::_;
    using ScoreShape = cute::Shape<cute::Int<kWarpRows>, cute::Int<kKeys>>;
    MmaAccumulator<ScoreShape> scores;
    sm80::mma_ss<Mma>(q.rows<kWarpRows>(warp_index()), k.view(), scores);
#pragma unroll
    for (int m = 0; m < kFragments; ++m) {
      if (tiling.is_masked(step))
        apply_causal_mask(scores(_, m, _), work.row + row_of(m), Tiling::first(work, step).row);
      softmax_[m].exponentiate(scores(_, m, _));
      softmax_[m].rescale(accumulator_(_, m, _));
    }
    sm80::mma_rs<Mma>(sm80::round_to_operand<Mma, ScoreShape>(scores), v.transposed(),
                      accumulator_);
  }

  template <class Store>
  __device__ __forceinline__ void epilogue(Store store) {
#pragma unroll
    for (int m = 0; m < kFragments; ++m) {
      softmax_[m].normalise(accumulator_(cute::_, m, cute::_));
      store(accumulator_(cute::_, m, cute::_), row_of(m), 0);
    }
  }

 private:
  static constexpr int kFragments = 2, kWarpRows = kFragments * kFragmentRows;

  __device__ __forceinline__ static int row_of(int fragment) {
    return warp_index() * kWarpRows + fragment * kFragmentRows;
  }

  OnlineSoftmax softmax_[kFragments];
  MmaAccumulator<cute::Shape<cute::Int<kWarpRows>, cute::Int<kHeadDim>>> accumulator_;
};

}  // namespace hastu::lab::ladder
