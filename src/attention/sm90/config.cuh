// The types, registers and arguments of one Hopper kernel.
#pragma once

#include <cute/tensor.hpp>

#include "attention/sm90/column_source.cuh"
#include "attention/sm90/shared_memory.cuh"
#include "gpu/sm90/ping_pong.cuh"

namespace hastu::attention::sm90 {

using gpu::Pass;

inline constexpr int kRegistersPerSm = 64 * 1024;

template <class Traits>
struct Config : Traits {
  using Traits::kHeadDim;
  using typename Traits::Element, typename Traits::Output;
  static constexpr Tiling kTiling = tiling_for(Traits::kVariant);
  static constexpr int kColumns = kTiling.columns;
  static constexpr int kComputeWarps = 4 * kTiling.warpgroups;
  static constexpr int kWarpgroups = kTiling.warpgroups;
  static constexpr int kBlocksPerSm = kTiling.blocks;
  static constexpr bool kResidentInRegisters = kTiling.resident_in_registers;
  static constexpr bool kOverlap = kTiling.overlap;
  static constexpr bool kPaired = kTiling.paired;
  static constexpr bool kCanGoUnlisted = Traits::kVariant.can_go_unlisted(Kernel::kSm90);
  static constexpr bool kCanUndoSilu = Traits::kVariant.can_fuse_silu_backward(Kernel::kSm90);
  // When both left operands have one shape, the SASS from CUDA 13.0 gives them the same registers,
  // though the resident one is needed again in the next step.
  static_assert(!kResidentInRegisters || kOverlap || kColumns != kHeadDim,
                "this tiling gives wrong results");

  // The copying warpgroup hands most of its registers to the others; they move in eights.
  static constexpr int kThreads = (kWarpgroups + 1) * kWarpgroupSize;
  static constexpr int kLaunchRegisters = kRegistersPerSm / kBlocksPerSm / kThreads / 8 * 8;
  static constexpr int kCopyRegisters = Traits::kPaged && kHeadDim < 256  ? 56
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

  using Rotation = Turns<kOverlap ? kWarpgroups : 1>;
  using Memory = SharedPlan<Traits>;
  using Shared = typename Memory::Shared;
  using Job = typename Memory::Job;
  using BiasSums = typename Memory::BiasSums;
  static constexpr int kSlots = Memory::kSlots;
  static constexpr int kStages = Memory::kStages;
  static constexpr int kOutputStages = Memory::kOutputStages;
  static constexpr bool kSharesRows = kOutputStages > 0 && !Traits::kReadsStored;
  static constexpr int kStageReaders =
      Traits::kReadsStored ? kWarpgroups * kWarpgroupSize : kComputeWarps;
  // Where a warpgroup's tensors start among the pass's: see pair.cuh.
  static constexpr int kFirstResident = 0;
  static constexpr int kFirstOutput = 0;
  static_assert(!Traits::kReadsStored || (kTiling.rows() <= kHeadDim &&
                                          kTiling.rows() <= gpu::GradientStore::kLongestAccess),
                "a job's dS must fit a stage");

  using RowTensor = PackedRows<Element, kWarpgroupRows, kHeadDim>;
  using Params = gpu::KernelParams<Traits::kPass, RowTensor, ColumnSource<Traits, kColumns>,
                                   PackedRows<Output, kWarpgroupRows, kHeadDim>>;
};

}  // namespace hastu::attention::sm90
