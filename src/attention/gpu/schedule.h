// Builds the passes' tile lists on the device.
#pragma once

#include <span>

#include "attention/attention.h"
#include "attention/gpu/pass.h"

namespace hastu::attention::gpu {

// Up to here a sequence has so few large tiles that most warpgroups of a block would idle.
inline constexpr int kShortSequence = 512;
// Of a batch that has no lists: see sm90/unlisted_tiles.cuh.
inline constexpr int kMostUnlistedSequences = 256;

// The list of `pass` within a schedule of schedule_bytes().
TileList tile_list(const Problem& problem, const Tensor& schedule, Pass pass);
// The dQ pass's list when it also has the dK and dV pass's tiles, and with them its room.
TileList joint_tile_list(const Problem& problem, const Tensor& schedule);

struct ListRequest {
  Pass pass;
  int rows_per_tile;  // a multiple of kRowAlignment
  bool joint = false;
};

void build_tile_lists(const Device& device, const Problem& problem, const Tensor& schedule,
                      std::span<const ListRequest> requests);

}  // namespace hastu::attention::gpu
