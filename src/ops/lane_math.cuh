// Arithmetic on a thread's eight columns (see row_group.cuh), and sums across lanes and blocks.
#pragma once

#include "ops/row_group.cuh"

namespace hastu::ops::gpu {

inline constexpr unsigned kAllLanes = 0xffffffff;

__device__ __forceinline__ LaneValues load_values(const Bf16* from) {
  return unpack(load_lane(from));
}

__device__ __forceinline__ LaneValues load_values(const float* from) {
  const float4 a = reinterpret_cast<const float4*>(from)[0];
  const float4 b = reinterpret_cast<const float4*>(from)[1];
  return {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
}

__device__ __forceinline__ void store_values(Bf16* to, const LaneValues& x) {
  store_lane(to, pack(x));
}

__device__ __forceinline__ void store_values(float* to, const LaneValues& x) {
  reinterpret_cast<float4*>(to)[0] = {x[0], x[1], x[2], x[3]};
  reinterpret_cast<float4*>(to)[1] = {x[4], x[5], x[6], x[7]};
}

// F32, BF16 or F16 values, for kernels so bound by memory that a branch on the type costs nothing.
class AnyFloats {
 public:
  explicit AnyFloats(const Tensor& tensor) : data_(tensor.data()), dtype_(tensor.dtype()) {}

  __device__ __forceinline__ LaneValues load(int64_t first) const {
    if (dtype_ == DType::kF32) return load_values(static_cast<const float*>(data_) + first);
    const PackedLane packed = load_lane(static_cast<const uint16_t*>(data_) + first);
    return dtype_ == DType::kF16 ? unpack<Fp16>(packed) : unpack<Bf16>(packed);
  }
  __device__ __forceinline__ void store(int64_t first, const LaneValues& x) const {
    if (dtype_ == DType::kF32) return store_values(static_cast<float*>(data_) + first, x);
    store_lane(static_cast<uint16_t*>(data_) + first,
               dtype_ == DType::kF16 ? pack<Fp16>(x) : pack<Bf16>(x));
  }

 private:
  void* data_;
  DType dtype_;
};

__device__ __forceinline__ float dot(const LaneValues& a, const LaneValues& b) {
  float sum = 0;
#pragma unroll
  for (int index = 0; index < kLaneColumns; ++index) sum += a[index] * b[index];
  return sum;
}

// to[0..4) += factor * values, in global memory.
__device__ __forceinline__ void atomic_add(float* to, float factor, float4 values) {
  values = {factor * values.x, factor * values.y, factor * values.z, factor * values.w};
#if __CUDA_ARCH__ >= 900
  atomicAdd(reinterpret_cast<float4*>(to), values);
#else
  atomicAdd(to, values.x);
  atomicAdd(to + 1, values.y);
  atomicAdd(to + 2, values.z);
  atomicAdd(to + 3, values.w);
#endif
}

// Every lane of the warp calls the two sums below.

// The sum over each group of kLanes neighbouring lanes.
template <int kLanes, class T>
__device__ __forceinline__ T sum_within_group(T value) {
#pragma unroll
  for (int distance = 1; distance < kLanes; distance *= 2) {
    value += __shfl_xor_sync(kAllLanes, value, distance);
  }
  return value;
}

// The sum over the lanes that have the same place in their groups.
template <int kLanes>
__device__ __forceinline__ float sum_across_groups(float value) {
#pragma unroll
  for (int distance = kLanes; distance < kWarpSize; distance *= 2) {
    value += __shfl_xor_sync(kAllLanes, value, distance);
  }
  return value;
}

// Combines the values of a whole block, in a fixed order, and gives every thread the result.
template <int kThreads, class T, class Combine>
__device__ __forceinline__ T reduce_block(T value, Combine combine) {
  __shared__ T warp_values[kThreads / kWarpSize];
#pragma unroll
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  __syncthreads();  // an earlier call may still be reading
  if (threadIdx.x % kWarpSize == 0) warp_values[threadIdx.x / kWarpSize] = value;
  __syncthreads();
  value = warp_values[0];
#pragma unroll
  for (int warp = 1; warp < kThreads / kWarpSize; ++warp) value = combine(value, warp_values[warp]);
  return value;
}

template <int kThreads, class T>
__device__ __forceinline__ T sum_block(T value) {
  return reduce_block<kThreads>(value, [](T a, T b) { return a + b; });
}

}  // namespace hastu::ops::gpu
