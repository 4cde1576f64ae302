// Four neighbouring columns of a row: what one lane moves at a time.
#pragma once

#include <cstdint>

#include "core/portable.h"

namespace hastu::embedding {

inline constexpr int kQuad = 4;

struct Quad {
  float values[kQuad];

  HASTU_HOST_DEVICE float& operator[](int index) { return values[index]; }
  HASTU_HOST_DEVICE float operator[](int index) const { return values[index]; }

  HASTU_HOST_DEVICE void operator+=(const Quad& other) {
    for (int index = 0; index < kQuad; ++index) values[index] += other[index];
  }
};

// The caller's rows or gradients.
struct Matrix {
  float* data;
  int64_t stride;

  HASTU_HOST_DEVICE float* row(int64_t index) const { return data + index * stride; }
};

// `kWhole` promises that rows are whole quads, aligned to 16 bytes. Otherwise the columns past
// `width` read as zeros and are not written.
template <bool kWhole>
struct Quads {
  int width;

  HASTU_HOST_DEVICE int count() const { return ceil_div(width, kQuad); }

  HASTU_HOST_DEVICE Quad load(const float* row, int quad) const {
    Quad result{};
#ifdef __CUDA_ARCH__
    if constexpr (kWhole) {
      const float4 loaded = reinterpret_cast<const float4*>(row)[quad];
      result = {{loaded.x, loaded.y, loaded.z, loaded.w}};
    } else
#endif
    {
      for (int index = 0; index < kQuad; ++index) {
        if (kWhole || quad * kQuad + index < width) result[index] = row[quad * kQuad + index];
      }
    }
    return result;
  }

  // Most stored rows are not read again soon, so they should not push others out of the cache.
  HASTU_HOST_DEVICE void store(float* row, int quad, const Quad& value) const {
#ifdef __CUDA_ARCH__
    if constexpr (kWhole) {
      __stcs(reinterpret_cast<float4*>(row) + quad,
             make_float4(value[0], value[1], value[2], value[3]));
    } else
#endif
    {
      for (int index = 0; index < kQuad; ++index) {
        if (kWhole || quad * kQuad + index < width) row[quad * kQuad + index] = value[index];
      }
    }
  }
};

}  // namespace hastu::embedding
