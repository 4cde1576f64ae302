// What `hastu config` prints: the settings, and the notes on those without effect.
#pragma once

#include <string>

#include "train/config.h"

namespace hastu::train {

std::string listing_as_gin(const Config& config);  // the notes are comments
std::string listing_as_json(const Config& config);

}  // namespace hastu::train
