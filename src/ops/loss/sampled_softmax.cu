// A warp owns a row. It is cut into groups of kLanes lanes, each just wide enough to hold an item:
//
//   lane     0 1 2 3 4 5 6 7   8 ... 15   16 ... 23   24 ... 31     (width 64, 8 columns a lane)
//   draws    samples 0 to 7    8 to 15    16 to 23    24 to 31      then 32 to 63, and so on
//
// A group gathers its samples' items a few at a time. Each item is read once: it is scored, and
// at once added to the user's gradient under a running maximum, as in an online softmax.
#include "gpu/launch.cuh"
#include "ops/lane_math.cuh"
#include "ops/loss/sampled_softmax.h"

namespace hastu::ops {
namespace gpu {
namespace {

constexpr int kThreads = 128;
constexpr int kRowsPerBlock = kThreads / kWarpSize;
constexpr float kLn2 = 0.69314718F;

struct Arguments {
  int64_t rows;
  int width;
  int32_t items;
  const int32_t* drawn_from;
  int negatives;
  float inverse_temperature;
  const Bf16* users;
  const Bf16* catalogue;
  const int32_t* targets;
  LossMean mean;
  const RandomKey* keys;
  const float* weights;
  float* losses;
  Bf16* user_gradient;
  float* catalogue_gradient;
  float* coefficients;       // scores at first
  Bf16* dense_coefficients;  // null under ItemGradients::kAtomics
  int64_t dense_stride;

  // The target stands in for every sample past the last negative.
  __device__ int32_t item_of(int sample, RandomKey key, int32_t target) const {
    return sample < negatives ? static_cast<int32_t>(key.below(sample, items)) : target;
  }
};

__device__ __forceinline__ float power_of_two(float exponent) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(exponent));
  return result;
}

// One lane's pieces of a row, eight columns each, as they are in memory. Columns past the width are
// zero.
template <int kLanes, int kPieces>
struct PackedRow {
  PackedLane pieces[kPieces];

  __device__ static int column_of(int piece) {
    return (piece * kLanes + threadIdx.x % kLanes) * kLaneColumns;
  }
  __device__ __forceinline__ void load(const Bf16* matrix, int64_t row, int width) {
#pragma unroll
    for (int piece = 0; piece < kPieces; ++piece) {
      const int column = column_of(piece);
      pieces[piece] = column < width ? load_lane(matrix + row * width + column) : PackedLane{};
    }
  }
  __device__ __forceinline__ float score(const PackedRow& user) const {
    float sum = 0;
#pragma unroll
    for (int piece = 0; piece < kPieces; ++piece) {
      sum += dot(unpack(user.pieces[piece]), unpack(pieces[piece]));
    }
    return sum_within_group<kLanes>(sum);
  }
};

// One lane's part of an online softmax over the negatives. Scores are base-2 logarithms, and `top`
// is their running maximum.
template <int kLanes, int kPieces>
struct OnlineSoftmax {
  float top;
  float negatives_sum = 0;  // the negatives' share of the denominator: the sum of 2^(score - top)
  LaneValues weighted[kPieces] = {};  // the sum of weight * item

  __device__ __forceinline__ void rescale_to(float new_top) {
    const float factor = power_of_two(top - new_top);
    top = new_top;
    negatives_sum *= factor;
#pragma unroll
    for (int piece = 0; piece < kPieces; ++piece) {
#pragma unroll
      for (int index = 0; index < kLaneColumns; ++index) weighted[piece][index] *= factor;
    }
  }
  __device__ __forceinline__ void add(float score, const PackedRow<kLanes, kPieces>& item) {
    const float weight = power_of_two(score - top);
    negatives_sum += weight;
#pragma unroll
    for (int piece = 0; piece < kPieces; ++piece) {
      const LaneValues values = unpack(item.pieces[piece]);
#pragma unroll
      for (int index = 0; index < kLaneColumns; ++index)
        weighted[piece][index] += weight * values[index];
    }
  }
  // Afterwards every group holds the sums of the whole warp.
  __device__ __forceinline__ void merge_groups() {
    float warp_top = top;
#pragma unroll
    for (int distance = kLanes; distance < kWarpSize; distance *= 2) {
      warp_top = fmaxf(warp_top, __shfl_xor_sync(kAllLanes, warp_top, distance));
    }
    rescale_to(warp_top);
    negatives_sum = sum_across_groups<kLanes>(negatives_sum);
#pragma unroll
    for (int piece = 0; piece < kPieces; ++piece) {
#pragma unroll
      for (int index = 0; index < kLaneColumns; ++index) {
        weighted[piece][index] = sum_across_groups<kLanes>(weighted[piece][index]);
      }
    }
  }
};

__device__ __forceinline__ void zero_row(Bf16* row, int64_t columns, int lane) {
  for (int column = lane * kLaneColumns; column < columns; column += kWarpSize * kLaneColumns) {
    store_lane(row + column, {});
  }
}

// An atomic, since an item may be drawn twice; on a pair, which Hopper adds without a loop.
__device__ __forceinline__ void add_coefficient(Bf16* row, int32_t item, float value) {
  const bool odd = item % 2 != 0;
  auto* pair = reinterpret_cast<__nv_bfloat162*>(row) + item / 2;
#if __CUDA_ARCH__ >= 900
  asm volatile("red.global.add.noftz.bf16x2 [%0], %1;" ::"l"(__cvta_generic_to_global(pair)),
               "r"(pack_pair(odd ? 0 : value, odd ? value : 0))
               : "memory");
#else
  atomicAdd(pair, __floats2bfloat162_rn(odd ? 0 : value, odd ? value : 0));
#endif
}

// Gathers wait on the L2 cache, so narrow rows give up registers for more resident warps.
template <int kLanes, int kPieces>
__global__ void __launch_bounds__(kThreads, kPieces == 1 ? 5 : 1) score_kernel(Arguments a) {
  using Row = PackedRow<kLanes, kPieces>;
  constexpr int kInFlight = kPieces < 4 ? 4 / kPieces : 1;  // items

  await_previous_kernel();
  if (a.drawn_from != nullptr) a.items = *a.drawn_from;
  const int lane = threadIdx.x % kWarpSize;
  const int64_t row = int64_t{blockIdx.x} * kRowsPerBlock + threadIdx.x / kWarpSize;
  if (row >= a.rows) return;
  const int32_t target = a.targets[row];
  const RandomKey key = a.keys[row];
  const float divisor = a.mean.divisor();
  Row user;
  user.load(a.users, row, a.width);
  float* coefficients = a.coefficients + row * (int64_t{a.negatives} + 1);
  Bf16* user_gradient = a.user_gradient + row * a.width;
  Bf16* dense = a.dense_coefficients + row * a.dense_stride;

  zero_row(dense, a.dense_stride, lane);
  if (target == kNoItem) {
    zero_row(user_gradient, a.width, lane);
    if (lane == 0) a.losses[row] = 0;
    return;
  }

  const float to_score = a.inverse_temperature / kLn2;
  Row items[kInFlight];
  items[0].load(a.catalogue, target, a.width);
  const float target_score = to_score * items[0].score(user);
  OnlineSoftmax<kLanes, kPieces> softmax{target_score};

  for (int sample = lane; sample - lane < a.negatives; sample += kWarpSize) {
    const int32_t own_item = a.item_of(sample, key, target);
    float own_score = 0;
#pragma unroll 1
    for (int first = 0; first < kLanes; first += kInFlight) {
      int32_t drawn[kInFlight];
#pragma unroll
      for (int index = 0; index < kInFlight; ++index) {
        drawn[index] = __shfl_sync(kAllLanes, own_item, first + index, kLanes);
        items[index].load(a.catalogue, drawn[index], a.width);
      }
      float scores[kInFlight];
      float top = softmax.top;
#pragma unroll
      for (int index = 0; index < kInFlight; ++index) {
        const float score = to_score * items[index].score(user);
        scores[index] = drawn[index] == target ? -INFINITY : score;
        top = fmaxf(top, scores[index]);
        if (lane % kLanes == first + index) own_score = scores[index];
      }
      softmax.rescale_to(top);
#pragma unroll
      for (int index = 0; index < kInFlight; ++index) softmax.add(scores[index], items[index]);
    }
    if (sample < a.negatives) coefficients[sample] = own_score;
  }
  softmax.merge_groups();

  const float total = softmax.negatives_sum + power_of_two(target_score - softmax.top);
  const float row_weight = a.weights != nullptr ? a.weights[row] : 1;
  const float scale = row_weight * a.inverse_temperature / (total * divisor);
  if (lane == 0) a.losses[row] = row_weight * (logf(total) + kLn2 * (softmax.top - target_score));

  items[0].load(a.catalogue, target, a.width);
#pragma unroll
  for (int piece = 0; piece < kPieces; ++piece) {
    LaneValues gradient = unpack(items[0].pieces[piece]);
#pragma unroll
    for (int index = 0; index < kLaneColumns; ++index) {
      gradient[index] =
          scale * (softmax.weighted[piece][index] - softmax.negatives_sum * gradient[index]);
    }
    const int column = Row::column_of(piece);
    if (lane < kLanes && column < a.width) store_values(user_gradient + column, gradient);
  }

  __syncwarp();  // the dense row is zero before any lane adds to it
  for (int sample = lane; sample <= a.negatives; sample += kWarpSize) {
    const float coefficient =
        scale * (sample < a.negatives ? power_of_two(coefficients[sample] - softmax.top)
                                      : -softmax.negatives_sum);
    if (a.dense_coefficients != nullptr) {
      add_coefficient(dense, a.item_of(sample, key, target), coefficient);
    } else {
      coefficients[sample] = coefficient;
    }
  }
}

// ItemGradients::kAtomics. A warp owns a row; each half of it adds one sample at a time, four
// columns a lane, so that an instruction covers whole sectors.
__global__ void __launch_bounds__(kThreads) scatter_kernel(Arguments a) {
  constexpr int kLanes = kWarpSize / 2;
  await_previous_kernel();
  if (a.drawn_from != nullptr) a.items = *a.drawn_from;
  const int lane = threadIdx.x % kWarpSize;
  const int64_t row = int64_t{blockIdx.x} * kRowsPerBlock + threadIdx.x / kWarpSize;
  if (row >= a.rows || a.targets[row] == kNoItem) return;
  const int32_t target = a.targets[row];
  const RandomKey key = a.keys[row];
  const float* coefficients = a.coefficients + row * (int64_t{a.negatives} + 1);

  for (int column = lane % kLanes * 4; column - lane % kLanes * 4 < a.width; column += kLanes * 4) {
    const bool inside = column < a.width;
    const uint2 packed =
        inside ? *reinterpret_cast<const uint2*>(a.users + row * a.width + column) : uint2{};
    const LaneValues user = unpack({packed.x, packed.y, 0, 0});
    for (int sample = lane; sample - lane <= a.negatives; sample += kWarpSize) {
      const int32_t own_item = a.item_of(sample, key, target);
      const float own_coefficient = sample <= a.negatives ? coefficients[sample] : 0;
#pragma unroll 4
      for (int source = 0; source < kLanes; ++source) {
        const int64_t item = __shfl_sync(kAllLanes, own_item, source, kLanes);
        const float coefficient = __shfl_sync(kAllLanes, own_coefficient, source, kLanes);
        if (inside && coefficient != 0) {
          atomic_add(a.catalogue_gradient + item * a.width + column, coefficient,
                     {user[0], user[1], user[2], user[3]});
        }
      }
    }
  }
}

using ScoreKernel = void (*)(Arguments);
ScoreKernel score_kernel_for(int width) {
  if (width <= 64) return score_kernel<8, 1>;
  if (width <= 128) return score_kernel<16, 1>;
  if (width <= 256) return score_kernel<32, 1>;
  if (width <= 512) return score_kernel<32, 2>;
  if (width <= 1024) return score_kernel<32, 4>;
  static_assert(SampledSoftmax::kMaxGpuWidth == 32 * 8 * kLaneColumns);
  return score_kernel<32, 8>;
}

}  // namespace
}  // namespace gpu

void SampledSoftmax::run_cuda(const LossProblem& problem) const {
  const int64_t rows = problem.users.size(0);
  const bool dense = dense_coefficients_.present();
  const gpu::Arguments arguments{.rows = rows,
                                 .width = limits_.width,
                                 .items = limits_.items,
                                 .drawn_from = problem.drawn_from,
                                 .negatives = negatives_,
                                 .inverse_temperature = 1 / problem.temperature,
                                 .users = problem.users.data<gpu::Bf16>(),
                                 .catalogue = problem.catalogue.data<gpu::Bf16>(),
                                 .targets = problem.targets,
                                 .mean = problem.mean,
                                 .keys = problem.keys,
                                 .weights = problem.weights,
                                 .losses = problem.losses.data<float>(),
                                 .user_gradient = problem.user_gradient.data<gpu::Bf16>(),
                                 .catalogue_gradient = problem.catalogue_gradient.data<float>(),
                                 .coefficients = coefficients_.data<float>(),
                                 .dense_coefficients = dense_coefficients_.data<gpu::Bf16>(),
                                 .dense_stride = dense ? dense_coefficients_.stride(0) : 0};
  const LaunchShape shape{.blocks = dim3(ceil_div(rows, gpu::kRowsPerBlock)),
                          .threads = gpu::kThreads};
  launch(device_, "the sampled softmax", gpu::score_kernel_for(limits_.width), shape, arguments);
  if (dense) {
    gemm_({.a = dense_coefficients_.rows(rows),
           .transpose_a = true,
           .b = problem.users,
           .out = problem.catalogue_gradient,
           .addend = problem.catalogue_gradient});
  } else {
    launch(device_, "the sampled items' gradients", gpu::scatter_kernel, shape, arguments);
  }
}

}  // namespace hastu::ops
