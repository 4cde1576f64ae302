// A logarithm with no branch, so that a loop over the lanes of a block vectorises.
#pragma once

#include <bit>
#include <cstdint>

namespace hastu::signals {

// The natural logarithm of a positive, normal number, to about one unit in the last place.
inline float simd_log(float x) {
  // x is 2^exponent times a mantissa from sqrt(1/2) to sqrt(2), whose logarithm is 2 atanh(s).
  constexpr int32_t kRootOfHalf = 0x3F3504F3;
  const int32_t exponent = (std::bit_cast<int32_t>(x) - kRootOfHalf) >> 23;
  const auto mantissa = std::bit_cast<float>(std::bit_cast<int32_t>(x) - exponent * (1 << 23));
  const float s = (mantissa - 1) / (mantissa + 1);
  const float square = s * s;
  const float series =
      2 + square * (2.0F / 3 + square * (0.4F + square * (2.0F / 7 + square * (2.0F / 9))));
  return s * series + 0.693147181F * static_cast<float>(exponent);
}

}  // namespace hastu::signals
