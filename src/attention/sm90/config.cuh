// The types, shared memory and arguments of one Hopper kernel.
#pragma once

#include <cute/tensor.hpp>

#include "attention/gpu/activation.cuh"
#include "attention/gpu/tilings.h"
#include "attention/sm90/column_source.cuh"
#include "attention/sm90/products.cuh"
#include "attention/sm90/ring.cuh"
#include "attention/sm90/shared_tile.cuh"

namespace hastu::attention::sm90 {

using gpu::Pass;

inline constexpr int kRegistersPerSm = 64 * 1024;
inline constexpr int kSharedPerSm = 228 * 1024;  // of which each block gives up 1 KiB

// A warpgroup's rows: first a job's inputs, then, in the same place, its outputs.
template <class Element, class Output, int kHeadDim>
union RowTile {
  SharedTile<Element, kWarpgroupRows, kHeadDim> input;
  SharedTile<Output, kWarpgroupRows, kHeadDim> output;
};

// The block streams what any of its rows sees; a warpgroup leaves out the ends that it does not.
struct Share {
  Interval steps;
  Interval unmasked;  // the columns that all of its rows see
};

template <int kWarpgroups, int kColumns>
struct Job {
  gpu::WorkTile tile;
  TileWalk<kColumns> walk;
  Share shares[kWarpgroups];
  int head;        // negative when there are no more jobs
  int input_head;  // of a paged job, whose `head` is that of its output
};

template <class Job, class ResidentTiles, int kSlots, class StreamedTile, int kStages,
          class BiasSums>
struct SharedMemory {
  ResidentTiles resident[kSlots];
  StreamedTile streamed[kStages];
  Job jobs[kSlots];
  Ring<kSlots> slots;
  uint64_t computed[kSlots];  // barriers: a slot holds its job's outputs
  Ring<kStages> stages;
  BiasSums bias_sums;
};

template <class Traits>
struct Config : Traits {
  using Traits::kHeadDim, Traits::kResidents;
  using typename Traits::Element, typename Traits::Output;
  static constexpr Tiling kTiling = tiling_for(Traits::kVariant);
  static constexpr int kColumns = kTiling.columns;
  static constexpr int kComputeWarps = 4 * kTiling.warpgroups;
  static constexpr int kWarpgroups = kTiling.warpgroups;
  static constexpr int kBlocksPerSm = kTiling.blocks;
  static constexpr bool kResidentInRegisters = kTiling.resident_in_registers;
  static constexpr bool kOverlap = kTiling.overlap;
  static constexpr bool kTakeTurns = kTiling.take_turns;
  static constexpr bool kCanUndoSilu = Traits::kVariant.can_undo_silu(Kernel::kSm90);
  // When both left operands have one shape, the SASS from CUDA 13.0 gives them the same registers,
  // though the resident one is needed again in the next step.
  static_assert(!kResidentInRegisters || kOverlap || kColumns != kHeadDim,
                "this tiling gives wrong results");

  // The copying warpgroup hands most of its registers to the others; they move in eights.
  static constexpr int kThreads = (kWarpgroups + 1) * kWarpgroupSize;
  static constexpr int kLaunchRegisters = kRegistersPerSm / kBlocksPerSm / kThreads / 8 * 8;
  static constexpr int kCopyRegisters = Traits::kPaged                    ? 56
                                        : kWarpgroups * kBlocksPerSm <= 2 ? 40
                                                                          : 32;
  static constexpr int kComputeRegisters =
      (kLaunchRegisters * (kWarpgroups + 1) - kCopyRegisters) / kWarpgroups / 8 * 8;

  // [64, head_dim] x [head_dim, columns], and [64, columns] x [columns, head_dim].
  using ScoreShape = cute::Shape<cute::_64, cute::Int<kColumns>, cute::Int<kHeadDim>>;
  using OutputShape = cute::Shape<cute::_64, cute::Int<kHeadDim>, cute::Int<kColumns>>;
  using ScoreMma = decltype(cute::make_tiled_mma(
      std::conditional_t<
          kResidentInRegisters,
          decltype(cute::GMMA::rs_op_selector<Element, Element, float, ScoreShape>()),
          decltype(cute::GMMA::ss_op_selector<Element, Element, float, ScoreShape>())>{}));
  static constexpr auto kValueOrder = Traits::kFp8 ? cute::GMMA::Major::K : cute::GMMA::Major::MN;
  using OutputMma = decltype(cute::make_tiled_mma(
      cute::GMMA::rs_op_selector<Element, Element, float, OutputShape, cute::GMMA::Major::K,
                                 kValueOrder>()));

  using ResidentTiles = RowTile<Element, Output, kHeadDim>[kWarpgroups][kResidents];
  using StreamedTile = SharedTile<Element, kColumns, kHeadDim>;
  using BiasSums = gpu::BiasSums<Traits, kComputeWarps, kColumns>;

  // Jobs' rows get about half of shared memory, if that leaves two pairs of streamed tiles.
  static constexpr int kSharedLimit = kSharedPerSm / kBlocksPerSm - 1024;
  static constexpr int kBookkeepingBytes = 960;  // jobs and barriers
  static constexpr int kBudget =
      kSharedLimit - round_up(kBookkeepingBytes + sizeof(BiasSums), 1024);
  static constexpr int kSlots =
      std::min<int>(std::clamp<int>(kBudget / 2 / sizeof(ResidentTiles), 2, 4),
                    (kBudget - 4 * sizeof(StreamedTile)) / sizeof(ResidentTiles));
  static constexpr int kStages =
      std::min<int>((kBudget - kSlots * sizeof(ResidentTiles)) / sizeof(StreamedTile), 12);
  static_assert(kSlots >= 1, "a job and two pairs of streamed tiles must fit in shared memory");

  using Job = sm90::Job<kWarpgroups, kColumns>;
  using Shared = SharedMemory<Job, ResidentTiles, kSlots, StreamedTile, kStages, BiasSums>;
  static_assert(sizeof(Shared) <= kSharedLimit);
  static_assert(!Traits::kReadsStored || (kTiling.rows() <= kHeadDim &&
                                          kTiling.rows() <= gpu::GradientStore::kLongestAccess),
                "a job's dS must fit a stage");

  using RowTensor = PackedRows<Element, kWarpgroupRows, kHeadDim>;
  using Params = gpu::KernelParams<Traits::kPass, RowTensor, ColumnSource<Traits, kColumns>,
                                   PackedRows<Output, kWarpgroupRows, kHeadDim>>;
};

}  // namespace hastu::attention::sm90
