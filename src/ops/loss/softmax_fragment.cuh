// What the fused softmax kernels do between and after their GEMMs, for both generations.
#pragma once

#include <numbers>

#include "attention/gpu/fragment.cuh"
#include "ops/loss/softmax_pass.h"

namespace hastu::ops::gpu {

// A pass as a kernel's argument. Exponents are in base 2, which the hardware has.
struct SoftmaxArguments : SoftmaxTerms {
  static constexpr float kLog2E = std::numbers::log2e_v<float>;

  explicit SoftmaxArguments(const SoftmaxPass& pass)
      : SoftmaxTerms(pass.terms),
        rows(static_cast<int>(pass.rows.size(0))),
        columns(static_cast<int>(pass.columns.size(0))),
        width(static_cast<int>(pass.rows.size(1))) {
    scale *= kLog2E;
  }

  // A tile may run past the last column, and its bias there makes the weights 0.
  __device__ __forceinline__ float bias_of_column(int column) const {
    if (column >= columns) return -INFINITY;
    return column_bias != nullptr ? kLog2E * column_bias[column] : 0;
  }

  int rows, columns, width;
};

// A lane's two rows of a warp's fragment of 16: see attention/gpu/fragment.cuh.
class SoftmaxRows {
 public:
  __device__ __forceinline__ void begin(const SoftmaxArguments& a, int first_row) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = min(first_row + attention::gpu::lane_row(half), a.rows - 1);
      bias_[half] = a.row_bias != nullptr ? a.kLog2E * a.row_bias[row] : 0;
      left_out_[half] = a.left_out != nullptr ? a.left_out[row] : attention::Interval{};
      totals_[half] = 0;
    }
  }

  // Turns a tile's scores into weights. `column_bias` is the tile's, in shared memory.
  template <class Fragment>
  __device__ __forceinline__ void exponentiate(const SoftmaxArguments& a, int first_column,
                                               const float* column_bias, Fragment&& scores) {
    using namespace attention::gpu;
    constexpr int kSlots = kSlotsOf<Fragment>;
    static_assert(kSlots <= 32, "a mask has a bit for each slot");
    if (a.left_out != nullptr) {
      const uint32_t masks[] = {slots_within(left_out_[0], first_column),
                                slots_within(left_out_[1], first_column)};
      if (__any_sync(~0U, ((masks[0] | masks[1]) << (32 - kSlots)) != 0)) {
#pragma unroll
        for (int index = 0; index < 2 * kSlots; ++index) {
          const int half = index / kSlots, slot = index % kSlots;
          if (masks[half] >> slot & 1) scores(value_index(half, slot)) = -INFINITY;
        }
      }
    }
#pragma unroll
    for (int slot = 0; slot < kSlots; slot += 2) {
      const float2 bias = *reinterpret_cast<const float2*>(column_bias + lane_column(slot));
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        float& first = scores(value_index(half, slot));
        float& second = scores(value_index(half, slot + 1));
        first = power_of_two(fmaf(first, a.scale, bias_[half]) + bias.x);
        second = power_of_two(fmaf(second, a.scale, bias_[half]) + bias.y);
        totals_[half] += first + second;
      }
    }
  }

  // The epilogue. Other blocks may have other columns of the same rows, so it adds atomically.
  template <class Fragment>
  __device__ __forceinline__ void add_to_outputs(const SoftmaxArguments& a, int first_row,
                                                 const Fragment& sums) const {
    using namespace attention::gpu;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float total = totals_[half] + __shfl_xor_sync(~0U, totals_[half], 1);
      total += __shfl_xor_sync(~0U, total, 2);
      const int row = first_row + lane_row(half);
      if (row >= a.rows) continue;
      if (a.totals != nullptr && lane_column(0) == 0) atomicAdd(a.totals + row, total);
      float* out = a.sums + int64_t{row} * a.width + lane_column(0);
#pragma unroll
      for (int slot = 0; slot < kSlotsOf<Fragment>; slot += 2) {
        if (4 * slot >= a.width) break;
        add_pair(out + 4 * slot, sums(value_index(half, slot)), sums(value_index(half, slot + 1)));
      }
    }
  }

 private:
  __device__ __forceinline__ static float power_of_two(float exponent) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
    return power;
  }

  __device__ __forceinline__ static void add_pair(float* to, float first, float second) {
#if __CUDA_ARCH__ >= 900
    asm volatile("red.global.add.v2.f32 [%0], {%1, %2};" ::"l"(to), "f"(first), "f"(second));
#else
    atomicAdd(to, first);
    atomicAdd(to + 1, second);
#endif
  }

  float bias_[2], totals_[2];
  attention::Interval left_out_[2];
};

}  // namespace hastu::ops::gpu
