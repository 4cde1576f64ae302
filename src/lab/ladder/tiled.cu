// The second rung: tiles in shared memory, patches of the output in registers, and fp32 FMAs.
#include <cuda_bf16.h>

#include "gpu/launch.cuh"
#include "lab/ladder/rungs.h"
#include "lab/ladder/tiling.h"

namespace hastu::lab::ladder {
namespace {

using Bf16 = __nv_bfloat16;

// The threads form a square. Of every 64 rows, and of every 64 columns, each has four in a run.
constexpr int kSide = 16;
constexpr int kThreads = kSide * kSide;

__device__ int own_row(int index) {
  return index / 4 * 64 + threadIdx.x / kSide * 4 + index % 4;
}
__device__ int own_column(int index) {
  return index / 4 * 64 + threadIdx.x % kSide * 4 + index % 4;
}

// Calls put(row, column, value) for all of a tile, whose rows are `stride` apart in memory.
template <int kRows, int kWidth, bool kLanesOnRows, class Put>
__device__ void read_tile(const Bf16* tensor, int64_t stride, TilePlace place, Put put) {
  struct alignas(16) Vector {
    Bf16 values[8];
  };
  constexpr int kAcross = kWidth / 8;
#pragma unroll
  for (int turn = 0; turn < kRows * kAcross / kThreads; ++turn) {
    const int index = turn * kThreads + threadIdx.x;
    const int row = kLanesOnRows ? index % kRows : index / kAcross;
    const int column = 8 * (kLanesOnRows ? index / kRows : index % kAcross);
    const Vector vector = *reinterpret_cast<const Vector*>(tensor + (place.row + row) * stride +
                                                           place.head * kWidth + column);
#pragma unroll
    for (int next = 0; next < 8; ++next) put(row, column + next, float(vector.values[next]));
  }
}

template <int kWidth, int kRows>
__device__ void load_transposed(const Bf16* tensor, int64_t stride, TilePlace place,
                                float (&tile)[kWidth][kRows]) {
  read_tile<kRows, kWidth, true>(
      tensor, stride, place, [&](int row, int column, float value) { tile[column][row] = value; });
}

// patch += a' b
template <int kDepth, int kRows, int kColumns>
__device__ void fma_gemm(const float (&a)[kDepth][kRows], const float (&b)[kDepth][kColumns],
                         float (&patch)[kRows / kSide][kColumns / kSide]) {
#pragma unroll 8
  for (int depth = 0; depth < kDepth; ++depth) {
#pragma unroll
    for (int row = 0; row < kRows / kSide; ++row) {
#pragma unroll
      for (int column = 0; column < kColumns / kSide; ++column) {
        patch[row][column] += a[depth][own_row(row)] * b[depth][own_column(column)];
      }
    }
  }
}

template <int kRows, int kColumns>
__device__ void store(const float (&patch)[kRows][kColumns], Bf16* out, int64_t stride,
                      const WorkTile& work) {
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
#pragma unroll
    for (int column = 0; column < kColumns; ++column) {
      out[(work.row + own_row(row)) * stride + work.column + own_column(column)] =
          patch[row][column];
    }
  }
}

using GemmTiles = GemmTiling<128, 128, 32>;

__global__ void __launch_bounds__(kThreads)
    tiled_gemm(const Bf16* a, const Bf16* b, Bf16* out, GemmTiles tiles) {
  __shared__ alignas(16) float first[32][128], second[32][128];
  await_previous_kernel();
  const WorkTile work = tiles.work_tile(blockIdx.x);
  float accumulator[8][8] = {};
  for (int step = 0; step < work.steps; ++step) {
    __syncthreads();
    load_transposed(a, tiles.size, tiles.first(work, step), first);
    load_transposed(b, tiles.size, tiles.second(work, step), second);
    __syncthreads();
    fma_gemm(first, second, accumulator);
  }
  store(accumulator, out, tiles.size, work);
}

using AttentionTiles = AttentionTiling<64, 64>;

struct alignas(16) AttentionShared {
  float queries[kHeadDim][64];
  union {
    float keys[kHeadDim][64];
    float p[64][64];  // [key][query]
  };
  float values[64][kHeadDim];
};

// Over the threads that share a row.
template <class Combine>
__device__ float across_row(float value, Combine combine) {
  for (int distance = 1; distance < kSide; distance *= 2)
    value = combine(value, __shfl_xor_sync(~0U, value, distance));
  return value;
}

__global__ void __launch_bounds__(kThreads)
    tiled_attention(const Bf16* q, const Bf16* k, const Bf16* v, Bf16* out, AttentionTiles tiles) {
  extern __shared__ AttentionShared shared[];
  await_previous_kernel();
  const WorkTile work = tiles.work_tile(blockIdx.x);
  const int stride = tiles.output_columns();
  load_transposed(q, stride, tiles.queries(work), shared->queries);
  float accumulator[4][8] = {}, row_sum[4] = {},
        row_max[4] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
  for (int step = 0; step < work.steps; ++step) {
    __syncthreads();
    load_transposed(k, stride, tiles.first(work, step), shared->keys);
    read_tile<64, kHeadDim, false>(
        v, stride, tiles.second(work, step),
        [&](int row, int column, float value) { shared->values[row][column] = value; });
    __syncthreads();
    float scores[4][4] = {};
    fma_gemm(shared->queries, shared->keys, scores);
    __syncthreads();
#pragma unroll
    for (int row = 0; row < 4; ++row) {
      float top = row_max[row];
#pragma unroll
      for (int key = 0; key < 4; ++key) {
        const bool hidden = tiles.is_masked(step) && own_column(key) > own_row(row);
        scores[row][key] = hidden ? -INFINITY : scores[row][key] * rsqrtf(kHeadDim);
        top = fmaxf(top, scores[row][key]);
      }
      top = across_row(top, [](float a, float b) { return fmaxf(a, b); });
      const float rescale = __expf(row_max[row] - top);
      row_max[row] = top;
      row_sum[row] *= rescale;
      for (float& sum : accumulator[row]) sum *= rescale;
#pragma unroll
      for (int key = 0; key < 4; ++key) {
        row_sum[row] += shared->p[own_column(key)][own_row(row)] = __expf(scores[row][key] - top);
      }
    }
    __syncthreads();
    fma_gemm(shared->p, shared->values, accumulator);
  }
#pragma unroll
  for (int row = 0; row < 4; ++row) {
    const float inverse = 1 / across_row(row_sum[row], [](float a, float b) { return a + b; });
    for (float& sum : accumulator[row]) sum *= inverse;
  }
  store(accumulator, out, stride, work);
}

}  // namespace

void run_tiled(const Device& device, const Gemm& gemm) {
  const GemmTiles tiles(gemm);
  launch(device, "the tiled GEMM", tiled_gemm, {dim3(tiles.work_tiles()), kThreads},
         gemm.a.data<Bf16>(), gemm.b.data<Bf16>(), gemm.out.data<Bf16>(), tiles);
}

void run_tiled(const Device& device, const Attention& attention) {
  const AttentionTiles tiles(attention);
  launch(device, "tiled attention", tiled_attention,
         {dim3(tiles.work_tiles()), kThreads, sizeof(AttentionShared)}, attention.q.data<Bf16>(),
         attention.k.data<Bf16>(), attention.v.data<Bf16>(), attention.out.data<Bf16>(), tiles);
}

}  // namespace hastu::lab::ladder
