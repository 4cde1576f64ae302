// What is asked of a retrieval model when it is evaluated: from a user's events up to some point,
// the items of the next event, or of the next basket.
#pragma once

#include <span>
#include <vector>

#include "model/events.h"
#include "ops/topk/topk.h"
#include "signals/related.h"

namespace hastu::infer {

struct Prediction {
  int32_t window;  // which reads the history
  int32_t user;
  int64_t end;           // of the history, as an event of the log
  int64_t first_target;  // in Predictions::targets
  int32_t targets;
  int32_t wanted;  // the targets, and any items of their basket that the model does not know
};

struct Predictions {
  const data::Interactions* log = nullptr;
  bool baskets = false;
  std::vector<model::Window> windows;
  std::vector<Prediction> all;   // in the order of the windows
  std::vector<int32_t> targets;  // items; a prediction's are distinct

  signals::PastEvents past_of(const Prediction& prediction) const {
    return signals::past_of(*log, prediction.user, prediction.end, baskets);
  }
  std::span<const int32_t> targets_of(const Prediction& prediction) const {
    return std::span(targets).subspan(prediction.first_target, prediction.targets);
  }
  ops::ItemRun removed_by(const Prediction& prediction, model::Removed removed) const;  // events
};

// One for each scored event of a window; with baskets, for each that is the last of its own; but
// only where a target follows. `log` must outlive them.
Predictions predictions_of(const data::Interactions& log, std::span<const model::Window> windows,
                           bool baskets, const data::EventTypes& types = {});

// Where some way of scoring puts the items.
struct Ranks {
  std::vector<int32_t> of_targets;  // from 1, or ops::kMissed
  std::vector<int32_t> best;        // [predictions, top], with ops::kNoItem where too few are left
};

}  // namespace hastu::infer
