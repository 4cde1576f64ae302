// In retrieval, an event's type is its action. Every event is read; those of some types are also
// predicted, each with its type's weight in the loss.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "data/log/interactions.h"

namespace hastu::data {

struct EventTypes {
  std::vector<std::string> targets;       // empty for all
  std::map<std::string, double> weights;  // above 0; 1 for the rest

  bool empty() const { return targets.empty() && weights.empty(); }
};

// The types applied to a log, which must outlive it.
class Targets {
 public:
  Targets(const EventTypes& types, const Interactions& log);

  float weight(int64_t event) const {  // 0 unless it is a target
    return weights_.empty() ? 1 : weights_[actions_[event] + 1];
  }
  bool has(int64_t event) const { return weight(event) > 0; }

  // The place of the target that is number `count` from the end of [begin, end), or `begin` - 1.
  int64_t counting_back(int64_t begin, int64_t end, int64_t count) const;
  int64_t count(int64_t begin, int64_t end) const;

 private:
  std::vector<float> weights_;  // of an unknown action, and then of each
  std::span<const int32_t> actions_;
};

}  // namespace hastu::data
