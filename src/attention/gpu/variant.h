// Which kernels there are. A kernel is a pass, a head dimension and a set of traits. The traits are
// independent: each changes its own piece of the code, so any set of them can be compiled, and the
// table below says which are.
#pragma once

#include <algorithm>

#include "attention/gpu/pass.h"
#include "core/device.h"

namespace hastu::attention::gpu {

using TraitSet = unsigned;
namespace trait {
inline constexpr TraitSet kNone = 0;
inline constexpr TraitSet kShortTiles = 1;  // and many blocks, for latency: see tilings.h
inline constexpr TraitSet kBias = 2;        // see bias.cuh
inline constexpr TraitSet kPages = 4;       // see each generation's column_source.cuh
inline constexpr TraitSet kFp8 = 8;         // e4m3 inputs: see sm90/fp8_activation.cuh
}  // namespace trait

struct KernelFamily {
  TraitSet traits;
  int head_dims[4];
  bool has_backward;
  bool on_sm80;  // sm90 has them all. Every other GPU runs the sm80 kernels.
};

// clang-format off
inline constexpr KernelFamily kKernelFamilies[] = {
    // traits                      head dimensions     backward  sm80
    {trait::kNone,                 {32, 64, 128, 256}, true,     true},
    {trait::kNone,                 {96, 160, 192},     true,     false},
    {trait::kShortTiles,           {32, 64},           true,     true},
    {trait::kBias,                 {32, 64, 128, 256}, true,     true},
    {trait::kPages,                {32, 64, 128, 256}, false,    true},
    {trait::kPages | trait::kBias, {32, 64, 128, 256}, false,    true},
    {trait::kFp8,                  {64, 128, 256},     false,    false},
};
// clang-format on

// Identifies a kernel, except for its generation and its 16-bit type.
struct Variant {
  Pass pass;
  int head_dim;  // one of its family's; others run in the next one up, padded with zeros
  TraitSet traits;

  constexpr bool has(TraitSet any) const { return (traits & any) != 0; }
  constexpr bool plain() const { return traits == trait::kNone; }

  // For narrower heads, writing and reading dS takes as long as the GEMMs that it saves.
  constexpr bool can_store_ds() const { return plain() && head_dim >= 128; }
  // Whether the dQ pass and the dK and dV pass are one kernel: see sm90/config.cuh.
  constexpr bool fuses_dq_and_dkv(Kernel generation) const {
    return generation == Kernel::kSm90 && head_dim <= 128 && !has(trait::kBias) &&
           (pass == Pass::kQueryGradient || pass == Pass::kKeyValueGradient);
  }
  // Whether dK and dV, where they are one pass, have a warpgroup each: see sm90/config.cuh.
  constexpr bool pairs_warpgroups(Kernel generation) const {
    return generation == Kernel::kSm90 && head_dim > 128 && plain();
  }
  // See sm90/static_scheduler.cuh. The backward pass has longer tiles, and gains more from a list.
  constexpr bool can_schedule_statically(Kernel generation) const {
    return generation == Kernel::kSm90 && has(trait::kShortTiles) && pass == Pass::kForward;
  }
  // See sm90/silu_backward.cuh. Narrower heads have no registers to spare for it.
  constexpr bool can_fuse_silu_backward(Kernel generation) const {
    return generation == Kernel::kSm90 && plain() && head_dim > 64 && pass != Pass::kForward;
  }

  constexpr bool exists(Kernel generation) const {
    const auto holds_it = [&](const KernelFamily& family) {
      return family.traits == traits && std::ranges::count(family.head_dims, head_dim) > 0 &&
             (family.has_backward || pass == Pass::kForward) &&
             (family.on_sm80 || generation == Kernel::kSm90);
    };
    return std::ranges::any_of(kKernelFamilies, holds_it) && pass_is_used(generation);
  }

 private:
  // Of the several ways to cut up the backward pass, a family has one, or two if it can store dS.
  constexpr bool pass_is_used(Kernel generation) const {
    if (fuses_dq_and_dkv(generation) && pass == Pass::kKeyValueGradient) return false;
    if (uses_ds_workspace(pass)) {
      return can_store_ds() &&
             (rows_are_queries(pass) || has_two_outputs(pass) == (generation == Kernel::kSm90));
    }
    return rows_are_queries(pass) ||
           has_two_outputs(pass) == (head_dim <= 128 || pairs_warpgroups(generation));
  }
};

}  // namespace hastu::attention::gpu
