// Permutations and cuts that depend on the seed alone, so that a resumed run draws them again.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/log/interactions.h"
#include "model/events.h"

namespace hastu::train {

// The order of an epoch.
std::vector<model::Window> shuffled(std::vector<model::Window> windows, uint64_t seed, int epoch);

// Stochastic length (Zhai et al., 2024). With N the most events that a window can have, one of
// n > N^(alpha / 2) is cut to its latest N^(alpha / 2), with probability 1 - N^alpha / n^2. So its
// attention costs about N^alpha on average, whatever n is.
void cut_at_random(std::span<model::Window> windows, const model::ModelConfig& config, double alpha,
                   int epoch);

// Deals the labels out again among all events. Each takes its action with it, so that a model which
// could read an event's own action would still score above chance.
void shuffle_labels(data::Interactions& log, uint64_t seed);

}  // namespace hastu::train
