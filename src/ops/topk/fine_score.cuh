// One thread's score of an item for a user. The sum is of integers, and so the same everywhere.
#pragma once

#include "ops/topk/scan.h"

namespace hastu::ops::gpu {

// Of two int16 values each. Their range leaves the sum within 32 bits.
__device__ __forceinline__ int32_t dot_of_pairs(int32_t a, int32_t b) {
  return static_cast<int16_t>(a) * static_cast<int16_t>(b) + (a >> 16) * (b >> 16);
}

__device__ __forceinline__ float fine_score(const Scan& scan, int32_t user, int32_t item) {
  const int loads = scan.items.width * sizeof(int16_t) / sizeof(int4);
  const int4* const user_row = static_cast<const int4*>(scan.users.fine) + int64_t{user} * loads;
  const int4* const item_row = static_cast<const int4*>(scan.items.fine) + int64_t{item} * loads;
  const RowTerms of_user = scan.users.terms[user], of_item = scan.items.terms[item];
  int64_t sum = 0;
#pragma unroll 8
  for (int load = 0; load < loads; ++load) {
    const int4 a = user_row[load], b = item_row[load];
    sum += int64_t{dot_of_pairs(a.x, b.x)} + dot_of_pairs(a.y, b.y) + dot_of_pairs(a.z, b.z) +
           dot_of_pairs(a.w, b.w);
  }
  constexpr float kSteps = UnitVectors::kFineSteps * UnitVectors::kFineSteps;
  return fmaf(static_cast<float>(sum), of_user.scale() * of_item.scale() / kSteps,
              scan.with_priors ? of_item.prior : 0);
}

}  // namespace hastu::ops::gpu
