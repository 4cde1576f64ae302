// Where the producer finds a streamed tile: in a packed tensor, a paged cache, the DsWorkspace, or
// the transposed V. A source's load() signals its bytes() on the barrier.
#pragma once

#include "attention/gpu/fragment.cuh"
#include "attention/gpu/page_table.h"
#include "attention/gpu/params.h"
#include "attention/sm90/packed_rows.cuh"

namespace hastu::attention::sm90 {

template <class T, int kColumns>
class PackedColumns {
 public:
  PackedColumns() = default;
  PackedColumns(const gpu::PassCall& call, int operand)
      : packed_(call.streamed[operand]), key_head_(call.params.key_head) {}

  __device__ void prefetch_map() const { packed_.prefetch_map(); }
  __device__ int bytes(const gpu::WorkTile&) const { return packed_.kTileBytes; }

  __device__ void load(const gpu::WorkTile& work, int column, int head, typename T::Element* tile,
                       uint64_t* barrier) const {
    if (gpu::rows_are_queries(T::kPass)) head = key_head_(head);
    packed_.load({work.column_span(T::kPass), column, head}, tile, barrier);
  }

 private:
  PackedRows<typename T::Element, kColumns, T::kHeadDim> packed_;
  gpu::KeyHead key_head_;
};

// Locating a chunk of a page takes a division and a load, and one thread cannot do that as fast as
// the tensor cores use the chunks. So each lane of the producer warp locates one, several steps
// ahead, for both K and V.
template <class T, int kColumns>
class PagedColumns {
 public:
  static constexpr int kChunks = kColumns / gpu::kChunkRows;
  static constexpr int kStepsAhead = kWarpSize / kChunks;
  static_assert(kColumns % gpu::kChunkRows == 0);
  using Chunks = std::array<gpu::Chunk, kChunks>;

  PagedColumns() = default;
  PagedColumns(const gpu::PassCall& call, int operand)
      : cached_(gpu::PageTable::rows(call.cache)),
        targets_(call.streamed[operand]),
        keys_(call.cache, 0),
        rows_after_keys_(operand * static_cast<int>(call.cache.pages.size(2))),
        key_head_(call.params.key_head) {}

  __device__ void prefetch_map() const { cached_.prefetch_map(); }
  __device__ int bytes(const gpu::WorkTile&) const { return kChunks * cached_.kTileBytes; }

  // Run by the whole warp for each step in turn. `ahead` keeps this lane's chunk between the calls.
  __device__ Chunks find(const gpu::WorkTile& work, const TileWalk<kColumns>& walk, int step,
                         gpu::Chunk& ahead) const {
    const int lane = lane_index();
    if (step % kStepsAhead == 0) {
      ahead =
          keys_.locate(work, walk[step + lane / kChunks].begin + lane % kChunks * gpu::kChunkRows);
    }
    Chunks chunks;
#pragma unroll
    for (int index = 0; index < kChunks; ++index) {
      const auto fetch = [&](int value) {
        return __shfl_sync(~0U, value, step % kStepsAhead * kChunks + index);
      };
      chunks[index] = {fetch(ahead.cached) != 0,
                       {fetch(ahead.span.begin), fetch(ahead.span.length)},
                       fetch(ahead.row)};
    }
    return chunks;
  }

  __device__ void load(const gpu::WorkTile&, const Chunks& chunks, int head,
                       typename T::Element* tile, uint64_t* barrier) const {
#pragma unroll
    for (int index = 0; index < kChunks; ++index) {
      const auto [cached, span, row] = chunks[index];
      (cached ? cached_ : targets_)
          .template load<kColumns>(
              {{span.begin + (cached ? rows_after_keys_ : 0), span.length}, row, key_head_(head)},
              tile + index * gpu::kChunkRows * kPanelWidth<typename T::Element, T::kHeadDim>,
              barrier);
    }
  }

 private:
  PackedRows<typename T::Element, gpu::kChunkRows, T::kHeadDim> cached_, targets_;
  gpu::PageTable keys_;
  int rows_after_keys_;  // within a page
  gpu::KeyHead key_head_;
};

// For the stored dQ pass: K as a packed tensor, and in place of V the dS of the work tile's
// queries.
template <class T, int kColumns>
class StoredColumns {
 public:
  StoredColumns() = default;
  StoredColumns(const gpu::PassCall& call, int operand)
      : keys_(call, 0), store_(call.params.stored), is_keys_(operand == 0) {}

  __device__ void prefetch_map() const { keys_.prefetch_map(); }
  __device__ int bytes(const gpu::WorkTile& work) const {
    if (is_keys_) return keys_.bytes(work);
    return round_up(work.rows.end - work.rows.begin, Store::kBlockSide) * Store::kBytesPerQuery;
  }

  __device__ void load(const gpu::WorkTile& work, int column, int head, typename T::Element* tile,
                       uint64_t* barrier) const {
    if (is_keys_) return keys_.load(work, column, head, tile, barrier);
    cute::SM90_BULK_COPY_G2S::copy(store_.block(work, head, column, work.rows.begin), barrier, tile,
                                   bytes(work));
  }

 private:
  using Store = gpu::DsWorkspace;

  PackedColumns<T, kColumns> keys_;
  Store store_;
  bool is_keys_;
};

// K as a packed tensor, and V from its transposed copy.
template <class T, int kColumns>
class Fp8Columns {
 public:
  Fp8Columns() = default;
  Fp8Columns(const gpu::PassCall& call, int operand)
      : keys_(call, 0), values_(call.transposed), is_keys_(operand == 0) {}

  __device__ void prefetch_map() const { keys_.prefetch_map(); }
  __device__ int bytes(const gpu::WorkTile& work) const { return keys_.bytes(work); }

  __device__ void load(const gpu::WorkTile& work, int column, int head, typename T::Element* tile,
                       uint64_t* barrier) const {
    static_assert(kColumns == gpu::TransposedValues::kTileKeys);
    if (is_keys_) return keys_.load(work, column, head, tile, barrier);
    cute::SM90_BULK_COPY_G2S::copy(values_.tile(work, head, column), barrier, tile, bytes(work));
  }

 private:
  PackedColumns<T, kColumns> keys_;
  gpu::TransposedValues values_;
  bool is_keys_;
};

template <class T, int kColumns>
using ColumnSource =
    std::conditional_t<T::kReadsDs, StoredColumns<T, kColumns>,
                       std::conditional_t<T::kFp8, Fp8Columns<T, kColumns>,
                                          std::conditional_t<T::kPaged, PagedColumns<T, kColumns>,
                                                             PackedColumns<T, kColumns>>>>;

}  // namespace hastu::attention::sm90
