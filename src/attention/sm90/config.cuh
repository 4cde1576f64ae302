// The compile-time configuration of a Hopper kernel: its shared memory, registers, MMAs and
// arguments, all derived from its entry in gpu/tilings.h. kernel.cuh says how they are used.
#pragma once

#include <array>
#include <cute/tensor.hpp>

#include "attention/gpu/activation.cuh"
#include "attention/gpu/tilings.h"
#include "attention/sm90/column_source.cuh"
#include "gpu/sm90/ping_pong.cuh"
#include "gpu/sm90/pipeline.cuh"
#include "gpu/sm90/swizzled_tile.cuh"
#include "gpu/sm90/wgmma.cuh"

namespace hastu::attention::sm90 {

using gpu::Pass;

inline constexpr int kRegistersPerSm = 64 * 1024;
inline constexpr int kSharedPerSm = 228 * 1024;  // of which the system takes 1 KiB for each block

// What the producer tells the other warps about a work tile. It streams every tile that any row of
// the block sees, and a consumer skips the steps at either end that its own rows do not see.
template <int kWarpgroups, int kColumns>
struct WorkTileInfo {
  gpu::WorkTile tile;
  TileWalk<kColumns> walk;
  Steps consumers[kWarpgroups];
  int head;        // of the output; negative when there is no more work
  int input_head;  // only in a paged kernel, where split-KV makes it differ from `head`
};

// A tile of inputs, whose memory may later stage a tile of outputs.
template <class Input, class Output, bool kReused>
union ReusedTile {
  Input input;
  std::conditional_t<kReused, Output, std::byte> output;
};

// One step's SiLU derivatives, in the accumulator's register order: see DvRole.
template <int kColumns>
struct DerivativeTile {
  uint4 blocks[kColumns / gpu::DsWorkspace::kBlockSide][kWarpgroupSize];
};

template <class Work, int kSlots, class Rows, class StreamedTile, int kStages,
          class DerivativeTiles, class SharedBias>
struct SharedStorage {
  StreamedTile streamed[kStages];
  Rows resident;
  DerivativeTiles derivatives;
  Work work[kSlots];
  gpu::WorkTile static_tile;  // the static scheduler's stand-in for an entry of the work list
  Pipeline<kSlots> work_pipeline;
  uint64_t outputs_ready[kSlots];  // mbarriers, from the epilogue to the store warp
  Pipeline<1> resident_pipeline;   // guards `resident`, where the slots share one copy of it
  Pipeline<kStages> stream_pipeline;
  SharedBias bias;
};

// Divides a block's shared memory between the slots of the work pipeline and the stages of the
// stream pipeline.
template <class Traits>
class SharedLayout {
  using Element = typename Traits::Element;
  static constexpr int kHeadDim = Traits::kHeadDim;
  static constexpr Tiling kTiling = tiling_for(Traits::kVariant);
  static constexpr bool kInStages = kTiling.outputs_in_stages;
  static_assert(kInStages || !kTiling.paired, "one role's output would overwrite the other's rows");

  using RowTile = SwizzledTile<Element, kWarpgroupRows, kHeadDim>;
  using ColumnTile = SwizzledTile<Element, kTiling.columns, kHeadDim>;
  using OutputTile = SwizzledTile<typename Traits::Output, kWarpgroupRows, kHeadDim>;
  using StreamedTile = ReusedTile<ColumnTile, OutputTile, kInStages>;
  using ResidentTiles =
      ReusedTile<RowTile, OutputTile, !kInStages>[kTiling.row_tiles()][Traits::kResidents];
  using Derivatives = DerivativeTile<kTiling.columns>;

 public:
  using SharedBias =
      gpu::SharedBias<Traits, 4 * kTiling.warpgroups, kTiling.columns, kTiling.own_histograms>;
  using Work = WorkTileInfo<kTiling.warpgroups, kTiling.columns>;

  static constexpr int kLimit = kSharedPerSm / kTiling.blocks - 1024;
  static constexpr int kBookkeepingBytes = 960;  // WorkTileInfos and barriers
  static constexpr int kBudget = kLimit - round_up(kBookkeepingBytes + sizeof(SharedBias), 1024);

  // Resident tiles get about half of the budget, if that leaves four stages.
  static constexpr int kResidentsThatFit =
      std::min<int>(std::clamp<int>(kBudget / 2 / sizeof(ResidentTiles), 2, 4),
                    (kBudget - 4 * sizeof(StreamedTile)) / sizeof(ResidentTiles));
  static_assert(kResidentsThatFit >= 1, "one work tile's rows and four stages must fit");
  static constexpr int kSlots = kInStages ? 2 : kResidentsThatFit;
  static constexpr int kResidentCopies = Traits::kReadsDs ? 0 : kInStages ? 1 : kSlots;

  static constexpr int kLeft = kBudget - kResidentCopies * sizeof(ResidentTiles);
  static constexpr int kDerivativeTiles =
      kTiling.paired ? kLeft / (2 * sizeof(StreamedTile) + sizeof(Derivatives)) : 0;
  static constexpr int kStages =
      kTiling.paired ? 2 * kDerivativeTiles : std::min<int>(kLeft / sizeof(StreamedTile), 12);
  // The stages that a work tile takes for its outputs, after those that it streams.
  static constexpr int kOutputStages = kInStages ? kTiling.row_tiles() * Traits::kOutputs : 0;

  using Shared =
      SharedStorage<Work, kSlots, std::array<ResidentTiles, kResidentCopies>, StreamedTile, kStages,
                    std::array<Derivatives, kDerivativeTiles>, SharedBias>;
  static_assert(sizeof(Shared) <= kLimit);

  // `row_tile` counts the work tile's rows in 64s.
  __device__ __forceinline__ static RowTile& resident_tile(Shared& shared,
                                                           PipelineState<kSlots> slot, int row_tile,
                                                           int operand) {
    return shared.resident[kInStages ? 0 : slot.index][row_tile][operand].input;
  }
  // `stage` is the first after those that the work tile streams.
  __device__ __forceinline__ static OutputTile& output_tile(Shared& shared,
                                                            PipelineState<kSlots> slot,
                                                            PipelineState<kStages> stage,
                                                            int row_tile, int output) {
    if constexpr (kInStages) {
      return shared.streamed[stage.advanced(row_tile * Traits::kOutputs + output).index].output;
    } else {
      return shared.resident[slot.index][row_tile][output].output;
    }
  }
};

template <class Traits>
struct Config : Traits {
  using Traits::kHeadDim;
  using typename Traits::Element, typename Traits::Output;
  static constexpr Tiling kTiling = tiling_for(Traits::kVariant);
  static constexpr int kColumns = kTiling.columns;
  static constexpr int kWarpgroups = kTiling.warpgroups;  // of consumers
  static constexpr int kConsumerWarps = 4 * kTiling.warpgroups;
  static constexpr int kBlocksPerSm = kTiling.blocks;
  static constexpr bool kResidentInRegisters = kTiling.resident_in_registers;
  static constexpr bool kOverlap = kTiling.overlap;
  static constexpr bool kPaired = kTiling.paired;
  static constexpr bool kCanScheduleStatically =
      Traits::kVariant.can_schedule_statically(Kernel::kSm90);
  static constexpr bool kCanFuseSiluBackward =
      Traits::kVariant.can_fuse_silu_backward(Kernel::kSm90);
  // When the A operands of both GEMMs have one shape, the SASS from CUDA 13.0 gives them the same
  // registers, though the resident one is needed again in the next step.
  static_assert(!kResidentInRegisters || kOverlap || kColumns != kHeadDim,
                "this tiling gives wrong results");

  // The producer warpgroup hands most of its registers to the consumers, in multiples of eight.
  static constexpr int kThreads = (kWarpgroups + 1) * kWarpgroupSize;
  static constexpr int kLaunchRegisters = kRegistersPerSm / kBlocksPerSm / kThreads / 8 * 8;
  static constexpr int kConsumersPerSm = kWarpgroups * kBlocksPerSm;
  static constexpr int kProducerRegisters = Traits::kPaged && !Traits::kBiased && kHeadDim <= 128
                                                ? 56
                                            : Traits::kPaged || kConsumersPerSm <= 2 ? 40
                                                                                     : 32;
  static constexpr int kConsumerRegisters =
      (kLaunchRegisters * (kWarpgroups + 1) - kProducerRegisters) / kWarpgroups / 8 * 8;

  // QK is [64, head_dim] x [head_dim, columns], and PV is [64, columns] x [columns, head_dim].
  using QkShape = cute::Shape<cute::_64, cute::Int<kColumns>, cute::Int<kHeadDim>>;
  using PvShape = cute::Shape<cute::_64, cute::Int<kHeadDim>, cute::Int<kColumns>>;
  using QkMma = decltype(cute::make_tiled_mma(
      std::conditional_t<
          kResidentInRegisters,
          decltype(cute::GMMA::rs_op_selector<Element, Element, float, QkShape>()),
          decltype(cute::GMMA::ss_op_selector<Element, Element, float, QkShape>())>{}));
  static constexpr auto kValueOrder = Traits::kFp8 ? cute::GMMA::Major::K : cute::GMMA::Major::MN;
  using PvMma = decltype(cute::make_tiled_mma(
      cute::GMMA::rs_op_selector<Element, Element, float, PvShape, cute::GMMA::Major::K,
                                 kValueOrder>()));

  using PingPongBarrier = PingPong<kOverlap ? kWarpgroups : 1>;
  using Layout = SharedLayout<Traits>;
  using Shared = typename Layout::Shared;
  using Work = typename Layout::Work;
  static constexpr int kSlots = Layout::kSlots;
  static constexpr int kStages = Layout::kStages;
  static constexpr int kOutputStages = Layout::kOutputStages;
  static constexpr bool kSlotsShareResidents = kOutputStages > 0 && !Traits::kReadsDs;
  static constexpr int kReleasesPerStage =
      Traits::kReadsDs ? kWarpgroups * kWarpgroupSize : kConsumerWarps;
  static_assert(kTiling.row_tiles() <= gpu::TileReach::kMostParts);
  // Where a consumer's tensors start among the pass's. DvRole and DkRole override these.
  static constexpr int kFirstResident = 0;
  static constexpr int kFirstOutput = 0;
  static_assert(!Traits::kReadsDs || (kTiling.rows() <= kHeadDim &&
                                      kTiling.rows() <= gpu::DsWorkspace::kLongestAccess),
                "a work tile's dS must fit a stage");

  using RowTensor = PackedRows<Element, kWarpgroupRows, kHeadDim>;
  using Params = gpu::KernelParams<Traits::kPass, RowTensor, ColumnSource<Traits, kColumns>,
                                   PackedRows<Output, kWarpgroupRows, kHeadDim>>;
};

// Past head dimension 128, the accumulators of dK and dV do not fit in one thread's registers. So
// two consumers are paired on the same 64 keys, and each runs a pass of the forward pass's shape:
//
//   tensor cores   S'   dP'               dV += P' dO        dK += dS' Q   S'
//   DvRole              P', derivatives
//   DkRole                                dS' = dP' * derivatives
//
// A role is its consumer's view of the pair's Config, whose resident tiles are K and V, and whose
// outputs are dK and dV.
template <class Pair>
struct PairedRole : Pair {
  static constexpr bool kAccumulatesDs = false;
  static constexpr int kResidents = 1;
  static constexpr int kOutputs = 1;
};
template <class Pair>
struct DvRole : PairedRole<Pair> {
  static constexpr int kFirstOutput = 1;
  static constexpr bool kStoresDerivatives = true;
  static constexpr bool kStoresDs = false;
};
template <class Pair>
struct DkRole : PairedRole<Pair> {
  static constexpr int kFirstResident = 1;
  static constexpr bool kReadsDerivatives = true;
};

// Passes a step's derivatives through shared memory, from each thread of DvRole to the thread of
// DkRole that holds the same scores. The tile belongs to the step's two stages, which are not
// filled again until both roles have released them, so the writer need not wait for it.
template <int kColumns>
struct DerivativeExchange {
  DerivativeTile<kColumns>& tile;
  int barrier;

  __device__ __forceinline__ void write(int block, uint4 values) const {
    tile.blocks[block][warpgroup_thread()] = values;
  }
  __device__ __forceinline__ void arrive() const {
    cutlass::arch::NamedBarrier::arrive(2 * kWarpgroupSize, barrier);
  }

  __device__ __forceinline__ void wait() const {
    cutlass::arch::NamedBarrier::sync(2 * kWarpgroupSize, barrier);
  }
  __device__ __forceinline__ uint4 read(int block) const {
    return tile.blocks[block][warpgroup_thread()];
  }
};

template <class Params>
__device__ __forceinline__ void prefetch_maps_of(const Params& params) {
  for (const auto& tensor : params.resident) tensor.prefetch_map();
  for (const auto& tensor : params.streamed) tensor.prefetch_map();
  for (const auto& tensor : params.outputs) tensor.prefetch_map();
}

// The kernel's argument, if it runs one pass.
template <class Only>
struct OnePass {
  using C = Only;

  explicit OnePass(const gpu::PassCall& call) : first(call) {}

  // Calls visitor(config, params) for the pass that `tile` belongs to.
  template <class Visitor>
  __device__ __forceinline__ void visit(const gpu::WorkTile&, Visitor visitor) const {
    visitor(Only{}, first);
  }
  __device__ void prefetch_maps() const { prefetch_maps_of(first); }

  typename Only::Params first;
};

// The kernel's argument, if the tiles of two passes alternate in its work list. The dQ pass and the
// dK and dV pass read the same four tensors. Run one after the other, each fetches them from DRAM;
// run side by side on the same sequences, one finds them in L2.
template <class First, class Second>
struct TwoPasses {
  using C = First;  // for what they have in common
  static_assert(std::is_same_v<typename First::Shared, typename Second::Shared> &&
                    First::kBlocksPerSm == Second::kBlocksPerSm && !First::kOverlap &&
                    !Second::kOverlap,
                "passes that share a kernel must share its shape");

  explicit TwoPasses(const gpu::PassCall& call) : first(call), second(*call.fused_dkv) {}

  template <class Visitor>
  __device__ __forceinline__ void visit(const gpu::WorkTile& tile, Visitor visitor) const {
    if (__all_sync(__activemask(), tile.pass == First::kPass)) {
      visitor(First{}, first);
    } else {
      visitor(Second{}, second);
    }
  }
  __device__ void prefetch_maps() const {
    prefetch_maps_of(first);
    prefetch_maps_of(second);
  }

  typename First::Params first;
  typename Second::Params second;
};

}  // namespace hastu::attention::sm90
