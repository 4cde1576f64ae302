// Permutations that depend on the seed alone, so that a resumed run draws them again.
#pragma once

#include <cstdint>
#include <vector>

#include "data/log/interactions.h"
#include "model/events.h"

namespace hastu::train {

// The order of an epoch.
std::vector<model::Window> shuffled(std::vector<model::Window> windows, uint64_t seed, int epoch);

// Deals the labels out again among all events. Each takes its action with it, so that a model which
// could read an event's own action would still score above chance.
void shuffle_labels(data::Interactions& log, uint64_t seed);

}  // namespace hastu::train
