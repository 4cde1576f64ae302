#include "data/event_types.h"

#include "data/log/action_spelling.h"

namespace hastu::data {

// Another log than the model's own may lack some of the types.
Targets::Targets(const EventTypes& types, const Interactions& log) {
  if (types.empty() || !log.actions) return;
  const IdMap& ids = log.actions->ids;
  actions_ = log.actions->values;
  weights_.assign(ids.size() + 1, types.targets.empty() ? 1 : 0);
  for (const std::string& type : types.targets) {
    if (const auto action = find_action(ids, type)) weights_[*action + 1] = 1;
  }
  for (const auto& [type, weight] : types.weights) {
    if (const auto action = find_action(ids, type))
      weights_[*action + 1] *= static_cast<float>(weight);
  }
}

int64_t Targets::counting_back(int64_t begin, int64_t end, int64_t count) const {
  while (count > 0 && --end >= begin) count -= has(end) ? 1 : 0;
  return end;
}

int64_t Targets::count(int64_t begin, int64_t end) const {
  if (weights_.empty()) return end - begin;
  int64_t count = 0;
  for (int64_t event = begin; event < end; ++event) count += has(event) ? 1 : 0;
  return count;
}

}  // namespace hastu::data
