// A synthetic log with nothing to learn in it, for timing: NVIDIA's BenchmarkDatasetArgs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/datasets/distribution.h"
#include "data/log/interactions.h"

namespace hastu::data {

struct RandomFeature {
  std::string name;
  Distribution ids;  // spelled as decimal integers
};

struct RandomLogSpec {
  int32_t users = 0;  // named "0", "1", ...
  // A user's events, candidates included: a draw that is then moved into [min_length, max_length],
  // or without a distribution always max_length.
  std::optional<Distribution> lengths;
  int64_t min_length = 1;
  int64_t max_length = 0;

  RandomFeature items;
  std::optional<RandomFeature> actions;
  std::vector<RandomFeature> contexts;

  // Labels are uniform over `tasks` bits or, if there are `classes`, over those of one task.
  int tasks = 0;  // 0 for no labels
  int classes = 0;
  uint64_t seed = 0;
};

// A user's events are a minute apart. Throws an InputError, naming the feature, if the spec is
// wrong.
Interactions random_log(const RandomLogSpec& spec);

}  // namespace hastu::data
