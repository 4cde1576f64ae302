// What the kernels of both generations share around their main loops: the choice of a variant, and
// how the backward passes overlap.
#pragma once

#include "attention/gpu/kernel_traits.cuh"
#include "attention/gpu/params.h"
#include "gpu/launch.cuh"

namespace hastu::attention::gpu {

// Calls Launcher<KernelTraits>::launch(device, call) for the variant that `call` names.
// This is what instantiates the kernels of a head dimension.
template <Kernel kGeneration, template <class> class Launcher, int kHeadDim, int kIndex = 0>
void launch_variant(const Device& device, const PassCall& call) {
  if constexpr (kIndex == kPasses * kFlavors) {
    throw Error("there is no attention kernel for this pass");
  } else {
    constexpr Pass kPass{kIndex % kPasses};
    constexpr Flavor kFlavor{kIndex / kPasses};
    if constexpr (Variant{kPass, kHeadDim, kFlavor}.exists(kGeneration)) {
      if (call.variant.pass == kPass && call.variant.flavor == kFlavor) {
        return call.outputs[0].dtype() == DType::kF16
                   ? Launcher<KernelTraits<cutlass::half_t, kPass, kHeadDim, kFlavor>>::launch(
                         device, call)
                   : Launcher<KernelTraits<cutlass::bfloat16_t, kPass, kHeadDim, kFlavor>>::launch(
                         device, call);
      }
    }
    launch_variant<kGeneration, Launcher, kHeadDim, kIndex + 1>(device, call);
  }
}

// A backward pass that reads nothing of the one before starts on each SM that it leaves, and waits
// for it only at its own end, which keeps the stream's order for whatever comes next.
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
