// Table::update() and update_distinct(), in the order of their kernels: prepare the step, sum each
// key's gradients if they come by occurrence, and apply the optimiser. The devices agree bit for
// bit: every operation here is correctly rounded, and this library is compiled without FMA
// contraction.
#pragma once

#include <cmath>

#include "embedding/config.h"
#include "embedding/kernels/batch.h"
#include "embedding/kernels/table_view.h"
#include "embedding/kernels/vec4.h"
#include "ops/optim/update_control.h"

namespace hastu::embedding {

// An item is a position in the batch. There is at least one.
struct PrepareUpdate {
  TableView table;
  Batch batch;
  Optimizer optimizer;
  const ops::UpdateControl* control;
  int32_t* positions;  // to be filled for sorting, or null

  HASTU_HOST_DEVICE void operator()(int32_t item) const {
    if (item == 0) begin_step();
    if (positions != nullptr) positions[item] = item;
    if (item >= batch.state->distinct || batch.slots[item] == kNone) return;
    // A later batch may have evicted the key, and another brought it back.
    const bool stale = batch.state->time != table.state->batches;
    const int32_t slot = stale ? table.directory.find(batch.keys[item]) : batch.slots[item];
    if (stale) batch.slots[item] = slot;
    if (slot != kNone) table.rows.note_write(slot);
  }

 private:
  // 1 - beta^steps. pow() would differ between the devices.
  HASTU_HOST_DEVICE static double bias_correction(double beta, int64_t steps) {
    double power = 1;
    for (; steps > 0; steps /= 2, beta *= beta) {
      if (steps % 2 == 1) power *= beta;
    }
    return 1 - power;
  }

  HASTU_HOST_DEVICE void begin_step() const {
    TableState& state = *table.state;
    state.factors = {control->skipped != 0, control->gradient_scale, control->learning_rate, 1};
    if (state.factors.skipped) return;
    ++state.steps;
    state.changed_since = lesser(state.changed_since, batch.state->time);
    if (optimizer == Optimizer::kAdam) {
      state.factors.step_size /= static_cast<float>(bias_correction(table.beta1, state.steps));
      state.factors.deviation_scale /=
          sqrtf(static_cast<float>(bias_correction(table.beta2, state.steps)));
    }
  }
};

// A deterministic segmented reduction: a key's gradients are summed in an order that depends on
// nothing but that key's occurrences.
//
// Positions are sorted by the number of their key. A key's positions are cut into runs of kRun,
// each run is added up from first to last, and then the runs' sums are. So a key that fills a tenth
// of the batch is shared among hundreds of warps, and nothing needs an atomic.

inline constexpr int kRun = 128;

// Where a run's sum is stored. Cut the sorted positions into tiles of kRun: among keys with several
// runs, at most one first run and one later run start in each tile. So two sums for each tile are
// enough, and a run finds its own by arithmetic.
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

// One Vec4 of the sum of row_at(0) to row_at(count - 1), with `kAhead` loads in flight.
template <int kAhead, bool kAligned, class RowAt>
HASTU_HOST_DEVICE Vec4 sum_rows(const RowAccess<kAligned>& access, int vec, int32_t count,
                                RowAt row_at) {
  Vec4 sum{};
  for (int32_t first = 0; first < count; first += kAhead) {
    const float* rows[kAhead];
    for (int row = 0; row < kAhead; ++row) rows[row] = row_at(lesser(first + row, count - 1));
    Vec4 terms[kAhead] = {};
    for (int row = 0; row < kAhead; ++row) {
      if (first + row < count) terms[row] = access.load(rows[row], vec);
    }
    for (const Vec4& term : terms) sum += term;
  }
  return sum;
}

// An item is one of those stored sums, which may be unused.
template <bool kAligned>
struct SumRuns {
  Batch batch;
  Grouping grouping;
  Matrix gradients;

  template <class Warp>
  HASTU_HOST_DEVICE void operator()(int32_t item, Warp warp) const {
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
    const RowAccess<kAligned> access{batch.width};
    warp.for_each(access.count(), [&](int vec) {
      access.store(grouping.run_sums.row(item), vec, sum_rows<8>(access, vec, count, row_at));
    });
  }
};

// One Vec4 of the whole sum of the key whose positions begin at `start`, after SumRuns.
template <bool kAligned>
HASTU_HOST_DEVICE Vec4 sum_of_key(const RowAccess<kAligned>& access, int vec,
                                  const Grouping& grouping, const Matrix& gradients, int32_t start,
                                  int32_t occurrences) {
  if (occurrences <= kRun) {
    return sum_rows<4>(access, vec, occurrences, [&](int32_t index) {
      return gradients.row(grouping.sorted[start + index]);
    });
  }
  return sum_rows<4>(access, vec, ceil_div(occurrences, kRun),
                     [&](int32_t run) { return grouping.run_sums.row(run_sum_index(start, run)); });
}

// An item is a distinct key.
template <Optimizer kOptimizer, bool kAligned>
struct UpdateRows {
  TableView table;
  Batch batch;
  bool by_occurrence;
  int32_t most_rows;
  Grouping grouping;
  Matrix gradients;

  HASTU_HOST_DEVICE int32_t items() const {
    return table.state->factors.skipped ? 0 : lesser(batch.state->distinct, most_rows);
  }

  template <class Warp>
  HASTU_HOST_DEVICE void operator()(int32_t number, Warp warp) const {
    const int32_t slot = batch.slots[number];
    const int32_t start = by_occurrence ? grouping.starts[number] : 0;
    const int32_t occurrences = batch.occurrences[number];
    if (slot == kNone) return;

    const StepFactors factors = table.state->factors;
    const int width = table.rows.width;
    const RowAccess<kAligned> access{width};
    float* const row = table.rows.record(slot);
    const auto gradient_at = [&](int vec) {
      Vec4 gradient = by_occurrence
                          ? sum_of_key(access, vec, grouping, gradients, start, occurrences)
                          : access.load(gradients.row(number), vec);
      for (float& value : gradient.values) value *= factors.gradient_scale;
      return gradient;
    };

    float step_size = factors.step_size;
    if constexpr (kOptimizer == Optimizer::kRowwiseAdagrad) {
      const float before = row[width];
      const float squares = warp.sum(access.count(), [&](int vec) {
        const Vec4 g = gradient_at(vec);
        return (g[0] * g[0] + g[1] * g[1]) + (g[2] * g[2] + g[3] * g[3]);
      });
      const float square_sum = before + squares / static_cast<float>(width);
      warp.once([&] { row[width] = square_sum; });
      step_size /= sqrtf(square_sum) + table.epsilon;
    }

    warp.for_each(access.count(), [&](int vec) {
      Vec4 weights = access.load(row, vec);
      Vec4 direction;
      if constexpr (kOptimizer == Optimizer::kAdam) {
        Vec4 first = access.load(row + width, vec);
        Vec4 second = access.load(row + 2 * width, vec);
        const Vec4 g = gradient_at(vec);
        for (int i = 0; i < kVec4; ++i) {
          first[i] = table.beta1 * first[i] + (1 - table.beta1) * g[i];
          second[i] = table.beta2 * second[i] + (1 - table.beta2) * g[i] * g[i];
          direction[i] = first[i] / (sqrtf(second[i]) * factors.deviation_scale + table.epsilon);
        }
        access.store(row + width, vec, first);
        access.store(row + 2 * width, vec, second);
      } else {
        direction = gradient_at(vec);
      }
      for (int i = 0; i < kVec4; ++i) weights[i] -= step_size * direction[i];
      access.store(row, vec, weights);
    });
  }
};

}  // namespace hastu::embedding
