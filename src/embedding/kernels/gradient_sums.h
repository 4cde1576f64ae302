// The sum of a key's gradients, in an order that depends on nothing but that key's occurrences.
//
// Positions are sorted by the number of their key. A key's positions are cut into runs of kRun,
// each run is added up from first to last, and then the runs' sums are. So a key that fills a tenth
// of the batch is shared among hundreds of warps, and nothing needs an atomic.
#pragma once

#include "embedding/kernels/batch.h"
#include "embedding/kernels/quad.h"

namespace hastu::embedding {

inline constexpr int kRun = 128;

// Cut the sorted positions into tiles of kRun. Of keys with several runs, at most one first run and
// one later run start in a tile, so two sums a tile need no list to be found by.
HASTU_HOST_DEVICE int32_t run_sum_count(int32_t keys) {
  return 2 * ceil_div(keys, kRun);
}

HASTU_HOST_DEVICE int32_t run_sum_index(int32_t start, int32_t run) {
  return 2 * (start / kRun + run) + (run == 0 ? 1 : 0);
}

struct Grouping {
  int32_t* positions;       // 0, 1, 2, ...: what is sorted
  int32_t* sorted;          // the positions, by number
  int32_t* sorted_numbers;  // and their numbers
  int32_t* starts;          // by number: where its positions are in `sorted`
  Matrix run_sums;

  static Grouping of(const Batch& batch) {
    return {batch.first_list,
            batch.second_list,
            batch.third_list,
            batch.fourth_list,
            {batch.run_sums, batch.width}};
  }
};

struct MarkStarts {
  Grouping grouping;

  HASTU_HOST_DEVICE void operator()(int32_t index) const {
    const int32_t number = grouping.sorted_numbers[index];
    if (index == 0 || grouping.sorted_numbers[index - 1] != number) grouping.starts[number] = index;
  }
};

// One quad of the sum of row_at(0) to row_at(count - 1), with `kAhead` loads in flight.
template <int kAhead, bool kWhole, class RowAt>
HASTU_HOST_DEVICE Quad sum_rows(const Quads<kWhole>& quads, int quad, int32_t count, RowAt row_at) {
  Quad sum{};
  for (int32_t first = 0; first < count; first += kAhead) {
    const float* rows[kAhead];
    for (int row = 0; row < kAhead; ++row) rows[row] = row_at(lesser(first + row, count - 1));
    Quad terms[kAhead] = {};
    for (int row = 0; row < kAhead; ++row) {
      if (first + row < count) terms[row] = quads.load(rows[row], quad);
    }
    for (const Quad& term : terms) sum += term;
  }
  return sum;
}

// An item is one of the run sums, which may have no run.
template <bool kWhole>
struct SumRuns {
  Batch batch;
  Grouping grouping;
  Matrix gradients;

  template <class Lanes>
  HASTU_HOST_DEVICE void operator()(int32_t item, Lanes lanes) const {
    // The key of a first run covers the tile's end, and that of a later run its start.
    const int32_t tile = item / 2;
    const int32_t covered = lesser(tile * kRun + item % 2 * (kRun - 1), batch.size - 1);
    const int32_t number = grouping.sorted_numbers[covered];
    const int32_t start = grouping.starts[number];
    const int32_t occurrences = batch.occurrences[number];
    const int32_t run = tile - start / kRun;
    const int32_t count = lesser(occurrences - run * kRun, kRun);
    if (occurrences <= kRun || count <= 0 || run_sum_index(start, run) != item) return;

    const int32_t* const positions = grouping.sorted + start + run * kRun;
    const auto row_at = [&](int32_t index) { return gradients.row(positions[index]); };
    const Quads<kWhole> quads{batch.width};
    lanes.for_each(quads.count(), [&](int quad) {
      quads.store(grouping.run_sums.row(item), quad, sum_rows<8>(quads, quad, count, row_at));
    });
  }
};

// One quad of the whole sum of the key whose positions begin at `start`, after SumRuns.
template <bool kWhole>
HASTU_HOST_DEVICE Quad sum_of_key(const Quads<kWhole>& quads, int quad, const Grouping& grouping,
                                  const Matrix& gradients, int32_t start, int32_t occurrences) {
  if (occurrences <= kRun) {
    return sum_rows<4>(quads, quad, occurrences, [&](int32_t index) {
      return gradients.row(grouping.sorted[start + index]);
    });
  }
  return sum_rows<4>(quads, quad, ceil_div(occurrences, kRun),
                     [&](int32_t run) { return grouping.run_sums.row(run_sum_index(start, run)); });
}

}  // namespace hastu::embedding
