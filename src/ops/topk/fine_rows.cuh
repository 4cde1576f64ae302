// Reads a thread's eight columns of a GPU's fine vectors.
#pragma once

#include "ops/row_group.cuh"

namespace hastu::ops::gpu {

__device__ __forceinline__ LaneValues load_steps(const int16_t* from, float step) {
  const PackedLane packed = load_lane(from);
  const auto low = [=](int32_t pair) { return step * static_cast<int16_t>(pair); };
  const auto high = [=](int32_t pair) { return step * (pair >> 16); };
  return {low(packed.x), high(packed.x), low(packed.y), high(packed.y),
          low(packed.z), high(packed.z), low(packed.w), high(packed.w)};
}

}  // namespace hastu::ops::gpu
