// A kernel's variant as a type, with what both generations derive from it.
#pragma once

#include <cutlass/numeric_types.h>

#include <type_traits>

#include "attention/gpu/pass.h"

namespace hastu::attention::gpu {

template <class Number, Pass kWhichPass, int kDimension, Flavor kFlavor>
struct KernelTraits {
  static constexpr bool kFp8 = kFlavor == Flavor::kFp8;
  using Element = std::conditional_t<kFp8, cutlass::float_e4m3_t, Number>;  // of the inputs
  using Output = Number;
  static constexpr Pass kPass = kWhichPass;
  static constexpr int kHeadDim = kDimension;
  static constexpr Variant kVariant{kPass, kHeadDim, kFlavor};
  template <Pass kOther>
  using ForPass = KernelTraits<Number, kOther, kDimension, kFlavor>;

  static constexpr bool kSumsGradients = sums_gradients(kPass);
  static constexpr bool kSumsActivations = sums_activations(kPass);
  static constexpr int kResidents = resident_count(kPass);
  static constexpr int kOutputs = output_count(kPass);
  static constexpr bool kStoresSlopes = kPass == Pass::kStoringValueGradient;
  static constexpr bool kReadsSlopes = kPass == Pass::kStoredKeyGradient;
  static constexpr bool kStoresGradients = kReadsSlopes || kPass == Pass::kStoringKeyValueGradient;
  static constexpr bool kReadsStored = kPass == Pass::kStoredQueryGradient;
  static constexpr bool kPaged = kFlavor == Flavor::kPaged;
  static constexpr bool kBiased = kFlavor == Flavor::kBiased;
  static constexpr bool kBiasGradient = kBiased && kPass == Pass::kQueryGradient;
};

}  // namespace hastu::attention::gpu
