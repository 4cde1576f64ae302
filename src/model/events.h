// Events in a device's memory, and the windows of them that a model reads.
#pragma once

#include <cstdint>
#include <span>

#include "core/memory.h"
#include "data/log/interactions.h"
#include "model/config.h"

namespace hastu::model {

// The history is the events [first, first + length).
//
// In retrieval each of them predicts the event after it, so event `first + length` must exist: it
// is the window's target. With baskets each predicts an event of the next basket instead. In
// ranking each predicts its own label, and so do the candidates, which are the events that follow
// and see only the history.
struct Window {
  int64_t first = 0;
  int32_t length = 0;      // from 1 to the model's max_history
  int32_t sample = 0;      // the user: picks the contexts, and the window's dropout and negatives
  int32_t unscored = 0;    // the first events of the history, which are read but predict nothing
  int32_t candidates = 0;  // up to the model's max_candidates
};

class Events {
 public:
  // Copies the columns that the model reads. `log` has the IDs of the model's vocabulary, and may
  // have kUnknown among its values. Throws InputError if the model cannot read it.
  Events(const Device& device, const ModelConfig& config, const data::Interactions& log);

  int64_t count() const { return count_; }
  int32_t users() const { return users_; }

  // These point into the device's memory.
  const ops::Columns& columns() const { return columns_; }
  const ops::FeatureColumn& items() const { return items_; }

  // Throws InputError unless the model can be trained on them.
  void check_trainable(const ModelConfig& config) const;

 private:
  ops::FeatureColumn copy_feature(const Feature& feature, const data::Interactions& log);

  Arena arena_;
  int64_t count_;
  int32_t users_;
  ops::Columns columns_{};
  ops::FeatureColumn items_{};
  bool has_unknown_values_ = false;
  uint32_t greatest_label_ = 0;
};

}  // namespace hastu::model
