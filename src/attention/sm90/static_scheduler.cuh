// The static tile scheduler. For a small batch of short sequences, the kernel that builds the work
// list would take an eighth of the forward pass. So each block's producer warp works out its own
// tiles from the offsets.
//
// A tile's level is the number of steps that it takes under a causal mask, so a sequence with n
// tiles has one at each level from n down to 1. Tiles are numbered level by level from the top,
// which puts the longest first. Those of the padding rows come last.
#pragma once

#include "attention/gpu/batch.h"
#include "attention/gpu/fragment.cuh"
#include "attention/gpu/schedule.h"
#include "attention/gpu/tile_order.h"

namespace hastu::attention::sm90 {

// Used by a whole warp. Each lane looks after eight consecutive sequences.
template <int kRows>
class StaticTileScheduler {
 public:
  __device__ __forceinline__ explicit StaticTileScheduler(const gpu::Batch& batch) {
    int own = 0;
    int tallest = 0;
#pragma unroll
    for (int index = 0; index < kEach; ++index) {
      const int sequence = lane_index() * kEach + index;
      // Only a wrong maximum length lets a sequence have more tiles than a byte counts.
      const int tiles = sequence < batch.sequences ? min(tiles_of(batch, sequence), 255) : 0;
      levels_[index / 4] |= tiles << index % 4 * 8;
      own += tiles;
      tallest = max(tallest, tiles);
    }
    top_ = __reduce_max_sync(~0U, tallest);
    count_ = __reduce_add_sync(~0U, own) + tiles_of(batch, batch.sequences);
  }

  __device__ __forceinline__ int count() const {
    return count_;
  }

  // Its rows are empty only if the offsets are wrong.
  __device__ __forceinline__ gpu::WorkTile at(const gpu::Batch& batch, int index) const {
    int level = top_;
    for (; level > 0; --level) {
      const int tiles = __reduce_add_sync(~0U, __popc(reaching(level)));
      if (index < tiles) break;
      index -= tiles;
    }
    gpu::WorkTile tile =
        batch.packed_sequence(kPass, level > 0 ? sequence_at(level, index) : batch.sequences);
    const int length = tile.queries.length;
    const int rank = level > 0 ? ceil_div(length, kRows) - level : index;
    tile.rows = gpu::tile_rows(kPass, length, kRows, rank);
    return tile;
  }

 private:
  static constexpr gpu::Pass kPass = gpu::Pass::kForward;
  static constexpr int kEach = gpu::kMostStaticSequences / kWarpSize;
  static_assert(kEach == 8);

  __device__ __forceinline__ static int tiles_of(const gpu::Batch& batch, int sequence) {
    return ceil_div(batch.queries(sequence).length, kRows);
  }

  // Bit 8 b + 4 w is set if the sequence in byte b of word w has a tile at `level`.
  __device__ __forceinline__ uint32_t reaching(int level) const {
    const uint32_t each = level * 0x01010101U;
    return __vsetgeu4(levels_[0], each) | __vsetgeu4(levels_[1], each) << 4;
  }

  __device__ __forceinline__ int sequence_at(int level, int index) const {
    uint32_t bits = reaching(level);
    // An exclusive scan of the lanes' counts, with a ballot for each bit of them.
    int before = 0;
#pragma unroll
    for (int bit = 0; bit < 4; ++bit) {
      const uint32_t lanes = __ballot_sync(~0U, __popc(bits) >> bit & 1);
      before += __popc(lanes & ((1U << lane_index()) - 1)) << bit;
    }
    const int lane = __popc(__ballot_sync(~0U, before <= index)) - 1;
    bits = __shfl_sync(~0U, bits, lane);
    for (index -= __shfl_sync(~0U, before, lane); index > 0; --index) bits &= bits - 1;
    const int place = __ffs(bits) - 1;
    return lane * kEach + place / 8 + place % 8;
  }

  uint32_t levels_[2] = {};  // a byte a sequence
  int top_ = 0;
  int count_ = 0;
};

}  // namespace hastu::attention::sm90
