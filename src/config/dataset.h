// The data that a config names or describes.
#pragma once

#include "config/config.h"
#include "data/log/interactions.h"
#include "data/log/read_options.h"

namespace hastu::config {

// The synthetic log of `config.dataset.benchmark`. It depends on the config alone, and is split
// like any other.
data::Interactions benchmark_log(const Config& config);

// How the config wants its log read. `earlier` supplies the columns, and all that a config does not
// say.
data::ReadOptions read_options_of(const Config& config, data::ReadOptions earlier);
data::ReadOptions read_options_of(const Config& config);

}  // namespace hastu::config
