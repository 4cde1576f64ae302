// A warp normalises and rounds a row, each lane eight columns at a time.
#include <algorithm>

#include "gpu/each.cuh"
#include "gpu/warp.cuh"
#include "ops/lane_math.cuh"
#include "ops/norm/l2_norm.h"
#include "ops/topk/fine_rows.cuh"
#include "ops/topk/unit_vectors.h"

namespace hastu::ops::gpu {
namespace {

constexpr int kRowsOfABlock = 8;

struct FineRows {
  const int16_t* values;

  __device__ __forceinline__ LaneValues load(int64_t first) const {
    return load_steps(values + first, 1);
  }
};

__device__ __forceinline__ float sum_warp(float value) {
#pragma unroll
  for (int step = 1; step < kWarpSize; step *= 2) value += __shfl_xor_sync(kAllLanes, value, step);
  return value;
}

template <class Source>
__global__ void __launch_bounds__(kRowsOfABlock* kWarpSize)
    write_kernel(const UnitVectors::View to, int32_t first, int32_t count, const Source from,
                 const int32_t* sources) {
  constexpr int kStride = kWarpSize * kLaneColumns;
  await_previous_kernel();
  const int64_t index = int64_t{blockIdx.x} * kRowsOfABlock + threadIdx.x / kWarpSize;
  if (index >= count) return;
  const int64_t source = (sources != nullptr ? sources[index] : index) * to.width;
  const int64_t row = first + index;

  float squares = 0, largest = 0;
  for (int column = lane_index() * kLaneColumns; column < to.width; column += kStride) {
    const LaneValues values = from.load(source + column);
    squares += dot(values, values);
#pragma unroll
    for (int each = 0; each < kLaneColumns; ++each) largest = fmaxf(largest, fabsf(values[each]));
  }
  const float inverse_length = detail::inverse_length(sum_warp(squares));
  largest = __uint_as_float(__reduce_max_sync(kAllLanes, __float_as_uint(largest)));
  RowTerms terms;
  terms.set_scale(largest * inverse_length);

  const float to_steps = inverse_length / terms.scale();
  squares = 0;
  for (int column = lane_index() * kLaneColumns; column < to.width; column += kStride) {
    const LaneValues values = from.load(source + column);
    uint32_t coarse_words[2] = {}, fine_words[4] = {};
#pragma unroll
    for (int each = 0; each < kLaneColumns; ++each) {
      const int coarse = __float2int_rn(values[each] * to_steps);
      const int fine = __float2int_rn(values[each] * to_steps * UnitVectors::kFineSteps);
      const float distance = fine - coarse * UnitVectors::kFineSteps;
      squares += distance * distance;
      coarse_words[each / 4] |= (coarse & 0xffU) << each % 4 * 8;
      fine_words[each / 2] |= (fine & 0xffffU) << each % 2 * 16;
    }
    auto* const quads =
        reinterpret_cast<uint32_t*>(to.coarse + (row - row % 2) * to.coarse_bytes + 2 * column);
    quads[row % 2] = coarse_words[0];
    quads[row % 2 + 2] = coarse_words[1];
    *reinterpret_cast<uint4*>(static_cast<int16_t*>(to.fine) + row * to.width + column) = {
        fine_words[0], fine_words[1], fine_words[2], fine_words[3]};
  }
  const float fine_step = terms.scale() / UnitVectors::kFineSteps;
  terms.set_error(sum_warp(squares) * fine_step * fine_step);
  if (lane_index() != 0) return;
  to.steps[row] = fine_step / inverse_length;
  to.terms[row].scale_bits = terms.scale_bits;
  to.terms[row].error_bits = terms.error_bits;
}

template <class Source>
void launch_write(const Device& device, const UnitVectors::View& to, int32_t first, int32_t count,
                  const Source& from, const int32_t* sources) {
  launch(device, "the rounding of vectors", write_kernel<Source>,
         {dim3(ceil_div(count, kRowsOfABlock)), dim3(kRowsOfABlock * kWarpSize)}, to, first, count,
         from, sources);
}

struct RestoreRows {
  const int16_t* fine;
  const float* steps;
  int width;
  float* values;

  __device__ void operator()(int64_t index) const {
    values[index] = fine[index] * steps[index / width];
  }
};

struct WritePriors {
  RowTerms* terms;
  const float* priors;

  __device__ void operator()(int64_t index) const { terms[index].prior = priors[index]; }
};

}  // namespace

void write_unit_vectors(const Device& device, const UnitVectors::View& to, int32_t first,
                        int32_t count, const Tensor& from, const int32_t* sources) {
  launch_write(device, to, first, count, AnyFloats(from), sources);
}

void write_unit_vectors(const Device& device, const UnitVectors::View& to, int32_t first,
                        int32_t count, const UnitVectors::View& from, const int32_t* sources) {
  launch_write(device, to, first, count, FineRows{static_cast<const int16_t*>(from.fine)}, sources);
}

void restore_rows(const Device& device, const UnitVectors::View& from, int32_t first,
                  const Tensor& rows) {
  const int16_t* const fine = static_cast<const int16_t*>(from.fine) + int64_t{first} * from.width;
  launch_each(device, "the restoring of rows", rows.elements(),
              RestoreRows{fine, from.steps + first, from.width, rows.data<float>()});
}

// Through a small buffer, since the priors lie among the other terms.
void write_priors(const Device& device, RowTerms* terms, std::span<const float> priors) {
  constexpr int64_t kAtOnce = 1 << 20;
  Arena arena(device);
  const Tensor buffer = arena.zeros(DType::kF32, {std::min(std::ssize(priors), kAtOnce)});
  for (int64_t first = 0; first < std::ssize(priors); first += kAtOnce) {
    const int64_t count = std::min(std::ssize(priors) - first, kAtOnce);
    device.copy(buffer.data(), &priors[first], count * sizeof(float));
    launch_each(device, "the writing of priors", count,
                WritePriors{terms + first, buffer.data<float>()});
  }
  device.synchronize();
}

}  // namespace hastu::ops::gpu
