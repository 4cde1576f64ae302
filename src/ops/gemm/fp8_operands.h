// The operands of a linear layer's forward GEMM in e4m3, for Hopper. A product of the two, times
// its row's scale, stands for the product of the originals.
//
// The kernel that makes the input rounds it (norm.h). Each row is scaled by its own length, so that
// nothing overflows, and no row's result depends on another.
#pragma once

#include "core/device.h"
#include "core/tensor.h"

namespace hastu::ops {

inline constexpr float kLargestE4m3 = 448;
inline constexpr int kFp8DepthMultiple = 16;  // TMA copies rows of whole 16 bytes

struct Fp8Operands {
  static constexpr int kPeaks = 128;

  static int64_t bytes(int64_t rows, int depth, int outputs);
  // `scratch` is U8 [bytes() or more], and aligned to 16.
  Fp8Operands(const Tensor& scratch, int64_t rows, int depth, int outputs);

  Tensor input;         // E4M3 [rows, depth]
  Tensor weight;        // E4M3 [outputs, depth]: wgmma cannot transpose FP8
  Tensor peaks;         // F32 [kPeaks]: the largest magnitude in each share of the weight
  Tensor weight_scale;  // F32 [1]
  Tensor row_scales;    // F32 [rows], with the weight's scale as a factor
};

// Throws an InputError unless `device` can run them, in a layer that `is_split` among ranks or not.
void check_fp8_support(const Device& device, bool is_split);

namespace gpu {
// From BF16 or F16 [depth, outputs]. It comes before the input's rounding, which needs its scale.
void round_weight(const Device& device, const Tensor& weight, const Fp8Operands& to);
}  // namespace gpu

}  // namespace hastu::ops
