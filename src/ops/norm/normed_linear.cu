// A narrow NormedLinear as one kernel each way. A block takes some rows and the whole weight into
// shared memory, so nothing between the norm and the output goes through global memory.
//
//   forward    input -> norm -> [normed] x [weight] -> + bias, + addend or SiLU -> [result] -> out
//
//   backward   input -> norm -> [normed],  dout -> [result]
//              [result] *= SiLU'([normed] x [weight] + bias)       if activated
//              dweight += [normed]^T x [result]                    by atomics
//              [dnormed] = [result] x [weight]^T -> norm's backward pass -> dinput, dgate

#include "core/silu.h"
#include "ops/gemm/shared_tile.cuh"
#include "ops/norm/norm.cuh"
#include "ops/norm/normed_linear.h"

namespace hastu::ops::gpu {
namespace {

constexpr int kThreads = 512;
constexpr int kUsualRows = 128;  // a MovieLens batch is then one wave of blocks on an H100
constexpr int kFewRows = 64;     // for many outputs in 99 KiB of shared memory
constexpr int kInputs = kSingleKernelInputs;
constexpr int kFewOutputs = 64;  // layers with no more than these get smaller tiles

constexpr int kNormLanes = kInputs / kLaneColumns;
constexpr int kRowsPerPass = kThreads / kNormLanes;

template <class T, int kRows, int kOutputs>
struct ForwardTiles {
  SharedTile<T, kInputs, kOutputs, kThreads> weight;
  SharedTile<T, kRows, kInputs, kThreads> normed;
  SharedTile<T, kRows, kOutputs, kThreads> result;
  alignas(16) T bias[kOutputs];
};

template <class T, int kRows, int kOutputs>
struct BackwardTiles : ForwardTiles<T, kRows, kOutputs> {
  SharedTile<T, kRows, kInputs, kThreads> dnormed;
};

// With few rows `dnormed` takes the place of `normed`, at the price of one more barrier.
template <class T, int kRows, int kOutputs>
constexpr size_t kBackwardBytes = kRows == kFewRows ? sizeof(ForwardTiles<T, kRows, kOutputs>)
                                                    : sizeof(BackwardTiles<T, kRows, kOutputs>);

// RowGroup's staging comes on top of the tiles.
constexpr size_t kStagingBytes = kMaxBlockThreads * sizeof(LaneValues) + 1024;
static_assert(kBackwardBytes<Bf16, kUsualRows, kSingleKernelOutputs> + kStagingBytes <= 163 * 1024,
              "the largest tiles fit an A100");
static_assert(std::max(kBackwardBytes<Bf16, kFewRows, kSingleKernelOutputs>,
                       kBackwardBytes<Bf16, kUsualRows, kFewOutputs>) +
                      kStagingBytes <=
                  99 * 1024,
              "the others fit every GPU");

// What is absent is null.
template <class T>
struct LinearView {
  const T *weight, *bias, *addend;
  T* out;  // or its gradient
  float *dweight, *dbias;
  int outputs;
  bool activated;
};

template <class T>
LinearView<T> view_of(const NormedLinear& op, const Tensor& out) {
  return {.weight = op.weight.data<T>(),
          .bias = op.bias.data<T>(),
          .addend = op.addend.data<T>(),
          .out = out.data<T>(),
          .outputs = op.outputs(),
          .activated = op.activated};
}

template <class Tiles>
__device__ __forceinline__ Tiles& shared_tiles() {
  extern __shared__ uint4 shared_memory[];
  return *reinterpret_cast<Tiles*>(shared_memory);
}

// The rows of the matrix that this block takes.
template <int kRows>
struct BlockRows {
  __device__ __forceinline__ explicit BlockRows(int64_t rows)
      : first(int64_t{blockIdx.x} * kRows),
        count(static_cast<int>(rows - first < kRows ? rows - first : kRows)) {}

  int64_t first;
  int count;
};

template <class T, int kRows, int kOutputs>
__device__ __forceinline__ void start_loading_parameters(ForwardTiles<T, kRows, kOutputs>& tiles,
                                                         const NormView<T>& norm,
                                                         const LinearView<T>& linear) {
  tiles.weight.start_loading(linear.weight, norm.width, linear.outputs);
  if (const int column = threadIdx.x * kLaneColumns; column < kOutputs) {
    const bool inside = linear.bias != nullptr && column < linear.outputs;
    ptx::start_copy(tiles.bias + column, inside ? linear.bias + column : linear.weight, inside);
  }
}

// Replaces each pair of the result by update(that pair of normed x weight + bias, the old pair).
template <class T, int kRows, int kOutputs, class Update>
__device__ __forceinline__ void update_result(ForwardTiles<T, kRows, kOutputs>& tiles,
                                              Update update) {
  const auto finish = [&](auto& patch) {
    patch.for_each_pair([&](int row, int column, float2& sum) {
      const float2 bias = unpack_pair<T>(reinterpret_cast<uint32_t&>(tiles.bias[column]));
      sum = update(float2{sum.x + bias.x, sum.y + bias.y}, tiles.result.pair_at(row, column));
    });
    tiles.result.put(patch);  // after all the loads, which the compiler cannot move past a store
  };
  multiply_tiles(along<Depth::kColumns>(tiles.normed), along<Depth::kRows>(tiles.weight), finish);
  __syncthreads();
}

__device__ __forceinline__ void add_atomically(float* to, float2 pair) {
#if __CUDA_ARCH__ >= 900
  atomicAdd(reinterpret_cast<float2*>(to), pair);
#else
  atomicAdd(to, pair.x);
  atomicAdd(to + 1, pair.y);
#endif
}

template <class T, int kRows, int kOutputs>
__global__ void __launch_bounds__(kThreads)
    normed_linear_forward_kernel(const __grid_constant__ NormView<T> norm,
                                 const LinearView<T> linear) {
  auto& tiles = shared_tiles<ForwardTiles<T, kRows, kOutputs>>();
  constexpr int kPasses = kRows / kRowsPerPass;
  const BlockRows<kRows> block(norm.rows);
  const int64_t corner = block.first * linear.outputs;
  const RowGroup group(kNormLanes);
  await_previous_kernel();

  start_loading_parameters(tiles, norm, linear);
  if (linear.addend != nullptr) {
    tiles.result.start_loading(linear.addend + corner, block.count, linear.outputs);
  }
  const NormLane<T> lane(norm, group);
  NormRow loaded[kPasses];
#pragma unroll
  for (int pass = 0; pass < kPasses; ++pass) {
    loaded[pass] = lane.load(block.first + pass * kRowsPerPass + group.row);
  }
#pragma unroll
  for (int pass = 0; pass < kPasses; ++pass) {
    const int row = pass * kRowsPerPass + group.row;
    lane.compute_statistics(block.first + row, loaded[pass]);
    store_lane(tiles.normed.at(row, group.column), lane.output(block.first + row, loaded[pass]));
  }
  ptx::await_copies();
  __syncthreads();

  if (linear.activated) {
    update_result(tiles, [](float2 sum, const uint32_t&) {
      return float2{Silu::of(sum.x).value, Silu::of(sum.y).value};
    });
  } else {
    update_result(tiles, [&](float2 sum, const uint32_t& old) {
      const float2 addend = unpack_pair<T>(linear.addend != nullptr ? old : 0);
      return float2{sum.x + addend.x, sum.y + addend.y};
    });
  }
  tiles.result.store(linear.out + corner, block.count, linear.outputs);
}

template <class T, int kRows, int kOutputs>
__global__ void __launch_bounds__(kThreads)
    normed_linear_backward_kernel(const __grid_constant__ NormView<T> norm,
                                  const LinearView<T> linear) {
  auto& tiles = shared_tiles<BackwardTiles<T, kRows, kOutputs>>();
  constexpr int kPasses = kRows / kRowsPerPass;
  const BlockRows<kRows> block(norm.rows);
  const RowGroup group(kNormLanes);
  await_previous_kernel();

  start_loading_parameters(tiles, norm, linear);
  tiles.result.start_loading(linear.out + block.first * linear.outputs, block.count,
                             linear.outputs);
  const NormLane<T> lane(norm, group);
  NormRow loaded[kPasses];
  PackedLane addend[kPasses];
#pragma unroll
  for (int pass = 0; pass < kPasses; ++pass) {
    const int64_t row = block.first + pass * kRowsPerPass + group.row;
    loaded[pass] = lane.load_with_statistics(row);
    addend[pass] = lane.load_addend(row);
  }
#pragma unroll
  for (int pass = 0; pass < kPasses; ++pass) {
    const int row = pass * kRowsPerPass + group.row;
    store_lane(tiles.normed.at(row, group.column), lane.output(block.first + row, loaded[pass]));
  }
  ptx::await_copies();
  __syncthreads();

  if (linear.activated) {
    update_result(tiles, [](float2 sum, const uint32_t& old) {
      const float2 dout = unpack_pair<T>(old);
      return float2{dout.x * Silu::of(sum.x).derivative(), dout.y * Silu::of(sum.y).derivative()};
    });
  }

  // The atomics go first, to drain during the rest. A block of padding rows has nothing to add.
  if (lane.is_real(block.first)) {
    const auto add = [&](int row, int column, float2 sum) {
      if (row < norm.width && column < linear.outputs) {
        add_atomically(linear.dweight + row * linear.outputs + column, sum);
      }
    };
    multiply_tiles(along<Depth::kRows>(tiles.normed), along<Depth::kRows>(tiles.result),
                   [&](auto& patch) { patch.for_each_pair(add); });
  }
  auto& dnormed = kRows == kFewRows ? tiles.normed : tiles.dnormed;
  if constexpr (kRows == kFewRows) __syncthreads();
  multiply_tiles(along<Depth::kColumns>(tiles.result), along<Depth::kColumns>(tiles.weight),
                 [&](auto& patch) { dnormed.put(patch); });
  __syncthreads();

  NormSums sums;
#pragma unroll
  for (int pass = 0; pass < kPasses; ++pass) {
    const int row = pass * kRowsPerPass + group.row;
    lane.backward(block.first + row, loaded[pass], load_lane(dnormed.at(row, group.column)),
                  addend[pass], sums);
  }
  lane.add_parameter_gradients(sums);

  if (linear.dbias != nullptr) {
    LaneValues bias_sums{};
    tiles.result.for_each_lane([&](int row, int column) {
      if (!lane.is_real(block.first + row)) return;
      const LaneValues values = unpack<T>(load_lane(tiles.result.at(row, column)));
#pragma unroll
      for (int index = 0; index < kLaneColumns; ++index) bias_sums[index] += values[index];
    });
    RowGroup(kOutputs / kLaneColumns).add_column_sums(bias_sums, linear.dbias, linear.outputs);
  }
}

// Calls visit(an element, a block's rows, its outputs), the last two as integral constants.
template <class Visitor>
void visit_tiling(const Device& device, const NormedLinear& op, Visitor visit) {
  using Usual = std::integral_constant<int, kUsualRows>;
  using Many = std::integral_constant<int, kSingleKernelOutputs>;
  visit_element_type(op.weight.dtype(), [&](auto element) {
    if (op.outputs() <= kFewOutputs) {
      visit(element, Usual{}, std::integral_constant<int, kFewOutputs>{});
    } else if (device.kernel() == Kernel::kSm80Small) {
      visit(element, std::integral_constant<int, kFewRows>{}, Many{});
    } else {
      visit(element, Usual{}, Many{});
    }
  });
}

template <class T, int kRows, int kOutputs>
void launch_forward(const Device& device, const NormedLinear& op, const Tensor& out) {
  launch(device, "a normed linear layer", normed_linear_forward_kernel<T, kRows, kOutputs>,
         {dim3(ceil_div(op.norm.rows(), kRows)), dim3(kThreads),
          sizeof(ForwardTiles<T, kRows, kOutputs>)},
         NormView<T>(op.norm), view_of<T>(op, out));
}

template <class T, int kRows, int kOutputs>
void launch_backward(const Device& device, const NormedLinear& op,
                     const NormedLinearGradients& gradients) {
  LinearView<T> linear = view_of<T>(op, gradients.out);
  linear.dweight = gradients.weight.data<float>();
  linear.dbias = gradients.bias.data<float>();
  launch(
      device, "a normed linear layer's backward pass",
      normed_linear_backward_kernel<T, kRows, kOutputs>,
      {dim3(ceil_div(op.norm.rows(), kRows)), dim3(kThreads), kBackwardBytes<T, kRows, kOutputs>},
      NormView<T>(op.norm, gradients.norm), linear);
}

}  // namespace

void normed_linear_forward(const Device& device, const NormedLinear& op, const Tensor& out) {
  visit_tiling(device, op, [&]<class T, class Rows, class Outputs>(T, Rows, Outputs) {
    launch_forward<T, Rows::value, Outputs::value>(device, op, out);
  });
}

void normed_linear_backward(const Device& device, const NormedLinear& op,
                            const NormedLinearGradients& gradients) {
  visit_tiling(device, op, [&]<class T, class Rows, class Outputs>(T, Rows, Outputs) {
    launch_backward<T, Rows::value, Outputs::value>(device, op, gradients);
  });
}

}  // namespace hastu::ops::gpu
