// A WorkTile, written in 16-byte pieces.
#pragma once

#include <iterator>

#include "attention/gpu/pass.h"

namespace hastu::attention::gpu {

// A plain assignment may be compiled to single bytes.
__device__ __forceinline__ void store_tile(const WorkTile& tile, WorkTile* place) {
  struct Quads {
    int4 each[sizeof(WorkTile) / sizeof(int4)];
  };
  const auto quads = __builtin_bit_cast(Quads, tile);
#pragma unroll
  for (int index = 0; index < std::size(quads.each); ++index) {
    reinterpret_cast<int4*>(place)[index] = quads.each[index];
  }
}

}  // namespace hastu::attention::gpu
