// Table::update() and update_distinct(). The devices agree bit for bit: every operation here is
// correctly rounded, and this library is compiled without fusing products into sums.
#pragma once

#include <cmath>

#include "embedding/config.h"
#include "embedding/kernels/gradient_sums.h"
#include "embedding/kernels/table_view.h"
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

// An item is a distinct key.
template <Optimizer kOptimizer, bool kWhole>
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

  template <class Lanes>
  HASTU_HOST_DEVICE void operator()(int32_t number, Lanes lanes) const {
    const int32_t slot = batch.slots[number];
    const int32_t start = by_occurrence ? grouping.starts[number] : 0;
    const int32_t occurrences = batch.occurrences[number];
    if (slot == kNone) return;

    const StepFactors factors = table.state->factors;
    const int width = table.rows.width;
    const Quads<kWhole> quads{width};
    float* const row = table.rows.record(slot);
    const auto gradient_at = [&](int quad) {
      Quad gradient = by_occurrence
                          ? sum_of_key(quads, quad, grouping, gradients, start, occurrences)
                          : quads.load(gradients.row(number), quad);
      for (float& value : gradient.values) value *= factors.gradient_scale;
      return gradient;
    };

    float step_size = factors.step_size;
    if constexpr (kOptimizer == Optimizer::kRowwiseAdagrad) {
      const float before = row[width];
      const float squares = lanes.sum(quads.count(), [&](int quad) {
        const Quad g = gradient_at(quad);
        return (g[0] * g[0] + g[1] * g[1]) + (g[2] * g[2] + g[3] * g[3]);
      });
      const float square_sum = before + squares / static_cast<float>(width);
      lanes.once([&] { row[width] = square_sum; });
      step_size /= sqrtf(square_sum) + table.epsilon;
    }

    lanes.for_each(quads.count(), [&](int quad) {
      Quad weights = quads.load(row, quad);
      Quad direction;
      if constexpr (kOptimizer == Optimizer::kAdam) {
        Quad first = quads.load(row + width, quad);
        Quad second = quads.load(row + 2 * width, quad);
        const Quad g = gradient_at(quad);
        for (int i = 0; i < kQuad; ++i) {
          first[i] = table.beta1 * first[i] + (1 - table.beta1) * g[i];
          second[i] = table.beta2 * second[i] + (1 - table.beta2) * g[i] * g[i];
          direction[i] = first[i] / (sqrtf(second[i]) * factors.deviation_scale + table.epsilon);
        }
        quads.store(row + width, quad, first);
        quads.store(row + 2 * width, quad, second);
      } else {
        direction = gradient_at(quad);
      }
      for (int i = 0; i < kQuad; ++i) weights[i] -= step_size * direction[i];
      quads.store(row, quad, weights);
    });
  }
};

}  // namespace hastu::embedding
