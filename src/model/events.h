// Events in a device's memory, and the windows of them that a model reads.
#pragma once

#include <cstdint>
#include <span>

#include "core/memory.h"
#include "data/interactions.h"

namespace hastu::model {

// The history is the events [first, first + length).
//
// In retrieval each of them predicts the event after it, so event `first + length` must exist: it
// is the window's target. In ranking each predicts its own label, and so do the candidates, which
// are the events that follow and see only the history.
struct Window {
  int64_t first = 0;
  int32_t length = 0;      // from 1 to the model's max_history
  int32_t sample = 0;      // the user: picks the contexts, and the window's dropout and negatives
  int32_t unscored = 0;    // the first events of the history, which are read but predict nothing
  int32_t candidates = 0;  // up to the model's max_candidates
};

class Events {
 public:
  // Copies catalogue indices and Unix seconds to the device. `times` may be empty.
  Events(const Device& device, std::span<const int32_t> items, std::span<const int64_t> times);
  // All of a log, with the keys of its IDs.
  Events(const Device& device, const data::Interactions& log);

  int64_t count() const { return items_.size(0); }
  const Tensor& items() const { return items_; }  // I32 [count]
  const Tensor& times() const { return times_; }  // I64 [count], or absent

  // Throws InputError unless every item is in a catalogue of this size.
  void check_catalogue(int32_t items) const;

 private:
  Arena arena_;
  Tensor items_, times_;
  int32_t least_item_ = 0;
  int32_t greatest_item_ = 0;
};

}  // namespace hastu::model
