// How a window of events becomes tokens. Training and evaluation run this on the device, a block a
// window, and queries on the host; nothing else knows the layout of a sequence.
#pragma once

#include "ops/batch.h"

namespace hastu::ops {

// time - origin, saturating.
HASTU_HOST_DEVICE int32_t seconds_since(int64_t origin, int64_t time) {
  const auto later = static_cast<uint64_t>(std::max(origin, time));
  const auto earlier = static_cast<uint64_t>(std::min(origin, time));
  const auto gap = static_cast<int32_t>(std::min<uint64_t>(later - earlier, INT32_MAX));
  return time < origin ? -gap : gap;
}

// The square root of the minutes, for an event `seconds` before the latest of its history.
HASTU_HOST_DEVICE int32_t age_bucket(int32_t seconds) {
  const int32_t minutes = std::max(seconds, 0) / 60;
  return std::min(static_cast<int32_t>(sqrtf(static_cast<float>(minutes))), kAgeBuckets - 1);
}

// One of several that share a loop: it takes the indices first, first + step, and so on.
struct Worker {
  int first = 0;
  int step = 1;
};

template <class T>
HASTU_HOST_DEVICE void set_if_wanted(T* list, int64_t index, T value) {
  if (list != nullptr) list[index] = value;
}

HASTU_HOST_DEVICE void write_offsets(const Batch& batch, int sequence, Totals before) {
  batch.offsets[sequence] = before.rows;
  set_if_wanted(batch.late_offsets, sequence, before.late_rows);
  set_if_wanted(batch.query_offsets, sequence, before.queries);
}

// Writes one window into its sequence of a batch.
class TokenWriter {
 public:
  HASTU_HOST_DEVICE TokenWriter(const BatchLayout& layout, const Columns& columns,
                                const PlacedWindow& window, int sequence, RandomKey key,
                                const Batch& batch)
      : layout_(layout.sequence),
        places_(layout.places),
        features_(layout.features),
        columns_(columns),
        window_(window),
        sequence_(sequence),
        key_(key.child(window.sample)),
        batch_(batch),
        history_(layout_.history_tokens(window.length)),
        first_row_(window.before.rows - layout_.cached_tokens(window.cached)),
        item_place_(layout.places[0]),
        items_(columns.features[0].values + window.first_event),
        times_(window.length > 0 && columns.times != nullptr ? columns.times + window.first_event
                                                             : nullptr) {}

  HASTU_HOST_DEVICE void write(Worker worker) const {
    if (worker.first == 0) {
      write_offsets(batch_, sequence_ + 1, layout_.totals_after(window_));
      set_if_wanted(batch_.contexts, sequence_, layout_.contexts);
      set_if_wanted(batch_.candidates, sequence_, window_.candidates);
      if (layout_.looks_up_targets)
        term_of(0, item_place_, item_at(window_.length), item_slot(window_.length));
    }
    for (int feature = 1 + worker.first; feature < features_; feature += worker.step) {
      if (places_[feature].scope == Scope::kUser) write_context(feature);
    }
    for (int event = window_.cached + worker.first; event < window_.length; event += worker.step) {
      write_event(event);
    }
    for (int index = worker.first; index < window_.candidates; index += worker.step) {
      write_candidate(index);
    }
  }

  // The time of every token, cached or not, for attention's keys.
  HASTU_HOST_DEVICE void write_key_times(int32_t* times) const {
    for (int context = 0; context < layout_.contexts; ++context) *times++ = time_of(0);
    for (int event = 0; event < window_.length; ++event) {
      const int32_t time = time_of(event);
      for (int token = 0; token < layout_.tokens_per_event; ++token) *times++ = time;
    }
    for (int candidate = 0; candidate < window_.candidates; ++candidate) *times++ = 0;
  }

 private:
  static constexpr uint64_t kTargetDraws = UINT32_MAX;  // no token has this index

  // It has the time of the first event. Its key is written even if it is cached, so that the
  // table's span has no gaps.
  HASTU_HOST_DEVICE void write_context(int feature) const {
    const FeaturePlace& place = places_[feature];
    const Term term = term_of(feature, place, columns_.features[feature].values[window_.sample],
                              sequence_ * place.sharers + place.sharer);
    if (window_.cached > 0) return;
    write_token(place.token, time_of(0), time_of(0));
    set_term(place.token, place, term);
  }

  // Events count from the window's first. The item's token comes first, and is the one that
  // predicts.
  HASTU_HOST_DEVICE void write_event(int32_t event) const {
    const int32_t first = layout_.history_tokens(event);
    const int32_t item = item_at(event);
    const int32_t time = time_of(event);
    const int32_t target_time =
        batch_.target_times != nullptr ? time_of(event + next_of(event).distance) : 0;
    for (int token = first; token < first + layout_.tokens_per_event; ++token) {
      write_token(token, time, target_time);
    }
    set_term(first, item_place_, term_of(0, item_place_, item, item_slot(event)));
    for (int feature = 1; feature < features_; ++feature) {
      const FeaturePlace place = places_[feature];
      if (place.scope == Scope::kUser) continue;
      const int32_t slot = window_.before.events + event - window_.cached;
      const int32_t value = columns_.features[feature].values[window_.first_event + event];
      set_term(first + place.token, place, term_of(feature, place, value, slot));
    }
    if (event >= window_.unscored) write_prediction(event, first);
  }

  // It has the time of the latest event.
  HASTU_HOST_DEVICE void write_candidate(int32_t index) const {
    const int32_t event = window_.length + index;
    const int32_t item =
        columns_.candidates != nullptr ? columns_.candidates[index] : item_at(event);
    write_token(history_ + index, 0, 0);
    set_term(history_ + index, item_place_, term_of(0, item_place_, item, item_slot(event)));
    write_prediction(event, history_ + index);
  }

  // All of a token but its terms, which start as zeros.
  HASTU_HOST_DEVICE void write_token(int32_t token, int32_t time, int32_t target_time) const {
    const int64_t row = first_row_ + token;
    for (int term = 1; term < layout_.terms; ++term) {
      batch_.terms[row * layout_.terms + term] = {0, kNoItem};
    }
    batch_.positions[row] = position_of(token);
    set_if_wanted(batch_.times, row, time);
    set_if_wanted(batch_.target_times, row, target_time);
    set_if_wanted(batch_.prediction_of, row, kNoItem);
    if (batch_.ages != nullptr) batch_.ages[row] = age_bucket(-time);
    if (batch_.keys != nullptr) batch_.keys[row] = key_.child(token);
  }

  HASTU_HOST_DEVICE void write_prediction(int32_t event, int32_t token) const {
    const int32_t prediction = window_.before.predictions + event - window_.unscored;
    batch_.predicting_rows[prediction] = first_row_ + token;
    set_if_wanted(batch_.prediction_of, first_row_ + token, prediction);
    if (batch_.prediction_keys != nullptr) batch_.prediction_keys[prediction] = key_.child(token);
    if (batch_.targets == nullptr) return;
    if (layout_.predicts_labels) {
      batch_.targets[prediction] =
          columns_.labels != nullptr ? columns_.labels[window_.first_event + event] : 0;
      return;
    }
    const int32_t target = target_of(event);
    batch_.targets[prediction] = target == kNoItem          ? kNoItem
                                 : layout_.looks_up_targets ? item_slot(target)
                                                            : item_at(target);
    set_if_wanted(batch_.weights, prediction, target == kNoItem ? 0 : weight_of(target));
  }

  // The later event that `event` predicts, or kNoItem.
  HASTU_HOST_DEVICE int32_t target_of(int32_t event) const {
    const NextBasket next = next_of(event);
    int32_t target = event + next.distance;
    // Only the window's items, and the one after them, have slots.
    const int32_t last = layout_.looks_up_targets ? window_.length : INT32_MAX - 1;
    const int32_t choices = std::min(next.size, last + 1 - target);
    if (choices < 1) return kNoItem;
    auto drawn = static_cast<int32_t>(
        choices > 1 ? key_.child(kTargetDraws).below(window_.first_event + event, choices) : 0);
    if (columns_.weights == nullptr) return target + drawn;
    while (drawn > 0) drawn -= weight_of(++target) > 0 ? 1 : 0;
    return target <= last ? target : kNoItem;
  }

  HASTU_HOST_DEVICE float weight_of(int32_t event) const {
    return columns_.weights != nullptr ? columns_.weights[window_.first_event + event] : 1;
  }

  HASTU_HOST_DEVICE NextBasket next_of(int32_t event) const {
    if (columns_.next_baskets == nullptr) return {1, 1};
    return columns_.next_baskets[window_.first_event + event];
  }

  // For a dynamic table, this also puts the value's key in its slot.
  HASTU_HOST_DEVICE Term term_of(int feature, const FeaturePlace& place, int32_t value,
                                 int32_t slot) const {
    if (place.span == kNoItem) return {feature, value};
    batch_.table_keys.keys[place.first_key + slot] = columns_.features[feature].keys[value];
    return {feature, slot};
  }

  HASTU_HOST_DEVICE void set_term(int32_t token, const FeaturePlace& place, Term term) const {
    batch_.terms[int64_t{first_row_ + token} * layout_.terms + place.term] = term;
  }

  // All candidates have the same one.
  HASTU_HOST_DEVICE int32_t position_of(int32_t token) const {
    const bool one_more = layout_.candidate_is_event && window_.candidates > 0;
    const int32_t end = history_ + (one_more ? layout_.tokens_per_event : 0);
    const int32_t forward = token < history_ ? token : history_;
    return std::min(layout_.counts_back ? end - forward : forward, layout_.last_position);
  }

  HASTU_HOST_DEVICE int32_t time_of(int32_t event) const {
    return times_ != nullptr ? seconds_since(times_[window_.length - 1], times_[event]) : 0;
  }
  HASTU_HOST_DEVICE int32_t item_at(int32_t event) const { return items_[event]; }
  HASTU_HOST_DEVICE int32_t item_slot(int32_t event) const {
    return window_.before.items + event - window_.cached;
  }

  // Copies, which the compiler knows that no write to the batch can change.
  SequenceLayout layout_;
  const FeaturePlace* places_;
  int features_;
  Columns columns_;
  PlacedWindow window_;
  int sequence_;
  RandomKey key_;
  Batch batch_;
  int32_t history_;    // tokens
  int32_t first_row_;  // that token 0 has, or would have if it were not cached
  FeaturePlace item_place_;
  const int32_t* items_;  // these two from the window's first event
  const int64_t* times_;
};

// Writes what follows the last of `windows` windows, whose totals are `all`: the counts, the empty
// sequences, and the padding.
HASTU_HOST_DEVICE void write_remainder(const BatchLayout& layout, int windows, Totals all,
                                       const Batch& batch, Worker worker) {
  if (worker.first == 0) {
    write_offsets(batch, 0, {});
    set_if_wanted(batch.prediction_count, 0, all.predictions);
  }
  for (int feature = worker.first; feature < layout.features; feature += worker.step) {
    const FeaturePlace& place = layout.places[feature];
    if (place.span == kNoItem) continue;
    batch.table_keys.counts[place.span] = place.scope == Scope::kUser   ? place.sharers * windows
                                          : place.scope == Scope::kItem ? all.items
                                                                        : all.events;
  }
  for (int sequence = windows + worker.first; sequence < batch.sequences; sequence += worker.step) {
    write_offsets(batch, sequence + 1, all);
    set_if_wanted(batch.contexts, sequence, 0);
    set_if_wanted(batch.candidates, sequence, 0);
  }
  for (int64_t row = all.rows + worker.first; row < batch.rows; row += worker.step) {
    batch.terms[row * layout.sequence.terms] = {kNoItem, kNoItem};
    batch.positions[row] = 0;
    set_if_wanted(batch.times, row, 0);
    set_if_wanted(batch.target_times, row, 0);
    set_if_wanted(batch.ages, row, 0);
    set_if_wanted(batch.keys, row, RandomKey());
    set_if_wanted(batch.prediction_of, row, kNoItem);
  }
  for (int64_t index = all.predictions + worker.first; index < batch.predictions;
       index += worker.step) {
    batch.predicting_rows[index] = kNoItem;
    set_if_wanted(batch.targets, index, kNoItem);
    set_if_wanted(batch.prediction_keys, index, RandomKey());
    set_if_wanted(batch.weights, index, 0.0F);
  }
}

// The part of assemble_batch() that falls to one sequence. All sequences share the remainder.
HASTU_HOST_DEVICE void assemble_sequence(const BatchSource& source, const Batch& batch,
                                         int sequence, Worker worker) {
  if (sequence < source.window_count) {
    TokenWriter(source.layout, source.columns, source.windows[sequence], sequence, source.key,
                batch)
        .write(worker);
  }
  const Totals all = source.layout.sequence.totals_after(source.windows[source.window_count - 1]);
  write_remainder(source.layout, source.window_count, all, batch,
                  {sequence * worker.step + worker.first, batch.sequences * worker.step});
}

}  // namespace hastu::ops
