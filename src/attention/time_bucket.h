// The paper's time buckets: floor(ln(seconds apart) / 0.301), and 0 for events at the same time.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace hastu::attention {

// 32-bit times are under 2^32 seconds apart, which is bucket 73.
inline constexpr int kReachableTimeBuckets = 74;

inline constexpr float kBucketsPerOctave = 0.69314718F / 0.301F;

inline int time_bucket(int32_t query_time, int32_t key_time, int buckets) {
  const int64_t gap = std::max<int64_t>(std::abs(int64_t{query_time} - key_time), 1);
  const int bucket = static_cast<int>(std::log2(static_cast<float>(gap)) * kBucketsPerOctave);
  return std::min(bucket, buckets - 1);
}

#ifdef __CUDACC__
// The bucket among all the reachable ones, as the byte offset of a float. Devices round the
// logarithm differently, so they may disagree on a gap that is within a millionth of an edge.
__device__ __forceinline__ int time_bucket_offset(int32_t query_time, int32_t key_time) {
  const float gap = __uint2float_rn(__sad(query_time, key_time, 0));
  float octaves;
  asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(octaves) : "f"(gap));
  // Adding 2^21 while rounding down leaves the floor from bit 2 up, with no slow conversion. No gap
  // gives minus infinity, whose low bits are zeros too.
  return __float_as_int(__fmaf_rd(octaves, kBucketsPerOctave, 0x1p21F)) & 0x1fc;
}
#endif

}  // namespace hastu::attention
