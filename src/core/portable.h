// What host and device code share: the function qualifier and integer helpers.
#pragma once

#if defined(__CUDACC__)
#define HASTU_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define HASTU_HOST_DEVICE inline
#endif

namespace hastu {

inline constexpr int kWarpSize = 32;

template <class A, class B>
HASTU_HOST_DEVICE constexpr auto ceil_div(A value, B divisor) {
  return (value + divisor - 1) / divisor;
}

template <class A, class B>
HASTU_HOST_DEVICE constexpr auto round_up(A value, B multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace hastu
