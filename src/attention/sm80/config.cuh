// The types, shared memory and arguments of one Ampere kernel.
#pragma once

#include <cute/tensor.hpp>

#include "attention/gpu/activation.cuh"
#include "attention/gpu/tilings.h"
#include "attention/sm80/column_source.cuh"
#include "attention/sm80/products.cuh"
#include "attention/sm80/shared_tile.cuh"

namespace hastu::attention::sm80 {

using gpu::Pass;

template <class Traits, bool kSmall>
struct Config : Traits {
  using Traits::kHeadDim, Traits::kResidents;
  using typename Traits::Element;
  static constexpr Tiling kTiling =
      kSmall ? small_tiling_for(Traits::kVariant) : tiling_for(Traits::kVariant);
  static constexpr int kStages = kTiling.stages;
  static constexpr int kColumns = kTiling.columns;
  static constexpr int kRows = kTiling.rows();
  static constexpr int kWarpRows = kTiling.rows_per_warp;
  static constexpr int kFragments = kWarpRows / kFragmentRows;  // of a warp
  static constexpr int kThreads = kTiling.warps * kWarpSize;

  using Mma = WarpMma<Element>;
  using ScoreShape = cute::Shape<cute::Int<kWarpRows>, cute::Int<kColumns>>;

  using BiasSums = gpu::BiasSums<Traits, kTiling.warps, kColumns>;
  struct Shared {
    SharedTile<Element, kRows, kHeadDim> resident[kResidents];  // later the outputs
    SharedTile<Element, kColumns, kHeadDim> streamed[kStages][2];
    BiasSums bias_sums;
  };
  static_assert(sizeof(Shared) < (kSmall ? 99 : 163) * 1024, "a block must fit its cards");

  using ColumnSource = std::conditional_t<
      Traits::kReadsStored, StoredColumns<Traits, kColumns, kThreads, kRows>,
      std::conditional_t<Traits::kPaged, PagedColumns<Traits, kColumns, kThreads>,
                         PackedColumns<Traits, kColumns, kThreads>>>;
  using Params = gpu::KernelParams<Traits::kPass, PackedRows<Element>, ColumnSource>;
};

}  // namespace hastu::attention::sm80
