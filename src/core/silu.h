// SiLU and its derivative, written with one tanh: with h = x / 2, silu(x) = h + h tanh(h).
// A GPU has tanh as one instruction. On the CPU it is a branch-free function that vectorises.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/portable.h"

namespace hastu {

// e^x to about one unit in the last place, for x clamped to [-87, 87]. NaN stays NaN.
inline float simd_exp(float x) {
  constexpr float kRoundingShift = 0x1.8p23F;  // adding it leaves an integer in the low bits
  x = std::min(std::max(x, -87.0F), 87.0F);
  const float shifted = x * 1.44269504F + kRoundingShift;
  const float exponent = shifted - kRoundingShift;
  const float r = (x - exponent * 0.693359375F) + exponent * 2.12194440e-4F;  // ln 2 in two parts
  float series = 1.0F / 5040;
  series = series * r + 1.0F / 720;
  series = series * r + 1.0F / 120;
  series = series * r + 1.0F / 24;
  series = series * r + 1.0F / 6;
  series = series * r + 0.5F;
  series = series * r + 1.0F;
  series = series * r + 1.0F;
  return series * std::bit_cast<float>((std::bit_cast<uint32_t>(shifted) + 127) << 23);
}

HASTU_HOST_DEVICE float fast_tanh(float x) {
#if defined(__CUDA_ARCH__)
  float result;
  asm("tanh.approx.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
#else
  return 1.0F - 2.0F / (1.0F + simd_exp(2.0F * x));
#endif
}

struct Silu {
  float value;
  float excess;  // 2 silu'(x) - 1, the form that costs the fewest instructions

  HASTU_HOST_DEVICE static Silu of_half(float half_x) {
    const float tanh = fast_tanh(half_x);
    const float value = half_x * tanh + half_x;
    return {value, tanh + (value - value * tanh)};
  }
  HASTU_HOST_DEVICE static Silu of(float x) { return of_half(0.5F * x); }
  HASTU_HOST_DEVICE float derivative() const { return 0.5F * excess + 0.5F; }
};

}  // namespace hastu
