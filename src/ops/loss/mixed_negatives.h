// Negatives that all the rows of a batch share, so that a step touches few items and scores them
// with GEMMs. Up to half are targets of the batch, and so drawn by popularity; the rest are uniform
// over the catalogue (Yang et al., 2020). Each score is lowered by the log of how often its item is
// expected among them, the logQ correction, so the model learns what a full softmax would teach it.
//
// The targets of a row's own window are no fair sample, since they resemble it. They are left out.
#pragma once

#include <cmath>
#include <cstdint>

#include "ops/batch.h"
#include "ops/loss/softmax_loss.h"

namespace hastu::ops {

// All that it points to is in the device's memory.
struct MixedDraw {
  Batch batch;
  int tokens_per_event;
  int32_t negatives;
  int32_t catalogue_size;
  const float* frequencies;  // by item: its share of all targets in training

  // The list has the negatives, padded like a catalogue, and then each prediction's target.
  int32_t* items;                       // [list]
  float* item_bias;                     // [list]
  int32_t* targets;                     // [predictions]: places in the list
  attention::Interval* items_left_out;  // [predictions]
  attention::Interval* rows_left_out;   // [negatives]

  HASTU_HOST_DEVICE int32_t first_target() const { return round_up(negatives, 8); }
  HASTU_HOST_DEVICE int64_t length() const { return int64_t{first_target()} + batch.predictions; }

  // Writes one place of the list.
  HASTU_HOST_DEVICE void operator()(int64_t place) const {
    constexpr float kNeverDrawn = -1e4F;
    const int64_t rows = *batch.prediction_count;
    const int64_t from_batch = std::min<int64_t>(rows, negatives / 2);
    int32_t item = kNoItem;
    if (place < from_batch) {  // evenly spaced among the rows
      const int64_t row = place * rows / from_batch;
      item = batch.targets[row];
      rows_left_out[place] = window_of(row);
    } else if (place < negatives) {
      item = static_cast<int32_t>(batch.prediction_keys[0].below(place, catalogue_size));
      rows_left_out[place] = {};
    } else if (const int64_t row = place - first_target(); row >= 0) {
      const auto places_before = [&](int64_t end) {
        return static_cast<int>(ceil_div(end * from_batch, rows));
      };
      const attention::Interval own = row < rows ? window_of(row) : attention::Interval{};
      item = batch.targets[row];
      targets[row] = item != kNoItem ? static_cast<int32_t>(place) : kNoItem;
      items_left_out[row] = {places_before(own.begin), places_before(own.end)};
    }
    items[place] = item;
    const auto uniform = static_cast<float>(negatives - from_batch);
    item_bias[place] = item == kNoItem ? kNeverDrawn
                                       : -logf(static_cast<float>(from_batch) * frequencies[item] +
                                               uniform / static_cast<float>(catalogue_size));
  }

  // The predictions of the window that has this one.
  HASTU_HOST_DEVICE attention::Interval window_of(int64_t prediction) const {
    const int32_t token = batch.predicting_rows[prediction];
    int window = 0;
    for (int end = batch.sequences; end - window > 1;) {
      const int middle = (window + end) / 2;
      (batch.offsets[middle] <= token ? window : end) = middle;
    }
    // A window's last event always predicts.
    const auto predictions_before = [&](int index) {
      return index > 0 ? batch.prediction_of[batch.offsets[index] - tokens_per_event] + 1 : 0;
    };
    return {predictions_before(window), predictions_before(window + 1)};
  }
};

void draw_negatives(const Device& device, const MixedDraw& draw);

namespace gpu {
void draw_negatives(const Device& device, const MixedDraw& draw);
}  // namespace gpu

}  // namespace hastu::ops
