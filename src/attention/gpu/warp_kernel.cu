// The kernel for tiny sequences, on every generation. Real logs have about nine events a user, and
// a tile of 64 rows would be mostly empty. Here a block takes a few sequences, and deals out their
// tiles of 16 rows to its warps. A warp makes all passes for its tile, in steps of 16 columns. So
// sequences never meet in a GEMM: a NaN cannot cross, and no work list is needed.
//
// It moves each row straight between memory and registers. Lane 4 g + t
// loads 16 bytes at a time of rows g and g + 8. Each of its registers is then its share of an 8 by
// 8 matrix, whose columns are scattered over the head. That does not matter to the QK GEMM, since
// both operands scatter them alike. And the PV GEMM leaves each column of the output in the lane
// that loaded that column of V, so stores are 16 bytes wide too.
//
// A step is so small that working out its mask would take as many instructions as all the rest. So
// the plain causal mask has kernels of its own.
#include <cutlass/fast_math.h>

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

// The tensors of a call. A forward pass has the first four, and kOut is then O, and otherwise dQ.
enum Role { kQ, kK, kV, kOut, kDout, kDk, kDv, kRoles };

__device__ constexpr bool is_by_query(Role role) {
  return role == kQ || role == kOut || role == kDout;
}

// A packed [rows, heads, head_dim] tensor of 16-bit numbers.
struct HeadRows {
  HeadRows() = default;
  explicit HeadRows(const Tensor& tensor)
      : data(static_cast<uint16_t*>(tensor.data())),
        row_stride(static_cast<int>(tensor.stride(0))),
        head_stride(static_cast<int>(tensor.stride(1))) {}

  __device__ __forceinline__ uint16_t* at(int row, int head) const {
    return data + int64_t{row} * row_stride + int64_t{head} * head_stride;
  }

  uint16_t* data;
  int row_stride, head_stride;
};

struct WarpParams : PassParams {
  HeadRows tensors[kRoles];
  int head_dim;
  int longest;
  cutlass::FastDivmod by_heads;
  int block_matrices = 0;  // see BlockWork
};

// One head of one sequence, which has one matrix of scores. It is kept in shared memory.
struct ScoreMatrix {
  WorkTile sequence;
  uint16_t* first_rows[kRoles];
  int head;
};

// The 16 rows from `row` on, of each of a matrix's tensors.
template <int kHeadDim>
struct RowTile {
  const WarpParams& params;
  const ScoreMatrix& matrix;
  int row;

  // What lies outside the sequence or head_dim is zero.
  __device__ __forceinline__ RowMatrices<kHeadDim> load(Role role) const {
    RowMatrices<kHeadDim> rows;
    for_each_vector(role, [&](int half, int first, uint4* at, bool inside) {
      const uint4 vector = inside ? __ldg(at) : uint4{};
      uint32_t* words = rows.of_half[half] + first;
      words[0] = vector.x, words[1] = vector.y, words[2] = vector.z, words[3] = vector.w;
    });
    return rows;
  }

  __device__ __forceinline__ void store(Role role, const RowMatrices<kHeadDim>& rows) const {
    for_each_vector(role, [&](int half, int first, uint4* at, bool inside) {
      const uint32_t* words = rows.of_half[half] + first;
      if (inside) __stwb(at, uint4{words[0], words[1], words[2], words[3]});
    });
  }

  __device__ __forceinline__ void prefetch(Role role) const {
    for_each_vector(role, [](int, int, uint4* at, bool inside) {
      if (inside) prefetch_to_l2(at);
    });
  }

  template <class Visitor>
  __device__ __forceinline__ void for_each_vector(Role role, Visitor visit) const {
    const int length = (is_by_query(role) ? matrix.sequence.queries : matrix.sequence.keys).length;
    const int column = lane_index() % 4 * kLaneColumns;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int own = row + lane_row(half);
      uint16_t* first =
          matrix.first_rows[role] + column + int64_t{own} * params.tensors[role].row_stride;
#pragma unroll
      for (int right = 0; right < kHeadDim; right += 4 * kLaneColumns) {
        visit(half, right / 8, reinterpret_cast<uint4*>(first + right),
              own < length && column + right < params.head_dim);
      }
    }
  }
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

// The columns that 16 rows see, and each step's mask.
struct AnyMask {
  template <Pass kPass>
  __device__ __forceinline__ static Interval columns(FragmentPlace at, const PassParams& params) {
    return at.tile.reach(kPass, params.mask, {at.row, at.row + kSide}).some.hull();
  }
  template <Pass kPass>
  __device__ __forceinline__ static FragmentMask of_step(FragmentPlace at,
                                                         const PassParams& params) {
    return FragmentMask::at<kPass, kSide>(at, params);
  }
};

struct CausalMask {
  template <Pass kPass>
  __device__ __forceinline__ static Interval columns(FragmentPlace at, const PassParams&) {
    const int length = at.tile.row_span(kPass).length;
    const int widest_row = rows_are_queries(kPass) ? min(at.row + kSide, length) - 1 : at.row;
    const Interval seen = at.tile.causal_columns_of(kPass, widest_row);
    return {max(seen.begin, 0), at.row < length ? seen.end : 0};
  }
  template <Pass kPass>
  __device__ __forceinline__ static FragmentMask of_step(FragmentPlace at, const PassParams&) {
    return FragmentMask::causal<kPass>(at);
  }
};

// One pass of pass.h for 16 rows. The barriers make each step read the matrix's description again:
// whatever was worked out from it once would take registers.
template <class C, class Mask, class SharedBias>
__device__ __forceinline__ void run_pass(RowTile<C::kHeadDim> own, SharedBias& shared) {
  using Element = typename C::Element;
  constexpr Pass kPass = C::kPass;
  constexpr bool kByQuery = rows_are_queries(kPass);
  constexpr int kHeadDim = C::kHeadDim;
  const auto& [params, matrix, row] = own;
  __syncwarp();
  RowMatrices<kHeadDim> resident[C::kResidents] = {own.load(kByQuery ? kQ : kK)};
  if constexpr (C::kAccumulatesDs) resident[1] = own.load(kByQuery ? kDout : kV);
  OutputAccumulator<Element, kHeadDim> ds_sums, p_sums;
  const Interval columns = Mask::template columns<kPass>({matrix.sequence, 0, row}, params);
#pragma unroll 1
  for (int column = columns.begin / kSide * kSide; column < columns.end; column += kSide) {
    __syncwarp();
    const RowTile<kHeadDim> other{params, matrix, column};
    const RowMatrices<kHeadDim> streamed[] = {other.load(kByQuery ? kK : kQ),
                                              other.load(kByQuery ? kV : kDout)};
    Scores scores, gradients;
    const auto qk_gemms = [&] {
      scores = qk_gemm<Element>(resident[0], streamed[0]);
      if constexpr (C::kAccumulatesDs) gradients = qk_gemm<Element>(resident[1], streamed[1]);
    };
    // The mask is worked out while the rows load, unless that would spill.
    constexpr bool kMaskFirst = !(C::kBiased && C::kAccumulatesDs && kHeadDim == 128);
    if constexpr (!kMaskFirst) qk_gemms(), __syncwarp();
    const FragmentPlace at{matrix.sequence, matrix.head, row, column};
    Activation<C, kSide> activation(params, at, Mask::template of_step<kPass>(at, params));
    if constexpr (kMaskFirst) qk_gemms();
    activation.apply(params, shared, scores, gradients);
    if constexpr (C::kAccumulatesDs) ds_sums.add_pv_gemm(gradients, streamed[0]);
    if constexpr (C::kAccumulatesP) p_sums.add_pv_gemm(scores, streamed[1]);
  }
  __syncwarp();
  if constexpr (C::kAccumulatesDs) {
    own.store(kByQuery ? kOut : kDk, ds_sums.rounded(params.output_scales[0]));
  }
  if constexpr (C::kAccumulatesP) {
    own.store(kByQuery ? kOut : kDv, p_sums.rounded(params.output_scales[1]));
  }
}

template <class C, class Mask, class SharedBias>
__device__ __forceinline__ void run_passes(RowTile<C::kHeadDim> own, SharedBias& shared) {
  constexpr bool kBackward = C::kPass != Pass::kForward;
  run_pass<C, Mask>(own, shared);
  if constexpr (kBackward && C::kHeadDim <= 64) {
    run_pass<typename C::template ForPass<Pass::kKeyValueGradient>, Mask>(own, shared);
  } else if constexpr (kBackward) {  // dK and dV do not fit in registers together
    run_pass<typename C::template ForPass<Pass::kKeyGradient>, Mask>(own, shared);
    run_pass<typename C::template ForPass<Pass::kValueGradient>, Mask>(own, shared);
  }
}

template <class C>
__device__ __forceinline__ void prefetch_inputs(RowTile<C::kHeadDim> rows) {
  rows.prefetch(kQ);
  rows.prefetch(kK);
  rows.prefetch(kV);
  if (C::kPass != Pass::kForward) rows.prefetch(kDout);
}

// The blocks take turns with the rows past the last offset. One warp of each calls it.
template <class C>
__device__ __forceinline__ void zero_spare_rows(const WarpParams& params) {
  const Batch& batch = params.batch;
  const auto zero = [&](Role role, Span spare) {
#pragma unroll 1
    for (int index = blockIdx.x; index < spare.length * params.heads; index += gridDim.x) {
      int row, head;
      params.by_heads(row, head, index);
      if (lane_index() * kLaneColumns >= params.head_dim) continue;
      reinterpret_cast<uint4*>(params.tensors[role].at(spare.begin + row, head))[lane_index()] = {};
    }
  };
  zero(kOut, batch.queries(batch.sequences));
  if (C::kPass == Pass::kForward) return;
  zero(kDk, batch.keys(batch.sequences));
  zero(kDv, batch.keys(batch.sequences));
}

// A block's score matrices, and their tiles of 16 rows. A lane looks after each matrix.
// Its tiles are numbered from the last rows, which see the most.
class BlockWork {
 public:
  // For one warp.
  __device__ __forceinline__ void describe(const WarpParams& params, Pass pass) {
    const int lane = lane_index();
    int sequence, head;
    params.by_heads(sequence, head, blockIdx.x * params.block_matrices + lane);
    const bool exists = lane < params.block_matrices && sequence < params.batch.sequences;
    WorkTile tile = params.batch.used_sequence(pass, exists ? sequence : 0);
    tile.rows = {0, exists && tile.keys.length <= params.longest ? tile.keys.length : 0};
    ScoreMatrix& matrix = matrices_[lane];
    store_tile(tile, &matrix.sequence);
    matrix.head = head;
#pragma unroll
    for (int role = 0; role < (pass == Pass::kForward ? kDout : kRoles); ++role) {
      matrix.first_rows[role] =
          params.tensors[role].at((is_by_query(Role(role)) ? tile.queries : tile.keys).begin,
                                  role == kK || role == kV ? params.key_head(head) : head);
    }
    int end = ceil_div(tile.rows.end, kSide);
#pragma unroll
    for (int distance = 1; distance < kWarpSize; distance *= 2) {
      const int before = __shfl_up_sync(~0U, end, distance);
      if (lane >= distance) end += before;
    }
    ends_[lane] = end;
    claimed_ = blockDim.x / kWarpSize;
  }

  // These are for whole warps. Each starts with the tile of its own index, and then claims others.
  __device__ __forceinline__ int tiles() const {
    return ends_[kWarpSize - 1];
  }
  __device__ __forceinline__ int claim() {
    return warp_uniform(lane_index() == 0 ? atomicAdd(&claimed_, 1) : 0);
  }
  template <int kHeadDim>
  __device__ __forceinline__ RowTile<kHeadDim> rows_of(const WarpParams& params, int tile) const {
    const int matrix = __popc(__ballot_sync(~0U, ends_[lane_index()] <= tile));
    return {params, matrices_[matrix], (ends_[matrix] - 1 - tile) * kSide};
  }

 private:
  ScoreMatrix matrices_[kWarpSize];
  int ends_[kWarpSize];  // of each matrix's tiles
  int claimed_;
};

constexpr int kWarps = 4;

// Only other warps hide a warp's loads, so its registers are capped a little above what it needs.
template <class C>
constexpr int warps_per_multiprocessor() {
  if (C::kPass == Pass::kForward) return C::kHeadDim == 128 ? 8 : C::kHeadDim == 64 ? 16 : 20;
  if (C::kHeadDim == 32) return C::kBiased ? 12 : 16;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ != 900
  return 8;
#else
  return C::kHeadDim == 64 && !C::kBiased ? 12 : 8;
#endif
}
template <class C>
inline constexpr int kBlocksOf = warps_per_multiprocessor<C>() / kWarps;

// Rows are prefetched to L2 this many tiles ahead, which keeps DRAM busy while the warps compute.
constexpr int kTilesAhead = kWarps;

template <class C, class Mask>
__global__ void __launch_bounds__(kWarps* kWarpSize, kBlocksOf<C>)
    attend_by_warp(const __grid_constant__ WarpParams params) {
  __shared__ SharedBias<C, kWarps, kSide> shared;
  __shared__ alignas(BlockWork) std::byte work_bytes[sizeof(BlockWork)];
  auto& work = *reinterpret_cast<BlockWork*>(work_bytes);
  const int warp = warp_uniform(threadIdx.x / kWarpSize);
  begin_pass(params);
  if (warp == 0) work.describe(params, C::kPass);
  if constexpr (C::kBiased) shared.begin(params);
  if (warp == 1) zero_spare_rows<C>(params);
  __syncthreads();

#pragma unroll 1
  for (int tile = warp; tile < work.tiles(); tile = work.claim()) {
    if (const int later = tile + kTilesAhead; later < work.tiles()) {
      prefetch_inputs<C>(work.rows_of<C::kHeadDim>(params, later));
    }
    run_passes<C, Mask>(work.rows_of<C::kHeadDim>(params, tile), shared);
  }
  if constexpr (C::kBiasGradient) {
    __syncthreads();
    shared.end(params);
  }
  end_pass(params);
}

template <class C, class Mask>
void launch_warps(const Device& device, WarpParams params) {
  const int64_t matrices = int64_t{params.batch.sequences} * params.heads;
  const int64_t for_one_wave = ceil_div(matrices, device.gpu().multiprocessors * kBlocksOf<C>);
  // Starting a block costs as much as a tile, and more if it has the tables' gradients to flush.
  // But where many sequences have several tiles, large blocks would end at very different times.
  const bool is_even = params.batch.key_rows <= int64_t{params.batch.sequences} * (2 * kSide / 3);
  params.block_matrices = static_cast<int>(
      std::clamp<int64_t>(for_one_wave, 1, is_even || C::kBiasGradient ? kWarpSize : kWarps));
  launch(device, "attention on tiny sequences", attend_by_warp<C, Mask>,
         {static_cast<unsigned>(ceil_div(matrices, params.block_matrices)), kWarps * kWarpSize},
         params);
}

template <class Number, Pass kPass, int kHeadDim = 32>
void launch_warps(const Device& device, Variant variant, const WarpParams& params) {
  if constexpr (kHeadDim < kWidestTinyHead) {
    if (variant.head_dim > kHeadDim) {
      return launch_warps<Number, kPass, 2 * kHeadDim>(device, variant, params);
    }
  }
  using Plain = KernelTraits<Number, kPass, kHeadDim, trait::kNone>;
  using Biased = KernelTraits<Number, kPass, kHeadDim, trait::kBias>;
  const bool is_causal = params.mask.causal() && params.mask.query_step == 1 &&
                         params.batch.contexts == nullptr && params.batch.targets == nullptr &&
                         params.intervals.bounds == nullptr;
  if (variant.has(trait::kBias)) {
    using Causal = std::conditional_t<kHeadDim == 128, AnyMask, CausalMask>;  // which would spill
    return is_causal ? launch_warps<Biased, Causal>(device, params)
                     : launch_warps<Biased, AnyMask>(device, params);
  }
  is_causal ? launch_warps<Plain, CausalMask>(device, params)
            : launch_warps<Plain, AnyMask>(device, params);
}

template <class Number>
void launch_warps_of(const Device& device, const PassCall& call, int longest) {
  WarpParams params{
      call.params,
      {HeadRows(call.resident[0]), HeadRows(call.streamed[0]), HeadRows(call.streamed[1]),
       HeadRows(call.outputs[0]), HeadRows(call.resident[1])},
      static_cast<int>(call.outputs[0].size(2)),
      longest,
      cutlass::FastDivmod(call.params.heads)};
  if (call.fused_dkv == nullptr) {
    return launch_warps<Number, Pass::kForward>(device, call.variant, params);
  }
  params.tensors[kDk] = HeadRows(call.fused_dkv->outputs[0]);
  params.tensors[kDv] = HeadRows(call.fused_dkv->outputs[1]);
  launch_warps<Number, Pass::kQueryGradient>(device, call.variant, params);
}

}  // namespace

void run_warp_kernel(const Device& device, const PassCall& call, int longest) {
  call.outputs[0].dtype() == DType::kF16
      ? launch_warps_of<cutlass::half_t>(device, call, longest)
      : launch_warps_of<cutlass::bfloat16_t>(device, call, longest);
}

}  // namespace hastu::attention::gpu
