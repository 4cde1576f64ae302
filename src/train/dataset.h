// The data that a config names or describes.
#pragma once

#include "data/log/interactions.h"
#include "train/config.h"

namespace hastu::train {

// The synthetic log of `config.dataset.benchmark`. It depends on the config alone, and is split
// like any other.
data::Interactions benchmark_log(const Config& config);

}  // namespace hastu::train
