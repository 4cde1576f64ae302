// How a config wants its log read.
#pragma once

#include "data/log/read_options.h"
#include "train/config.h"

namespace hastu::train {

// `earlier` supplies the columns, and all that a config does not say.
inline data::ReadOptions read_options_of(const Config& config, data::ReadOptions earlier) {
  earlier.dataset = config.dataset.name;
  earlier.needs_labels = config.model.ranking.has_value();
  return earlier;
}

inline data::ReadOptions read_options_of(const Config& config) {
  return read_options_of(config, {.columns = config.dataset.columns});
}

}  // namespace hastu::train
