// The windows that read the parts of a split: those to train on, and those that are held out.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "config/config.h"
#include "data/log/interactions.h"
#include "model/events.h"

namespace hastu::train {

using config::Config;
using data::EventRange;
using data::Parts;

data::SplitRule split_rule(const Config& config);

// Windows that predict each held-out event once, and no other. A first event has nothing before it,
// and is predicted only in ranking without candidates.
struct HeldOut {
  std::vector<model::Window> windows;
  int64_t users = 0;
  int64_t events = 0;       // that are predicted
  int64_t predictions = 0;  // as many, but a retrieval model predicts a basket at once
  bool cut_short = false;   // by Config::max_eval_windows()
  std::map<int64_t, int32_t> unknown_targets;  // see KnownPart
};

struct Split {
  Parts parts;
  std::vector<model::Window> train;  // one a user at most, unless train_on_older_events
  HeldOut validation, test;
  int64_t trained_users = 0;
  int64_t dropped_users = 0;  // who are too short to have any window
};

Split split_of(const data::Interactions& log, const Config& config, Parts parts);
inline Split split_of(const data::Interactions& log, const Config& config) {
  return split_of(log, config, data::parts_of(log, split_rule(config)));
}

// Windows that are evenly spread, and make about `most` predictions.
HeldOut sample_of(const HeldOut& held_out, int64_t most, const data::Interactions& log,
                  const Config& config);

// The events whose labels a window predicts.
inline EventRange ranked_by(const model::Window& window) {
  return {window.first + window.unscored, window.first + window.length + window.candidates};
}

}  // namespace hastu::train
