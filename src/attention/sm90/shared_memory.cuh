// What a Hopper block keeps in shared memory, and how many of each thing fit.
#pragma once

#include <array>

#include "attention/gpu/activation.cuh"
#include "attention/gpu/tilings.h"
#include "attention/sm90/pair.cuh"
#include "gpu/sm90/pipeline.cuh"
#include "gpu/sm90/swizzled_tile.cuh"
#include "gpu/sm90/wgmma.cuh"

namespace hastu::attention::sm90 {

inline constexpr int kSharedPerSm = 228 * 1024;  // of which each block gives up 1 KiB

// The block streams what any of its rows sees; a warpgroup leaves out the ends that it does not.
struct Share {
  Interval steps;
  Interval unmasked;  // the steps whose columns all of its rows see
};

template <int kWarpgroups, int kColumns>
struct Job {
  gpu::WorkTile tile;
  TileWalk<kColumns> walk;
  Share shares[kWarpgroups];
  int head;        // negative when there are no more jobs
  int input_head;  // of a paged job, whose `head` is that of its output
};

// A tile of inputs, whose place may later be taken by a tile of outputs.
template <class Input, class Output, bool kReused>
union ReusedTile {
  Input input;
  std::conditional_t<kReused, Output, std::byte> output;
};

template <class Job, int kSlots, class Rows, class StreamedTile, int kStages, class SlopeTiles,
          class BiasSums>
struct SharedMemory {
  StreamedTile streamed[kStages];
  Rows resident;
  SlopeTiles slopes;
  Job jobs[kSlots];
  gpu::WorkTile unlisted;  // on its way to a job
  Ring<kSlots> slots;
  uint64_t computed[kSlots];  // barriers: a job's outputs are in their tiles
  Ring<1> rows;               // for `resident`, where the slots share it
  Ring<kStages> stages;
  BiasSums bias_sums;
};

template <class Traits>
class SharedPlan {
  using Element = typename Traits::Element;
  static constexpr int kHeadDim = Traits::kHeadDim;
  static constexpr Tiling kTiling = tiling_for(Traits::kVariant);
  static constexpr bool kInStages = kTiling.outputs_in_stages;
  static_assert(kInStages || !kTiling.paired, "a half would overwrite the other's rows");

  using RowTile = SwizzledTile<Element, kWarpgroupRows, kHeadDim>;
  using ColumnTile = SwizzledTile<Element, kTiling.columns, kHeadDim>;
  using OutputTile = SwizzledTile<typename Traits::Output, kWarpgroupRows, kHeadDim>;
  using StreamedTile = ReusedTile<ColumnTile, OutputTile, kInStages>;
  using ResidentTiles =
      ReusedTile<RowTile, OutputTile, !kInStages>[kTiling.row_tiles()][Traits::kResidents];
  using Slopes = SlopeTile<kTiling.columns>;

 public:
  using BiasSums = gpu::BiasSums<Traits, 4 * kTiling.warpgroups, kTiling.columns>;
  using Job = sm90::Job<kTiling.warpgroups, kTiling.columns>;

  static constexpr int kLimit = kSharedPerSm / kTiling.blocks - 1024;
  static constexpr int kBookkeepingBytes = 960;  // jobs and barriers
  static constexpr int kBudget = kLimit - round_up(kBookkeepingBytes + sizeof(BiasSums), 1024);

  // Jobs' rows get about half of the budget, if that leaves two pairs of streamed tiles.
  static constexpr int kRowsThatFit =
      std::min<int>(std::clamp<int>(kBudget / 2 / sizeof(ResidentTiles), 2, 4),
                    (kBudget - 4 * sizeof(StreamedTile)) / sizeof(ResidentTiles));
  static_assert(kRowsThatFit >= 1, "a job and two pairs of streamed tiles must fit");
  static constexpr int kSlots = kInStages ? 2 : kRowsThatFit;
  static constexpr int kRowSlots = Traits::kReadsStored ? 0 : kInStages ? 1 : kSlots;

  static constexpr int kLeft = kBudget - kRowSlots * sizeof(ResidentTiles);
  static constexpr int kSlopeTiles =
      kTiling.paired ? kLeft / (2 * sizeof(StreamedTile) + sizeof(Slopes)) : 0;
  static constexpr int kStages =
      kTiling.paired ? 2 * kSlopeTiles : std::min<int>(kLeft / sizeof(StreamedTile), 12);
  // The stages that a job takes after those that it streams.
  static constexpr int kOutputStages = kInStages ? kTiling.row_tiles() * Traits::kOutputs : 0;

  using Shared = SharedMemory<Job, kSlots, std::array<ResidentTiles, kRowSlots>, StreamedTile,
                              kStages, std::array<Slopes, kSlopeTiles>, BiasSums>;
  static_assert(sizeof(Shared) <= kLimit);

  // `rows` counts the job's tiles of 64 rows.
  __device__ __forceinline__ static RowTile& row_tile(Shared& shared, RingCursor<kSlots> slot,
                                                      int rows, int operand) {
    return shared.resident[kInStages ? 0 : slot.index][rows][operand].input;
  }
  // `stage` is the first after those that the job streams.
  __device__ __forceinline__ static OutputTile& output_tile(Shared& shared, RingCursor<kSlots> slot,
                                                            RingCursor<kStages> stage, int rows,
                                                            int output) {
    if constexpr (kInStages) {
      return shared.streamed[stage.after(rows * Traits::kOutputs + output).index].output;
    } else {
      return shared.resident[slot.index][rows][output].output;
    }
  }
};

}  // namespace hastu::attention::sm90
