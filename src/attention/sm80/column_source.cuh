// Where a block finds a streamed tile: in a packed tensor, a paged cache, or the DsWorkspace.
#pragma once

#include "attention/gpu/page_table.h"
#include "attention/gpu/params.h"
#include "attention/sm80/tile.cuh"

namespace hastu::attention::sm80 {

template <class T, int kColumns, int kThreads>
class PackedColumns {
 public:
  PackedColumns() = default;
  PackedColumns(const gpu::PassCall& call, int operand)
      : packed_(call.streamed[operand]), key_head_(call.params.key_head) {}

  template <class Tile>
  __device__ __forceinline__ void load(const gpu::WorkTile& work, int column, int head,
                                       Tile& tile) const {
    const gpu::Span span = work.column_span(T::kPass);
    if (gpu::rows_are_queries(T::kPass)) head = key_head_(head);
    packed_.template load<kThreads>({span, {column, span.length}, head}, tile.view());
  }

 private:
  PackedRows<typename T::Element> packed_;
  gpu::KeyHead key_head_;
};

template <class T, int kColumns, int kThreads>
class PagedColumns {
 public:
  PagedColumns() = default;
  PagedColumns(const gpu::PassCall& call, int operand)
      : cached_(gpu::PageTable::rows(call.cache)),
        targets_(call.streamed[operand]),
        table_(call.cache, operand),
        key_head_(call.params.key_head) {}

  template <class Tile>
  __device__ __forceinline__ void load(const gpu::WorkTile& work, int column, int head,
                                       Tile& tile) const {
    static_assert(kColumns % gpu::kChunkRows == 0);
#pragma unroll
    for (int index = 0; index < kColumns / gpu::kChunkRows; ++index) {
      const gpu::Chunk chunk = table_.locate(work, column + index * gpu::kChunkRows);
      (chunk.cached ? cached_ : targets_)
          .template load<kThreads>({chunk.span, {chunk.row, chunk.span.length}, key_head_(head)},
                                   tile.template rows<gpu::kChunkRows>(index));
    }
  }

 private:
  PackedRows<typename T::Element> cached_, targets_;
  gpu::PageTable table_;
  gpu::KeyHead key_head_;
};

// For the stored dQ pass: K as a packed tensor, and in place of V the dS of the work tile's kRows
// queries, as [queries / 16][keys / 16] blocks.
template <class T, int kColumns, int kThreads, int kRows>
class StoredColumns {
 public:
  StoredColumns() = default;
  StoredColumns(const gpu::PassCall& call, int operand)
      : keys_(call, 0), store_(call.params.stored), is_keys_(operand == 0) {}

  template <class Tile>
  __device__ __forceinline__ void load(const gpu::WorkTile& work, int column, int head,
                                       Tile& tile) const {
    if (is_keys_) return keys_.load(work, column, head, tile);
    constexpr int kSide = Store::kBlockSide;
    constexpr int kRun = kColumns * kSide * 2 / sizeof(uint4);  // for 16 queries; contiguous
    constexpr int kStride = kSide * Store::kBytesPerQuery / sizeof(uint4);
    constexpr int kCount = kRows / kSide * kRun;
    static_assert(kCount * sizeof(uint4) <= sizeof(tile) && kRows <= Store::kLongestAccess &&
                  Store::kStripKeys % kColumns == 0 && kThreads % kRun == 0);
    const uint4* from =
        static_cast<const uint4*>(store_.block(work, head, column, work.rows.begin)) +
        threadIdx.x / kRun * kStride + threadIdx.x % kRun;
    uint4* to = reinterpret_cast<uint4*>(tile.data) + threadIdx.x;
#pragma unroll
    for (int index = 0; index < kCount; index += kThreads) {
      cute::SM80_CP_ASYNC_CACHEGLOBAL<uint4>::copy(from[index / kRun * kStride], to[index]);
    }
  }

 private:
  using Store = gpu::DsWorkspace;

  PackedColumns<T, kColumns, kThreads> keys_;
  Store store_;
  bool is_keys_;
};

}  // namespace hastu::attention::sm80
