// What the kernels of both generations share around their main loops: a variant as compile-time
// traits, the dispatch to it, and the overlap of consecutive backward passes.
#pragma once

#include <cutlass/numeric_types.h>

#include <iterator>
#include <type_traits>

#include "attention/gpu/params.h"
#include "gpu/launch.cuh"

namespace hastu::attention::gpu {

template <class Number, Pass kWhichPass, int kDimension, TraitSet kTraits>
struct KernelTraits {
  static constexpr bool kFp8 = (kTraits & trait::kFp8) != 0;
  static constexpr bool kPaged = (kTraits & trait::kPages) != 0;
  static constexpr bool kBiased = (kTraits & trait::kBias) != 0;
  using Element = std::conditional_t<kFp8, cutlass::float_e4m3_t, Number>;  // of the inputs
  using Output = Number;
  static constexpr Pass kPass = kWhichPass;
  static constexpr int kHeadDim = kDimension;
  static constexpr Variant kVariant{kPass, kHeadDim, kTraits};
  template <Pass kOther>
  using ForPass = KernelTraits<Number, kOther, kDimension, kTraits>;

  static constexpr bool kAccumulatesDs = accumulates_ds(kPass);
  static constexpr bool kAccumulatesP = accumulates_p(kPass);
  static constexpr int kResidents = resident_count(kPass);
  static constexpr int kOutputs = output_count(kPass);
  static constexpr bool kStoresDerivatives = kPass == Pass::kStoringValueGradient;
  static constexpr bool kReadsDerivatives = kPass == Pass::kStoredKeyGradient;
  static constexpr bool kStoresDs = kReadsDerivatives || kPass == Pass::kStoringKeyValueGradient;
  static constexpr bool kReadsDs = kPass == Pass::kStoredQueryGradient;
  static constexpr bool kBiasGradient = kBiased && kPass == Pass::kQueryGradient;
};

// Calls Launcher<KernelTraits>::launch(device, call) for the variant that `call` names.
// This is what instantiates the kernels of a head dimension.
template <Kernel kGeneration, template <class> class Launcher, int kHeadDim, int kIndex = 0>
void launch_variant(const Device& device, const PassCall& call) {
  if constexpr (kIndex == kPasses * std::size(kKernelFamilies)) {
    throw Error("there is no attention kernel for this pass");
  } else {
    constexpr Pass kPass{kIndex % kPasses};
    constexpr TraitSet kTraits = kKernelFamilies[kIndex / kPasses].traits;
    if constexpr (Variant{kPass, kHeadDim, kTraits}.exists(kGeneration)) {
      if (call.variant.pass == kPass && call.variant.traits == kTraits) {
        using Fp16 = KernelTraits<cutlass::half_t, kPass, kHeadDim, kTraits>;
        using Bf16 = KernelTraits<cutlass::bfloat16_t, kPass, kHeadDim, kTraits>;
        return call.outputs[0].dtype() == DType::kF16 ? Launcher<Fp16>::launch(device, call)
                                                      : Launcher<Bf16>::launch(device, call);
      }
    }
    launch_variant<kGeneration, Launcher, kHeadDim, kIndex + 1>(device, call);
  }
}

// Programmatic dependent launch. A pass that does not read the previous one's output
// starts as soon as that frees an SM. One of its blocks waits for the previous pass at the end, so
// that whatever follows in the stream still comes after both.
__device__ __forceinline__ void begin_pass(const PassParams& params) {
  if (params.overlaps_previous) {
    admit_next_kernel();
  } else {
    await_previous_kernel();
  }
}

__device__ __forceinline__ void end_pass(const PassParams& params) {
  if (params.overlaps_previous && blockIdx.x == gridDim.x - 1) await_previous_kernel();
}

}  // namespace hastu::attention::gpu
