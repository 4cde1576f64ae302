// One warp's MMA of a 16 x 32-byte and a 32-byte x 8 matrix, with an FP32 accumulator.
#pragma once

#include "lab/probes/operands.cuh"

namespace hastu::lab::probes {

template <class Type>
__device__ __forceinline__ void mma_sync(float4& accumulator, uint4 a, uint2 b) {
#define HASTU_MMA(shape, type)                                                        \
  asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type                \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(accumulator.x), "+f"(accumulator.y), "+f"(accumulator.z),       \
                 "+f"(accumulator.w)                                                  \
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))
  if constexpr (std::is_same_v<Type, Fp16>) HASTU_MMA("m16n8k16", "f16");
  if constexpr (std::is_same_v<Type, Bf16>) HASTU_MMA("m16n8k16", "bf16");
  if constexpr (std::is_same_v<Type, Tf32>) HASTU_MMA("m16n8k8", "tf32");
  if constexpr (std::is_same_v<Type, Fp8>) {
#if __CUDA_ARCH__ >= 900
    HASTU_MMA("m16n8k32", "e4m3");
#else
    __trap();
#endif
  }
#undef HASTU_MMA
}

__device__ __forceinline__ uint32_t digest_of(float4 accumulator) {
  return __float_as_uint(accumulator.x + accumulator.y + accumulator.z + accumulator.w);
}

}  // namespace hastu::lab::probes
