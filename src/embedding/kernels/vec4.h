// Four neighbouring columns of a row: what one lane moves at a time.
#pragma once

#include <cstdint>

#include "core/portable.h"

namespace hastu::embedding {

inline constexpr int kVec4 = 4;

struct Vec4 {
  float values[kVec4];

  HASTU_HOST_DEVICE float& operator[](int index) { return values[index]; }
  HASTU_HOST_DEVICE float operator[](int index) const { return values[index]; }

  HASTU_HOST_DEVICE void operator+=(const Vec4& other) {
    for (int index = 0; index < kVec4; ++index) values[index] += other[index];
  }
};

// The caller's rows or gradients.
struct Matrix {
  float* data;
  int64_t stride;

  HASTU_HOST_DEVICE float* row(int64_t index) const { return data + index * stride; }
};

// `kAligned` promises that rows are whole Vec4s, aligned to 16 bytes. Otherwise the columns past
// `width` read as zeros and are not written.
template <bool kAligned>
struct RowAccess {
  int width;

  HASTU_HOST_DEVICE int count() const { return ceil_div(width, kVec4); }

  HASTU_HOST_DEVICE Vec4 load(const float* row, int vec) const {
    Vec4 result{};
#ifdef __CUDA_ARCH__
    if constexpr (kAligned) {
      const float4 loaded = reinterpret_cast<const float4*>(row)[vec];
      result = {{loaded.x, loaded.y, loaded.z, loaded.w}};
    } else
#endif
    {
      for (int index = 0; index < kVec4; ++index) {
        if (kAligned || vec * kVec4 + index < width) result[index] = row[vec * kVec4 + index];
      }
    }
    return result;
  }

  // Most stored rows are not read again soon, so they should not push others out of the cache.
  HASTU_HOST_DEVICE void store(float* row, int vec, const Vec4& value) const {
#ifdef __CUDA_ARCH__
    if constexpr (kAligned) {
      __stcs(reinterpret_cast<float4*>(row) + vec,
             make_float4(value[0], value[1], value[2], value[3]));
    } else
#endif
    {
      for (int index = 0; index < kVec4; ++index) {
        if (kAligned || vec * kVec4 + index < width) row[vec * kVec4 + index] = value[index];
      }
    }
  }
};

}  // namespace hastu::embedding
