// What users are told when a model's scores are useless.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "core/error.h"

namespace hastu::model {

inline constexpr const char* kDiverged =
    "the model's scores are not numbers: its weights have diverged";

inline void check_scores(std::span<const float> scores) {
  if (std::ranges::any_of(scores, [](float score) { return std::isnan(score); })) {
    throw Error(kDiverged);
  }
}

}  // namespace hastu::model
