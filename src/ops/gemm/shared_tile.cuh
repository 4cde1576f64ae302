// Small 16-bit matrices in shared memory, and their GEMMs on the tensor cores (mma.sync). All
// the kThreads threads of a block call these functions together.
#pragma once

#include "ops/row_group.cuh"

namespace hastu::ops::gpu {

namespace ptx {

// Starts a 16-byte copy to shared memory; of zeros if not `inside`.
__device__ __forceinline__ void start_copy(void* shared, const void* global, bool inside) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(
                   static_cast<uint32_t>(__cvta_generic_to_shared(shared))),
               "l"(global), "r"(inside ? 16 : 0)
               : "memory");
}

__device__ __forceinline__ void await_copies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
}

// Four 8 x 8 matrices. Lane l gives the address of row l % 8 of matrix l / 8, and gets from each
// matrix (transposed first, if asked) the pair of values at row l / 4 and column 2 * (l % 4).
template <bool kTranspose>
__device__ __forceinline__ uint4 load_matrices(const void* row) {
  const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(row));
  uint4 pairs;
  if constexpr (kTranspose) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pairs.x), "=r"(pairs.y), "=r"(pairs.z), "=r"(pairs.w)
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pairs.x), "=r"(pairs.y), "=r"(pairs.z), "=r"(pairs.w)
                 : "r"(address)
                 : "memory");
  }
  return pairs;
}

// sums[16, 8] += a[16, 16] b[16, 8]. Lane l holds the pairs of sums at column 2 * (l % 4) of rows
// l / 4 and l / 4 + 8.
template <class T>
__device__ __forceinline__ void multiply_add(float2& upper, float2& lower, uint4 a, uint2 b) {
  if constexpr (std::is_same_v<T, Fp16>) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(upper.x), "+f"(upper.y), "+f"(lower.x), "+f"(lower.y)
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  } else {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(upper.x), "+f"(upper.y), "+f"(lower.x), "+f"(lower.y)
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  }
}

}  // namespace ptx

template <class T, int kRowCount, int kColumnCount, int kThreads>
struct SharedTile {
  using Element = T;
  static constexpr int kRows = kRowCount;
  static constexpr int kColumns = kColumnCount;
  static constexpr int kWarps = kThreads / kWarpSize;

  __device__ __forceinline__ T* at(int row, int column) { return &values[row][column]; }
  __device__ __forceinline__ uint32_t& pair_at(int row, int column) {
    return *reinterpret_cast<uint32_t*>(at(row, column));
  }

  template <class Patch>
  __device__ __forceinline__ void put(Patch& patch) {
    patch.for_each_pair([&](int row, int column, float2 pair) {
      pair_at(row, column) = pack_pair<T>(pair.x, pair.y);
    });
  }

  // Calls visit(row, column) for this thread's share of the tile, kLaneColumns at a time. A thread
  // keeps to the column that RowGroup(kColumns / kLaneColumns) gives it.
  template <class Visitor>
  __device__ __forceinline__ static void for_each_lane(Visitor visit) {
    constexpr int kLanes = kColumns / kLaneColumns;
    constexpr int kRowsAtOnce = kThreads / kLanes;
    static_assert(kThreads % kLanes == 0 && kRows % kRowsAtOnce == 0, "threads tile it evenly");
#pragma unroll
    for (int first = 0; first < kRows; first += kRowsAtOnce) {
      visit(first + threadIdx.x / kLanes, threadIdx.x % kLanes * kLaneColumns);
    }
  }

  // Starts to fill the tile from a dense [rows, columns] matrix, with zeros past its edges.
  __device__ __forceinline__ void start_loading(const T* matrix, int rows, int columns) {
    for_each_lane([&](int row, int column) {
      const bool inside = row < rows && column < columns;
      ptx::start_copy(at(row, column), matrix + (inside ? row * columns + column : 0), inside);
    });
  }

  __device__ __forceinline__ void store(T* matrix, int rows, int columns) {
    for_each_lane([&](int row, int column) {
      if (row < rows && column < columns) {
        store_lane(matrix + row * columns + column, load_lane(at(row, column)));
      }
    });
  }

  // With 16 spare bytes a row, the eight rows of an ldmatrix fall in different banks.
  alignas(16) T values[kRows][kColumns + kLaneColumns];
};

// Which of a tile's two indices a GEMM reduces over: its K.
enum class Depth { kColumns, kRows };

template <Depth kAlong, class Tile>
struct Operand {
  using Element = typename Tile::Element;
  static constexpr bool kTransposed = kAlong == Depth::kRows;
  static constexpr int kOuter = kTransposed ? Tile::kColumns : Tile::kRows;
  static constexpr int kDepth = kTransposed ? Tile::kRows : Tile::kColumns;
  static constexpr int kWarps = Tile::kWarps;

  // A warp's 16 x 16 piece. The quarters x, y, z and w start at (outer, depth) plus (0, 0), (8, 0),
  // (0, 8) and (8, 8), which is how mma.sync wants its left operand, and its right one in halves.
  __device__ __forceinline__ uint4 piece(int outer, int depth) const {
    const int lane = threadIdx.x % kWarpSize;
    outer += lane / 8 % 2 * 8;
    depth += lane / 16 * 8;
    return ptx::load_matrices<kTransposed>(kTransposed ? tile.at(depth + lane % 8, outer)
                                                       : tile.at(outer + lane % 8, depth));
  }

  Tile& tile;
};

template <Depth kAlong, class Tile>
__device__ __forceinline__ Operand<kAlong, Tile> along(Tile& tile) {
  return {tile};
}

// A warp's accumulator, for part of a GEMM's output.
template <int kRows>
struct Patch {
  static constexpr int kColumns = 32;

  // Calls visit(row, column, pair) for each pair of neighbouring elements that this thread holds.
  // The visitor may change the pair.
  template <class Visitor>
  __device__ __forceinline__ void for_each_pair(Visitor visit) {
    const int lane = threadIdx.x % kWarpSize;
#pragma unroll
    for (int down = 0; down < kRows / 8; ++down) {
#pragma unroll
      for (int across = 0; across < kColumns / 8; ++across) {
        visit(top + 8 * down + lane / 4, side + 8 * across + lane % 4 * 2, sums[down][across]);
      }
    }
  }

  int top, side;
  float2 sums[kRows / 8][kColumns / 8];
};

// Calls finish(patch) for each patch of the output, whose rows are the outer index of `left` and
// whose columns are that of `right`.
template <class Left, class Right, class Finish>
__device__ __forceinline__ void multiply_tiles(Left left, Right right, Finish finish) {
  static_assert(Left::kDepth == Right::kDepth, "the operands have one depth");
  using T = typename Left::Element;
  // Square patches read less shared memory, and are used if they occupy half the warps or more.
  constexpr int kSide = Patch<32>::kColumns;
  constexpr int kAcross = Right::kOuter / kSide;
  constexpr int kPatchRows = 2 * Left::kOuter / kSide * kAcross >= Left::kWarps ? kSide : 16;
  constexpr int kPatches = Left::kOuter / kPatchRows * kAcross;

#pragma unroll 1
  for (int index = threadIdx.x / kWarpSize; index < kPatches; index += Left::kWarps) {
    Patch<kPatchRows> patch{.top = index / kAcross * kPatchRows, .side = index % kAcross * kSide};
#pragma unroll 4
    for (int depth = 0; depth < Left::kDepth; depth += 16) {
      const uint4 near = right.piece(patch.side, depth);
      const uint4 far = right.piece(patch.side + 16, depth);
#pragma unroll
      for (int down = 0; down < kPatchRows / 8; down += 2) {
        const uint4 rows = left.piece(patch.top + 8 * down, depth);
        auto& upper = patch.sums[down];
        auto& lower = patch.sums[down + 1];
        ptx::multiply_add<T>(upper[0], lower[0], rows, {near.x, near.z});
        ptx::multiply_add<T>(upper[1], lower[1], rows, {near.y, near.w});
        ptx::multiply_add<T>(upper[2], lower[2], rows, {far.x, far.z});
        ptx::multiply_add<T>(upper[3], lower[3], rows, {far.y, far.w});
      }
    }
    finish(patch);
  }
}

}  // namespace hastu::ops::gpu
