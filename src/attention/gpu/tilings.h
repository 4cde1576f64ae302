// Every kernel's tile sizes, each with its reason. They were timed on an H100.
#pragma once

#include "attention/gpu/page_table.h"
#include "attention/gpu/variant.h"

namespace hastu::attention {

namespace sm90 {

struct Tiling {
  int warpgroups;                      // consumers, with 64 rows each
  int columns;                         // of a streamed tile
  int blocks = 1;                      // on an SM
  bool resident_in_registers = false;  // as A operands: less shared-memory traffic, more registers
  bool overlap = false;                // a step's activation overlaps the previous step's PV GEMM
  int slices = 1;                      // or one slice's activation overlaps the previous slice's
  bool paired = false;                 // one warpgroup for dV and one for dK: see sm90/config.cuh
  bool outputs_in_stages = false;      // outputs leave through pipeline stages: see sm90/kernel.cuh
  bool own_histograms = false;         // for each warp: see gpu/bias_gradient.cuh

  constexpr int row_tiles() const { return paired ? 1 : warpgroups; }
  constexpr int rows() const { return 64 * row_tiles(); }
};

constexpr Tiling tiling_for(gpu::Variant variant) {
  const auto [pass, head_dim, traits] = variant;
  const bool gradients = gpu::accumulates_ds(pass);

  // Bound by memory, so the tile matters little; 64 columns are a strip of the DsWorkspace.
  if (pass == gpu::Pass::kStoredQueryGradient) {
    return {.warpgroups = 2, .columns = 64, .outputs_in_stages = true};
  }
  // With fewer columns, the GEMMs would be bound by shared memory's bandwidth.
  if (variant.has(gpu::trait::kFp8)) {
    if (head_dim < 256) return {.warpgroups = 3, .columns = 128, .slices = 2};
    return {.warpgroups = 2, .columns = 128, .slices = 4, .outputs_in_stages = true};
  }
  // Look-ups need registers, and the tables' gradients shared memory.
  if (variant.has(gpu::trait::kBias)) {
    if (head_dim == 256) return {.warpgroups = 2, .columns = 32};
    if (variant.has(gpu::trait::kPages)) {
      return {.warpgroups = 1, .columns = gpu::kChunkRows, .blocks = head_dim == 128 ? 2 : 3};
    }
    // Warpgroups that share the streamed tiles gain a sixth on long sequences.
    if (head_dim == 128) {
      return {.warpgroups = gradients ? 2 : 3, .columns = gpu::rows_are_queries(pass) ? 64 : 32};
    }
    if (pass == gpu::Pass::kForward) return {.warpgroups = 1, .columns = 64, .blocks = 3};
    return {.warpgroups = 1, .columns = 64, .blocks = 2, .own_histograms = true};
  }
  // A work tile is only a step or two, so other blocks must hide its latency: as many as fit.
  if (variant.has(gpu::trait::kShortTiles)) {
    if (pass == gpu::Pass::kForward) return {.warpgroups = 1, .columns = 64, .blocks = 4};
    return {.warpgroups = 1, .columns = 64, .blocks = head_dim == 64 ? 2 : 3};
  }
  if (head_dim > 128) {
    // Overlapping would need more than the four stages that fit.
    if (gpu::has_two_outputs(pass)) {
      return {.warpgroups = 2, .columns = 64, .paired = true, .outputs_in_stages = true};
    }
    // At 256, Q and dO take 128 KiB, which leaves four tiles of 48 columns.
    if (gradients) return {.warpgroups = 2, .columns = head_dim == 256 ? 48 : 64};
    return {.warpgroups = 2, .columns = 64, .overlap = true, .outputs_in_stages = true};
  }
  // Page look-ups take the producer so many registers that three consumers have room for 64
  // columns.
  if (variant.has(gpu::trait::kPages)) {
    if (head_dim == 128) return {.warpgroups = 3, .columns = 64, .slices = 2};
    return {.warpgroups = 2, .columns = 128, .overlap = true};
  }
  // Three warpgroups hide one another's activations best, wherever 160 registers are enough.
  if (!gradients) return {.warpgroups = 3, .columns = 128, .slices = 2};
  if (head_dim <= 64) return {.warpgroups = 3, .columns = 64, .slices = 2};
  return {.warpgroups = 2,
          .columns = 64,
          .resident_in_registers = gpu::rows_are_queries(pass),
          .slices = 2};
}

}  // namespace sm90

namespace sm80 {

struct Tiling {
  int warps;
  int rows_per_warp;  // with 32, each B fragment read from shared memory feeds two MMAs
  int columns;        // of a streamed tile
  int stages = 2;     // with 1, copies do not overlap the block's own arithmetic

  constexpr int rows() const { return warps * rows_per_warp; }
  bool operator==(const Tiling&) const = default;
};

// Registers decide: they hold the output accumulators, S and dP.
constexpr Tiling tiling_for(gpu::Variant variant) {
  const auto [pass, head_dim, traits] = variant;
  // Small tiles waste less of a short sequence, and leave room for a bias's look-ups.
  const bool small = variant.has(gpu::trait::kShortTiles | gpu::trait::kBias);
  // The stored passes have one output, as the forward pass has, and the last has no scores.
  if (pass == gpu::Pass::kStoredQueryGradient && head_dim == 128) {
    return {.warps = 4, .rows_per_warp = 32, .columns = 64};
  }
  if (gpu::uses_ds_workspace(pass)) return tiling_for({gpu::Pass::kForward, head_dim, traits});
  // Beside 64 KiB of resident rows, these let two blocks share an H100's SM.
  if (head_dim == 256 && gpu::accumulates_ds(pass) && !small) {
    return {.warps = 4, .rows_per_warp = 16, .columns = 16};
  }
  if (head_dim == 256 || small) return {.warps = 4, .rows_per_warp = 16, .columns = 32};
  if (pass == gpu::Pass::kForward) {
    return {.warps = 4, .rows_per_warp = 32, .columns = head_dim <= 64 ? 64 : 32};
  }
  const bool crowded = head_dim == 128 && pass == gpu::Pass::kKeyValueGradient;
  return {.warps = 4, .rows_per_warp = 16, .columns = crowded ? 32 : 64};
}

// For Kernel::kSm80Small. The rows are the same, and so is the plan.
constexpr Tiling small_tiling_for(gpu::Variant variant) {
  Tiling tiling = tiling_for(variant);
  const auto [pass, head_dim, traits] = variant;
  if (head_dim == 256 && variant.has(gpu::trait::kBias) && gpu::accumulates_ds(pass)) {
    tiling.columns = 16;
    // The sums of the tables' gradients take the second stage's room.
    if (pass == gpu::Pass::kQueryGradient) tiling.stages = 1;
  }
  return tiling;
}

}  // namespace sm80

}  // namespace hastu::attention
