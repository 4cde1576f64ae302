// Packs windows of events end to end, into the rows that a model reads. A sequence is
//
//   context ... | item action item action ... | candidate ...
//                 ^           ^                 ^                  predictions
//
// where all but the items may be absent, and an action may be summed into its item's token. A
// candidate has no action, so under a causal mask no label can reach the row that predicts it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/device.h"
#include "core/portable.h"
#include "core/random.h"

namespace hastu::ops {

// The target of a padding prediction, the prediction of a row that makes none, and so on.
inline constexpr int32_t kNoItem = -1;
inline constexpr int32_t kAgeBuckets = 2049;

// What a feature has a value for. kEvent is the action, and a detail is any other of an event's.
enum class Scope : int32_t { kItem, kEvent, kUser, kDetail };

// Of a batch, or of the windows before one of them.
struct Totals {
  int32_t rows = 0;
  int32_t predictions = 0;
  int32_t items = 0;      // that are looked up: of histories, of candidates, and of some targets
  int32_t events = 0;     // of the histories, less the cached ones
  int32_t late_rows = 0;  // that late layers read: the latest events' and the candidates'
  int32_t queries = 0;    // the rows that the last layer has to compute
};

// See model::Window.
struct PlacedWindow {
  int64_t first_event;
  int32_t length;
  int32_t sample;
  int32_t unscored;
  int32_t candidates;
  int32_t cached;  // the first events, which get no rows. If there are any, nor do the contexts
  Totals before;
};

struct SequenceLayout {
  int contexts = 0;
  int tokens_per_event = 1;
  int terms = 1;                    // the most table rows that one token sums
  bool predicts_labels = false;     // or else the next items
  bool looks_up_targets = false;    // a next item is given as its slot among the batch's keys
  bool counts_back = false;         // positions run from the end of the history
  bool candidate_is_event = false;  // they count back from the end of the candidate's event
  int32_t last_position = INT32_MAX;
  int32_t late_events = INT32_MAX;  // the most that the last layer reads
  int32_t suffix_events = 0;        // the latest ones, whose rows change when another follows
  int query_step = 1;               // with 2, the last layer leaves out the actions' tokens

  // The tokens before the candidates.
  HASTU_HOST_DEVICE int32_t history_tokens(int32_t events) const {
    return contexts + events * tokens_per_event;
  }
  HASTU_HOST_DEVICE int32_t cached_tokens(int32_t events) const {
    return events > 0 ? history_tokens(events) : 0;
  }

  HASTU_HOST_DEVICE int32_t late_events_of(const PlacedWindow& window) const {
    const bool one_more = candidate_is_event && window.candidates > 0;
    return std::min(window.length, late_events - (one_more ? 1 : 0));
  }

  HASTU_HOST_DEVICE Totals totals_after(const PlacedWindow& window) const {
    const Totals& before = window.before;
    const int32_t events = window.length - window.cached;
    const int32_t tokens = history_tokens(window.length) - cached_tokens(window.cached);
    const int32_t late = late_events_of(window);
    const int32_t predicting = std::min(window.length - window.unscored, late);
    return {
        before.rows + tokens + window.candidates,
        before.predictions + window.length - window.unscored + window.candidates,
        before.items + events + window.candidates + (looks_up_targets ? 1 : 0),
        before.events + events,
        before.late_rows + late * tokens_per_event + window.candidates,
        before.queries + predicting * (query_step > 1 ? 1 : tokens_per_event) + window.candidates};
  }
};

// One of the table rows whose sum is a token's embedding.
struct alignas(8) Term {
  int32_t feature;  // kNoItem in a padding row
  int32_t row;      // of a dense table, or a slot among a dynamic table's keys; kNoItem for zeros
};

// Where a feature's values go. A batch has one list of keys, with a span for each dynamic table.
struct FeaturePlace {
  Scope scope;
  int32_t token;  // among the contexts, or among an event's tokens
  int32_t term;   // of that token
  int32_t span;   // kNoItem if values index the table's rows themselves
  int32_t first_key;
  // Contexts may share a table: of so many, this is number `sharer`.
  int32_t sharer, sharers;
};

// A feature's values, as indices into the model's vocabulary, or kNoItem where they are unknown.
struct FeatureColumn {
  const int32_t* values;  // by event, or by user
  const int64_t* keys;    // by value, kNoItem included; null for a dense table
};

// The first basket after an event's own that has targets: the first of them is `distance` later,
// and there are `size`. Without baskets each event is one.
struct NextBasket {
  int32_t distance;
  int32_t size;
};

// What windows index. The items are the first feature.
struct Columns {
  const FeatureColumn* features;
  const int64_t* times;       // null for none, and then all times are 0
  const int32_t* labels;      // null for none, and then all labels are 0
  const int32_t* candidates;  // null if a window's are the events that follow its history
  // By event. With them, an event predicts one that is drawn from the next basket, not its
  // successor.
  const NextBasket* next_baskets;
  const float* weights;  // by event: its weight as a target, or 0 if it is none. Null for all 1
};

struct BatchLayout {
  SequenceLayout sequence;
  const FeaturePlace* places;
  int features;
};

struct BatchKeys {
  int64_t* keys = nullptr;
  int32_t* counts = nullptr;  // the keys in each span
};

// Sequences past the last window are empty. Rows and predictions past the last are padding. Of the
// lists marked *, those that nothing will read may be null.
struct Batch {
  int sequences;
  int rows;
  int predictions;

  int32_t* offsets;                // [sequences + 1]
  int32_t *contexts, *candidates;  // * [sequences]: how many

  Term* terms;         // [rows, terms]
  int32_t* positions;  // [rows]
  // * [rows]. Times are seconds from the latest event of the history, saturated.
  int32_t *times, *target_times, *ages;
  RandomKey* keys;
  int32_t* prediction_of;

  int32_t* prediction_count;   // * [1]
  int32_t* predicting_rows;    // [predictions]
  int32_t* targets;            // * [predictions]: labels, or next items
  RandomKey* prediction_keys;  // * [predictions]
  float* weights;              // * [predictions]: the targets'

  BatchKeys table_keys;

  int32_t *late_offsets, *query_offsets;  // * [sequences + 1]: see Totals
};

// All that it points to is in the device's memory.
struct BatchSource {
  BatchLayout layout;
  Columns columns;
  const PlacedWindow* windows;
  int window_count;  // at least 1
  RandomKey key;     // a row's key is key.child(sample).child(its token's index)
};

void assemble_batch(const Device& device, const BatchSource& source, const Batch& batch);

// Turns slots into the numbers that embedding::Found gave their keys, and leaves kNoItem alone.
struct Renumbering {
  const int32_t* numbers;
  int32_t* slots;

  HASTU_HOST_DEVICE void operator()(int64_t index) const {
    if (slots[index] != kNoItem) slots[index] = numbers[slots[index]];
  }
};
void renumber(const Device& device, const Renumbering& renumbering, int64_t count);

namespace gpu {
void assemble_batch(const Device& device, const BatchSource& source, const Batch& batch);
void renumber(const Device& device, const Renumbering& renumbering, int64_t count);
}  // namespace gpu

}  // namespace hastu::ops
