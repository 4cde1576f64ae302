// The tile scheduler's work lists, one for each pass, which a small kernel builds on the device.
#pragma once

#include <iterator>
#include <span>

#include "attention/attention.h"
#include "attention/gpu/pass.h"

namespace hastu::attention::gpu {

// Up to here a sequence has so few large tiles that most warpgroups of a block would idle.
inline constexpr int kShortSequence = 512;
// The largest batch that needs no list: see sm90/static_scheduler.cuh.
inline constexpr int kMostStaticSequences = 256;

// The list of `pass` within a schedule of schedule_bytes().
TileList tile_list(const Problem& problem, const Tensor& schedule, Pass pass);
// The one list of a fused dQ and dK/dV kernel. It takes the memory of both passes' lists.
TileList joint_tile_list(const Problem& problem, const Tensor& schedule);

struct ListRequest {
  Pass pass;
  int rows_per_tile;  // a multiple of kRowAlignment
  bool joint = false;
};

// With `without_tiny`, the lists leave out what the warp kernel takes.
void build_tile_lists(const Device& device, const Problem& problem, const Tensor& schedule,
                      std::span<const ListRequest> requests, bool without_tiny);

#ifdef __CUDACC__
// Copies a tile with 16-byte stores. A plain assignment may be compiled to single bytes.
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
#endif

}  // namespace hastu::attention::gpu
