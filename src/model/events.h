// Events in a device's memory, and the windows of them that a model reads.
#pragma once

#include <cstdint>
#include <span>

#include "core/memory.h"
#include "data/log/interactions.h"
#include "model/batch_shape.h"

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

  // These are absent unless the events came from a log that has them.
  const Tensor& actions() const { return actions_; }            // I32 [count]
  const Tensor& labels() const { return labels_; }              // I32 [count]
  const Tensor& item_keys() const { return item_keys_; }        // I64 [items]
  const Tensor& action_keys() const { return action_keys_; }    // I64 [distinct actions]
  const Tensor& context_keys() const { return context_keys_; }  // I64 [users, contexts]

  // `shape`, with the most distinct items and actions that a batch of these events can have.
  BatchShape shape_for(const ModelConfig& config, BatchShape shape) const;

  // These throw InputError.
  void check_catalogue(int32_t items) const;
  void check_readable(const ModelConfig& config) const;
  void check_labels(const RankingHead& head) const;

 private:
  Arena arena_;
  Tensor items_, times_, actions_, labels_, item_keys_, action_keys_, context_keys_;
  int32_t least_item_ = 0;
  int32_t greatest_item_ = -1;
  uint32_t greatest_label_ = 0;
};

}  // namespace hastu::model
