// How each problem is cut into work tiles. Each accumulates one tile of the output over some steps,
// and each step streams a pair of input tiles: of a and b, or of k and v.
//
// Every input is addressed as [rows, heads, width], as attention's are. A matrix gets that shape
// by treating each slice of `width` along K as a head.
#pragma once

#include <algorithm>
#include <array>

#include "core/portable.h"
#include "lab/ladder/operands.h"

namespace hastu::lab::ladder {

struct TilePlace {
  int row;
  int head;
};

struct WorkTile {
  int row, column;  // of its tile of the output, seen as a matrix
  int steps;
  int first_key = 0;  // for attention, the row at which its sequence starts
};

template <int kTileRows, int kTileColumns, int kDepth>
struct GemmTiling {
  using Problem = Gemm;
  static constexpr int kRows = kTileRows, kColumns = kTileColumns;  // of the output
  static constexpr int kWidth = kDepth, kFirstRows = kRows, kSecondRows = kColumns;
  static constexpr bool kHasResident = false;
  // Work tiles that run together fill a band this many tiles high, and so share their inputs in L2.
  static constexpr int kBand = 16;

  explicit GemmTiling(const Gemm& gemm) : size(gemm.size()) {}

  std::array<Tensor, 2> streamed(const Gemm& gemm) const {
    const Shape shape{size, size / kDepth, kDepth};
    return {gemm.a.reshape(shape), gemm.b.reshape(shape)};
  }

  HASTU_HOST_DEVICE int output_columns() const { return size; }
  HASTU_HOST_DEVICE int work_tiles() const { return size / kRows * (size / kColumns); }
  // Work tiles 2n and 2n + 1 have the same columns.
  HASTU_HOST_DEVICE WorkTile work_tile(int index) const {
    const int band_tiles = kBand * (size / kColumns);
    const int top = index / band_tiles * kBand;
    const int height = std::min(int{kBand}, size / kRows - top);
    const int within = index % band_tiles;
    return {(top + within % height) * kRows, within / height * kColumns, size / kDepth};
  }
  HASTU_HOST_DEVICE static TilePlace first(const WorkTile& work, int step) {
    return {work.row, step};
  }
  HASTU_HOST_DEVICE static TilePlace second(const WorkTile& work, int step) {
    return {work.column, step};
  }

  int size;
};

template <int kQueries, int kKeys>
struct AttentionTiling {
  using Problem = Attention;
  static constexpr int kRows = kQueries, kColumns = kHeadDim;
  static constexpr int kWidth = kHeadDim, kFirstRows = kKeys, kSecondRows = kKeys;
  static constexpr bool kHasResident = true;

  explicit AttentionTiling(const Attention& attention)
      : rows(attention.rows()),
        heads(attention.heads()),
        length(attention.length),
        causal(attention.causal) {}

  static std::array<Tensor, 2> streamed(const Attention& attention) {
    return {attention.k, attention.v};
  }

  HASTU_HOST_DEVICE int output_columns() const { return heads * kHeadDim; }
  HASTU_HOST_DEVICE int work_tiles() const { return rows / kRows * heads; }
  // Work tiles 2n and 2n + 1 lie at opposite ends of a sequence, so all such pairs are equally
  // long.
  HASTU_HOST_DEVICE WorkTile work_tile(int index) const {
    const int tiles = length / kRows;
    const int from_end = index % tiles / 2;
    const int tile = index % 2 == 0 ? tiles - 1 - from_end : from_end;
    const int first_key = index / tiles / heads * length;
    return {first_key + tile * kRows, index / tiles % heads * kHeadDim,
            (causal ? (tile + 1) * kRows : length) / kKeys, first_key};
  }
  HASTU_HOST_DEVICE static TilePlace queries(const WorkTile& work) {
    return {work.row, work.column / kHeadDim};
  }
  // The last keys come first, so that only the first steps meet the diagonal.
  HASTU_HOST_DEVICE static TilePlace first(const WorkTile& work, int step) {
    return {work.first_key + (work.steps - 1 - step) * kKeys, work.column / kHeadDim};
  }
  HASTU_HOST_DEVICE static TilePlace second(const WorkTile& work, int step) {
    return first(work, step);
  }
  HASTU_HOST_DEVICE bool is_masked(int step) const { return causal && step < kRows / kKeys; }

  int rows, heads, length;
  bool causal;
};

}  // namespace hastu::lab::ladder
