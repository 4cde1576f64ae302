// The copy of V that the FP8 kernel streams. An 8-bit wgmma needs a K-major B operand, so a small
// kernel transposes V once beforehand, instead of every block doing so for every tile.
//
// A tile is 128 keys of one head of one sequence, padded with zeros, exactly as it is to lie in
// shared memory: a row of 128 bytes for each column, its 16-byte chunks swizzled. Within a chunk
// the keys are in the order in which the lanes hold their scores, so those need no shuffle.
#pragma once

#include <cstddef>

#include "attention/attention.h"
#include "attention/gpu/pass.h"

namespace hastu::attention::gpu {

class TransposedValues {
 public:
  static constexpr int kTileKeys = 128;
  static constexpr int kChunkKeys = 16;

  // Lane t of four has the scores of keys 2t, 2t + 1, 2t + 8 and 2t + 9, and multiplies them with
  // bytes 4t to 4t + 3.
  HASTU_HOST_DEVICE static constexpr int key_in_chunk(int byte) {
    return 2 * (byte / 4) + byte % 2 + 8 * (byte / 2 % 2);
  }
  HASTU_HOST_DEVICE static constexpr int chunk_offset(int column, int chunk) {
    return column * kTileKeys + (chunk ^ column % 8) * kChunkKeys;
  }

  TransposedValues() = default;
  // `columns` is the kernel's head dimension. Sequences are placed as in DsWorkspace.
  TransposedValues(const Problem& problem, int columns, void* memory)
      : memory_(static_cast<std::byte*>(memory)),
        tiles_(problem.v.size(0) / kTileKeys + problem.key_offsets.size(0)),
        heads_(static_cast<int>(problem.v.size(1))),
        columns_(columns) {}

  int64_t tiles() const { return tiles_; }  // of a head; no batch has more
  int columns() const { return columns_; }
  size_t bytes() const { return heads_ * tiles_ * columns_ * kTileKeys; }

  HASTU_HOST_DEVICE std::byte* tile(const WorkTile& work, int head, int key) const {
    const int index = work.keys.begin / kTileKeys + work.sequence + key / kTileKeys;
    return memory_ + (head * tiles_ + index) * (columns_ * kTileKeys);
  }

 private:
  std::byte* memory_ = nullptr;
  int64_t tiles_ = 0;
  int heads_ = 0;
  int columns_ = 0;
};

// Only in builds with sm90. `key_tiles` has kTileKeys rows a tile.
void transpose_values(const Device& device, const Tensor& v, TileList key_tiles,
                      const TransposedValues& to);

}  // namespace hastu::attention::gpu
