// The work of assemble_batch() on one sequence, which the CPU does alone and a GPU with a block.
#pragma once

#include "ops/batch.h"

namespace hastu::ops::detail {

class WindowWriter {
 public:
  HASTU_HOST_DEVICE WindowWriter(const BatchSource& source, const Batch& batch, int sequence)
      : source_(source),
        layout_(source.layout),
        batch_(batch),
        keys_(batch.table_keys),
        window_(source.windows[sequence]),
        sequence_(sequence),
        history_(layout_.history_tokens(window_.length)),
        key_(source.key.child(window_.sample)) {}

  HASTU_HOST_DEVICE void write_context(int context) const {
    const ContextPlace place = keys_.contexts[context];
    const int32_t slot = place.first_slot + sequence_ * place.stride;
    keys_.keys[slot] = source_.context_keys[int64_t{window_.sample} * layout_.contexts + context];
    if (sequence_ == 0) keys_.counts[place.table] = place.stride * source_.window_count;
    write_token(context, slot, time_of(0), 0, kNoItem);
  }

  // `index` counts from the window's first event, through its candidates or up to its target.
  HASTU_HOST_DEVICE void write_event(int32_t index) const {
    const int64_t event = window_.first_event + index;
    const bool in_history = index < window_.length;
    int32_t item = source_.items[event];
    if (keys_.keys != nullptr) {
      const int32_t slot = keys_.first_item_slot + window_.before.items + index;
      keys_.keys[slot] = source_.item_keys[item];
      item = slot;
    }
    if (!in_history && !layout_.predicts_labels) return;

    const int32_t token =
        in_history ? layout_.history_tokens(index) : history_ + index - window_.length;
    const int32_t time = in_history ? time_of(index) : 0;
    const int32_t prediction =
        index < window_.unscored ? kNoItem : window_.before.predictions + index - window_.unscored;
    write_token(token, item, time, layout_.predicts_labels ? 0 : time_of(index + 1), prediction);
    if (prediction != kNoItem) {
      batch_.predicting_rows[prediction] = window_.before.rows + token;
      batch_.prediction_keys[prediction] = key_.child(token);
      if (layout_.predicts_labels) {
        batch_.targets[prediction] = source_.labels != nullptr ? source_.labels[event] : 0;
      } else {
        batch_.targets[prediction] =
            source_.targets_are_slots ? item + 1 : source_.items[event + 1];
      }
    }
    if (in_history && layout_.tokens_per_event > 1) {
      const int32_t slot = keys_.first_action_slot + window_.before.actions + index;
      keys_.keys[slot] = source_.action_keys[source_.actions[event]];
      write_token(token + 1, slot, time, 0, kNoItem);
    }
  }

 private:
  HASTU_HOST_DEVICE int32_t time_of(int32_t index) const {
    if (source_.times == nullptr) return 0;
    const int64_t* times = source_.times + window_.first_event;
    return seconds_since(times[window_.length - 1], times[index]);
  }

  HASTU_HOST_DEVICE void write_token(int32_t token, int32_t item, int32_t time, int32_t target_time,
                                     int32_t prediction) const {
    const int32_t row = window_.before.rows + token;
    batch_.items[row] = item;
    batch_.positions[row] = layout_.position_of(token, history_);
    batch_.times[row] = time;
    batch_.target_times[row] = target_time;
    batch_.ages[row] = age_bucket(-time);
    batch_.keys[row] = key_.child(token);
    batch_.prediction_of[row] = prediction;
  }

  const BatchSource& source_;
  const SequenceLayout& layout_;
  const Batch& batch_;
  const BatchKeys& keys_;
  PlacedWindow window_;
  int sequence_;
  int32_t history_;
  RandomKey key_;
};

// Fills the part of `batch` that falls to `sequence`, as worker number `worker` of `workers`.
// The padding is shared out among all sequences.
HASTU_HOST_DEVICE void assemble_sequence(const BatchSource& source, const Batch& batch,
                                         int sequence, int worker, int workers) {
  const SequenceLayout& layout = source.layout;
  const bool real = sequence < source.window_count;
  const Totals all = layout.totals_after(source.windows[source.window_count - 1]);
  const PlacedWindow window = source.windows[std::min(sequence, source.window_count - 1)];
  const Totals after = layout.totals_after(window);

  if (worker == 0) {
    batch.offsets[sequence + 1] = after.rows;
    batch.contexts[sequence] = real ? layout.contexts : 0;
    batch.candidates[sequence] = real ? window.candidates : 0;
  }
  if (worker == 0 && sequence == 0) {
    batch.offsets[0] = 0;
    *batch.prediction_count = all.predictions;
    if (const BatchKeys& keys = batch.table_keys; keys.keys != nullptr) {
      keys.counts[keys.tables - 1] = all.items;
      if (layout.tokens_per_event > 1) keys.counts[keys.tables - 2] = all.actions;
    }
  }
  if (real) {
    const WindowWriter writer(source, batch, sequence);
    for (int context = worker; context < layout.contexts; context += workers) {
      writer.write_context(context);
    }
    for (int index = worker; index < after.items - window.before.items; index += workers) {
      writer.write_event(index);
    }
  }

  const int64_t first = int64_t{sequence} * workers + worker;
  const int64_t step = int64_t{batch.sequences} * workers;
  for (int64_t row = all.rows + first; row < batch.rows; row += step) {
    batch.items[row] = batch.prediction_of[row] = kNoItem;
    batch.positions[row] = batch.times[row] = batch.target_times[row] = batch.ages[row] = 0;
    batch.keys[row] = RandomKey();
  }
  for (int64_t index = all.predictions + first; index < batch.predictions; index += step) {
    batch.predicting_rows[index] = batch.targets[index] = kNoItem;
    batch.prediction_keys[index] = RandomKey();
  }
}

}  // namespace hastu::ops::detail
