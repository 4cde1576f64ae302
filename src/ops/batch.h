// Packs windows of events end to end, into the rows that a model reads. A sequence is
//
//   context ... | item action item action ... | candidate ...
//                 ^           ^                 ^                  predictions
//
// where all but the items may be absent. An item comes before its own action, and a candidate has
// none, so under a causal mask no label can reach the row that predicts it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/device.h"
#include "core/portable.h"
#include "core/random.h"

namespace hastu::ops {

// The item of a padding row, the target of a padding prediction, and so on.
inline constexpr int32_t kNoItem = -1;

inline constexpr int32_t kAgeBuckets = 2049;

// Of a batch, or of the windows before one of them.
struct Totals {
  int32_t rows = 0;
  int32_t predictions = 0;
  int32_t items = 0;    // events whose item is an input or a target
  int32_t actions = 0;  // events of the histories
};

// See model::Window.
struct PlacedWindow {
  int64_t first_event;
  int32_t length;
  int32_t sample;
  int32_t unscored;
  int32_t candidates;
  Totals before;
};

struct SequenceLayout {
  int contexts = 0;
  int tokens_per_event = 1;      // 2 with actions
  bool predicts_labels = false;  // or else the next items
  bool counts_back = false;      // positions run from the end of the history
  int32_t last_position = INT32_MAX;

  // The tokens before the candidates.
  HASTU_HOST_DEVICE int32_t history_tokens(int32_t events) const {
    return contexts + events * tokens_per_event;
  }
  // All candidates have the same one.
  HASTU_HOST_DEVICE int32_t position_of(int32_t token, int32_t history) const {
    const int32_t forward = std::min(token, history);
    return std::min(counts_back ? history - forward : forward, last_position);
  }
  HASTU_HOST_DEVICE Totals totals_after(const PlacedWindow& window) const {
    const Totals& before = window.before;
    return {before.rows + history_tokens(window.length) + window.candidates,
            before.predictions + window.length - window.unscored + window.candidates,
            before.items + window.length + (predicts_labels ? window.candidates : 1),
            before.actions + window.length};
  }
};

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

// A model with dynamic tables has one list of keys for a batch, with a span for each table. This is
// where a context's keys are: one a sequence, `stride` apart, since contexts may share a table.
struct ContextPlace {
  int32_t first_slot;
  int32_t stride;
  int32_t table;
};

// All are in the device's memory. The tables are the contexts', the actions' if there are any, and
// the items'.
struct BatchKeys {
  int64_t* keys = nullptr;  // null for a model without dynamic tables
  int32_t* counts;          // [tables]: the keys in each span
  int tables;
  const ContextPlace* contexts;
  int32_t first_action_slot;
  int32_t first_item_slot;
};

struct BatchSource {
  const int32_t* items;
  const int64_t* times;         // null for none, and then all times are 0
  const PlacedWindow* windows;  // like the events, in the device's memory
  int window_count;             // at least 1
  RandomKey key;                // a row's key is key.child(sample).child(its token's index)
  SequenceLayout layout;

  const int32_t* actions;
  const int32_t* labels;        // null for none, and then all labels are 0
  const int64_t* item_keys;     // by the index of the item
  const int64_t* action_keys;   // by that of the action
  const int64_t* context_keys;  // [users, contexts]
  bool targets_are_slots;       // a next item is given as its slot among the keys, not as its index
};

// Sequences past the last window are empty. Rows and predictions past the last are padding.
struct Batch {
  int sequences;
  int rows;
  int predictions;
  int32_t* offsets;                // [sequences + 1]
  int32_t *contexts, *candidates;  // [sequences]: how many

  // [rows]. Times are seconds from the latest event of the history, saturated.
  int32_t* items;  // the item's index, or with `table_keys` the slot of any token's key
  int32_t* positions;
  int32_t *times, *target_times, *ages;
  RandomKey* keys;
  int32_t* prediction_of;

  int32_t* prediction_count;  // [1]
  // [predictions]
  int32_t* predicting_rows;
  int32_t* targets;  // labels, or next items
  RandomKey* prediction_keys;

  BatchKeys table_keys;
};

void assemble_batch(const Device& device, const BatchSource& source, const Batch& batch);

// A span of slots, and the number that embedding::Found gave the key in each.
struct NumberedSpan {
  int32_t first_slot;
  int32_t first_row;  // of the table's distinct keys, among those of all tables
  const int32_t* numbers;
};

// Turns slots into first_row + number, and leaves kNoItem alone. The last span is the items'.
struct Renumbering {
  const NumberedSpan* spans;  // in the device's memory
  int span_count;
  int32_t first_item_row;  // in place of the last span's
  int32_t* slots;

  HASTU_HOST_DEVICE void operator()(int64_t index) const {
    const int32_t slot = slots[index];
    if (slot == kNoItem) return;
    int span = span_count - 1;
    while (slot < spans[span].first_slot) --span;
    slots[index] = (span == span_count - 1 ? first_item_row : spans[span].first_row) +
                   spans[span].numbers[slot - spans[span].first_slot];
  }
};
void renumber(const Device& device, const Renumbering& renumbering, int64_t count);

namespace gpu {
void assemble_batch(const Device& device, const BatchSource& source, const Batch& batch);
void renumber(const Device& device, const Renumbering& renumbering, int64_t count);
}  // namespace gpu

}  // namespace hastu::ops
