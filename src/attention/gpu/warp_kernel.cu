// The kernel for tiny sequences, on every generation. Real logs have about nine events a user, and
// a tile of 64 rows would be mostly empty. Here a warp takes one head of one sequence, and makes
// all of its passes in tiles of 16 by 16. So a block holds several sequences, which never meet in
// a GEMM: a NaN cannot cross, and no work list is needed.
//
// It is bound by memory, and moves each row straight between there and registers. Lane 4 g + t
// loads 16 bytes at a time of rows g and g + 8. Each of its registers is then its share of an 8 by
// 8 matrix, whose columns are scattered over the head. That does not matter to the QK GEMM, since
// both operands scatter them alike. And the PV GEMM leaves each column of the output in the lane
// that loaded that column of V, so stores are 16 bytes wide too.
#include <cute/arch/mma_sm80.hpp>

#include "attention/gpu/activation.cuh"
#include "attention/gpu/schedule.h"
#include "attention/gpu/traits.cuh"
#include "attention/gpu/warp_kernel.h"

namespace hastu::attention::gpu {
namespace {

constexpr int kSide = kFragmentRows;  // of a tile
constexpr int kLaneColumns = 8;       // of one load

// 16 rows of one head, as 8 by 8 matrices.
template <int kHeadDim>
struct RowMatrices {
  uint32_t of_half[2][kHeadDim / 8];
};

// A packed [rows, heads, head_dim] tensor of 16-bit numbers.
class HeadRows {
 public:
  HeadRows() = default;
  explicit HeadRows(const Tensor& tensor)
      : data_(static_cast<uint16_t*>(tensor.data())),
        row_stride_(tensor.stride(0)),
        head_stride_(tensor.stride(1)),
        head_dim_(static_cast<int>(tensor.size(2))) {}

  // What lies outside the sequence or head_dim is zero.
  template <int kHeadDim>
  __device__ __forceinline__ RowMatrices<kHeadDim> load(Span span, int row, int head) const {
    RowMatrices<kHeadDim> rows;
    for_each_vector<kHeadDim>(span, row, head, [&](int half, int first, uint4* at, bool inside) {
      const uint4 vector = inside ? __ldg(at) : uint4{};
      uint32_t* words = rows.of_half[half] + first;
      words[0] = vector.x, words[1] = vector.y, words[2] = vector.z, words[3] = vector.w;
    });
    return rows;
  }

  template <int kHeadDim>
  __device__ __forceinline__ void store(const RowMatrices<kHeadDim>& rows, Span span, int row,
                                        int head) const {
    for_each_vector<kHeadDim>(span, row, head, [&](int half, int first, uint4* at, bool inside) {
      const uint32_t* words = rows.of_half[half] + first;
      if (inside) *at = {words[0], words[1], words[2], words[3]};
    });
  }

  // Asks for the rows after the first tile, so that the warp waits for DRAM only once.
  template <int kHeadDim>
  __device__ __forceinline__ void prefetch(Span span, int head) const {
#pragma unroll 1
    for (int row = kSide; row < span.length; row += kSide) {
      for_each_vector<kHeadDim>(span, row, head, [](int, int, uint4* at, bool inside) {
        if (inside) prefetch_to_l2(at);
      });
    }
  }

 private:
  template <int kHeadDim, class Visitor>
  __device__ __forceinline__ void for_each_vector(Span span, int row, int head,
                                                  Visitor visit) const {
    const int column = lane_index() % 4 * kLaneColumns;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int own = row + lane_row(half);
      uint16_t* first = data_ + (span.begin + own) * row_stride_ + head * head_stride_ + column;
#pragma unroll
      for (int right = 0; right < kHeadDim; right += 4 * kLaneColumns) {
        visit(half, right / 8, reinterpret_cast<uint4*>(first + right),
              own < span.length && column + right < head_dim_);
      }
    }
  }

  uint16_t* data_;
  int64_t row_stride_, head_stride_;
  int head_dim_;
};

struct WarpParams : PassParams {
  HeadRows by_query[2], by_key[2];  // Q and dO; K and V
  HeadRows of_queries, of_keys[2];  // O or dQ; dK and dV
  int longest;
};

// c += a b', for an a of 16 by 16 and a b of 8 by 16.
template <class Element>
__device__ __forceinline__ void mma(uint4 a, uint2 b, float* c) {
  using Atom =
      std::conditional_t<std::is_same_v<Element, cutlass::half_t>,
                         cute::SM80_16x8x16_F32F16F16F32_TN, cute::SM80_16x8x16_F32BF16BF16F32_TN>;
  Atom::fma(c[0], c[1], c[2], c[3], a.x, a.y, a.z, a.w, b.x, b.y, c[0], c[1], c[2], c[3]);
}

using Scores = decltype(cute::make_tensor<float>(cute::Int<kSide * kSide / kWarpSize>{}));

template <class Element, int kHeadDim>
__device__ __forceinline__ Scores qk_gemm(const RowMatrices<kHeadDim>& rows,
                                          const RowMatrices<kHeadDim>& columns) {
  Scores scores;
  cute::clear(scores);
  const auto& [upper, lower] = rows.of_half;
#pragma unroll
  for (int k = 0; k < kHeadDim / 8; k += 2) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      mma<Element>({upper[k], lower[k], upper[k + 1], lower[k + 1]},
                   {columns.of_half[half][k], columns.of_half[half][k + 1]}, &scores(4 * half));
    }
  }
  return scores;
}

template <class Element, int kHeadDim>
class OutputAccumulator {
 public:
  __device__ __forceinline__ void add_pv_gemm(const Scores& p, const RowMatrices<kHeadDim>& v) {
    const auto pair = [&](int index) { return round_pair<Element>(p(index), p(index + 1)); };
    const uint4 operand{pair(0), pair(2), pair(4), pair(6)};
#pragma unroll
    for (int matrix = 0; matrix < kHeadDim / 8; ++matrix) {
      uint2 transposed;
      cute::SM75_U32x1_MOVM_T::copy(v.of_half[0][matrix], transposed.x);
      cute::SM75_U32x1_MOVM_T::copy(v.of_half[1][matrix], transposed.y);
      mma<Element>(operand, transposed, sums_[matrix]);
    }
  }

  __device__ __forceinline__ RowMatrices<kHeadDim> rounded(float scale) const {
    RowMatrices<kHeadDim> rows;
#pragma unroll
    for (int matrix = 0; matrix < kHeadDim / 8; ++matrix) {
      const float* sums = sums_[matrix];
      rows.of_half[0][matrix] = round_pair<Element>(sums[0] * scale, sums[1] * scale);
      rows.of_half[1][matrix] = round_pair<Element>(sums[2] * scale, sums[3] * scale);
    }
    return rows;
  }

 private:
  float sums_[kHeadDim / 8][4] = {};
};

// One pass of pass.h over a whole sequence. `tile` is in shared memory, and the barriers make each
// iteration read it again: whatever was worked out from it once would take registers.
template <class C, class SharedBias>
__device__ __forceinline__ void run_pass(const WarpParams& params, SharedBias& shared,
                                         WorkTile& tile, int head) {
  using Element = typename C::Element;
  constexpr Pass kPass = C::kPass;
  constexpr int kHeadDim = C::kHeadDim;
  const auto load = [&](bool of_queries, int operand, int row) {
    return of_queries
               ? params.by_query[operand].load<kHeadDim>(tile.queries, row, head)
               : params.by_key[operand].load<kHeadDim>(tile.keys, row, params.key_head(head));
  };
  __syncwarp();
  if (lane_index() == 0) tile.rows = {0, tile.row_span(kPass).length};
  __syncwarp();

#pragma unroll 1
  for (int row = 0; row < tile.rows.end; row += kSide) {
    RowMatrices<kHeadDim> resident[C::kResidents];
#pragma unroll
    for (int operand = 0; operand < C::kResidents; ++operand) {
      resident[operand] = load(rows_are_queries(kPass), operand, row);
    }
    OutputAccumulator<Element, kHeadDim> ds_sums, p_sums;
    const Interval columns = tile.reach(kPass, params.mask, {row, row + kSide}).some.hull();
#pragma unroll 1
    for (int column = columns.begin / kSide * kSide; column < columns.end; column += kSide) {
      __syncwarp();
      const RowMatrices<kHeadDim> streamed[] = {load(!rows_are_queries(kPass), 0, column),
                                                load(!rows_are_queries(kPass), 1, column)};
      const FragmentPlace at{tile, head, row, column};
      Activation<C, kSide> activation(params, at, FragmentMask::at<kPass, kSide>(at, params));
      Scores scores = qk_gemm<Element>(resident[0], streamed[0]);
      Scores gradients;
      if constexpr (C::kAccumulatesDs) gradients = qk_gemm<Element>(resident[1], streamed[1]);
      activation.apply(params, shared, scores, gradients);
      if constexpr (C::kAccumulatesDs) ds_sums.add_pv_gemm(gradients, streamed[0]);
      if constexpr (C::kAccumulatesP) p_sums.add_pv_gemm(scores, streamed[1]);
    }
    __syncwarp();
    const Span span = tile.row_span(kPass);
    if constexpr (C::kAccumulatesDs) {
      const HeadRows& to = rows_are_queries(kPass) ? params.of_queries : params.of_keys[0];
      to.store(ds_sums.rounded(params.output_scales[0]), span, row, head);
    }
    if constexpr (C::kAccumulatesP) {
      const HeadRows& to = rows_are_queries(kPass) ? params.of_queries : params.of_keys[1];
      to.store(p_sums.rounded(params.output_scales[1]), span, row, head);
    }
  }
}

template <class C, class SharedBias>
__device__ __forceinline__ void run_sequence(const WarpParams& params, SharedBias& shared,
                                             WorkTile& tile, int head) {
  constexpr bool kBackward = C::kPass != Pass::kForward;
#pragma unroll
  for (int operand = 0; operand < 2; ++operand) {
    if (operand == 0 || kBackward)
      params.by_query[operand].prefetch<C::kHeadDim>(tile.queries, head);
    params.by_key[operand].prefetch<C::kHeadDim>(tile.keys, params.key_head(head));
  }
  run_pass<C>(params, shared, tile, head);
  if constexpr (kBackward && C::kHeadDim <= 64) {
    run_pass<typename C::template ForPass<Pass::kKeyValueGradient>>(params, shared, tile, head);
  } else if constexpr (kBackward) {  // dK and dV do not fit in registers together
    run_pass<typename C::template ForPass<Pass::kKeyGradient>>(params, shared, tile, head);
    run_pass<typename C::template ForPass<Pass::kValueGradient>>(params, shared, tile, head);
  }
}

// The warps of a head take turns with the rows past the last offset.
template <class C>
__device__ __forceinline__ void zero_spare_rows(const WarpParams& params, int sequence, int head) {
  const Batch& batch = params.batch;
  const auto zero = [&](const HeadRows& output, Span spare) {
#pragma unroll 1
    for (int tile = sequence; tile < ceil_div(spare.length, kSide); tile += batch.sequences) {
      output.store(RowMatrices<C::kHeadDim>{}, spare, tile * kSide, head);
    }
  };
  zero(params.of_queries, batch.queries(batch.sequences));
  if (C::kPass == Pass::kForward) return;
  zero(params.of_keys[0], batch.keys(batch.sequences));
  zero(params.of_keys[1], batch.keys(batch.sequences));
}

// A block stays until its longest sequence is done, so it is small, unless it has tables to share.
template <class C>
inline constexpr int kWarpsOf = C::kBiased ? 4 : 2;

// Only other warps hide a warp's loads, so its registers are capped a little above what it needs.
template <class C>
constexpr int warps_per_multiprocessor() {
  if (C::kPass == Pass::kForward) return C::kHeadDim == 128 ? 8 : C::kHeadDim == 64 ? 16 : 20;
  if (C::kHeadDim == 32) return 16;
  return C::kHeadDim == 64 && !C::kBiased ? 12 : 8;
}
template <class C>
inline constexpr int kBlocksOf = warps_per_multiprocessor<C>() / kWarpsOf<C>;

template <class C>
__global__ void __launch_bounds__(kWarpsOf<C>* kWarpSize, kBlocksOf<C>)
    attend_by_warp(const __grid_constant__ WarpParams params) {
  __shared__ SharedBias<C, kWarpsOf<C>, kSide> shared;
  __shared__ alignas(WorkTile) std::byte tile_bytes[kWarpsOf<C>][sizeof(WorkTile)];
  begin_pass(params);
  if constexpr (C::kBiased) {
    shared.begin(params);
    __syncthreads();
  }
  const int warp = warp_uniform(threadIdx.x / kWarpSize);
  const uint32_t index = blockIdx.x * kWarpsOf<C> + warp;
  const int sequence = index / params.heads;
  const int head = index % params.heads;
  if (sequence < params.batch.sequences) {
    auto& tile = *reinterpret_cast<WorkTile*>(tile_bytes[warp]);
    if (lane_index() == 0) store_tile(params.batch.used_sequence(C::kPass, sequence), &tile);
    zero_spare_rows<C>(params, sequence, head);
    __syncwarp();
    if (tile.keys.length <= params.longest) run_sequence<C>(params, shared, tile, head);
  }
  if constexpr (C::kBiasGradient) {
    __syncthreads();
    shared.end(params);
  }
  end_pass(params);
}

template <class C>
void launch_warps(const Device& device, const WarpParams& params) {
  const int64_t warps = int64_t{params.batch.sequences} * params.heads;
  launch(device, "attention on tiny sequences", attend_by_warp<C>,
         {static_cast<unsigned>(ceil_div(warps, kWarpsOf<C>)), kWarpsOf<C> * kWarpSize}, params);
}

template <class Number, Pass kPass, int kHeadDim = 32>
void launch_warps(const Device& device, Variant variant, const WarpParams& params) {
  if constexpr (kHeadDim < kWidestTinyHead) {
    if (variant.head_dim > kHeadDim) {
      return launch_warps<Number, kPass, 2 * kHeadDim>(device, variant, params);
    }
  }
  variant.has(trait::kBias)
      ? launch_warps<KernelTraits<Number, kPass, kHeadDim, trait::kBias>>(device, params)
      : launch_warps<KernelTraits<Number, kPass, kHeadDim, trait::kNone>>(device, params);
}

template <class Number>
void launch_warps_of(const Device& device, const PassCall& call, int longest) {
  WarpParams params{call.params,
                    {HeadRows(call.resident[0]), HeadRows(call.resident[1])},
                    {HeadRows(call.streamed[0]), HeadRows(call.streamed[1])},
                    HeadRows(call.outputs[0]),
                    {},
                    longest};
  if (call.fused_dkv == nullptr) {
    return launch_warps<Number, Pass::kForward>(device, call.variant, params);
  }
  for (const int output : {0, 1})
    params.of_keys[output] = HeadRows(call.fused_dkv->outputs[output]);
  launch_warps<Number, Pass::kQueryGradient>(device, call.variant, params);
}

}  // namespace

void run_warp_kernel(const Device& device, const PassCall& call, int longest) {
  call.outputs[0].dtype() == DType::kF16
      ? launch_warps_of<cutlass::half_t>(device, call, longest)
      : launch_warps_of<cutlass::bfloat16_t>(device, call, longest);
}

}  // namespace hastu::attention::gpu
