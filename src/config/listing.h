// What `hastu config` prints: the settings, and the notes on those without effect.
#pragma once

#include <string>

#include "config/config.h"

namespace hastu::config {

std::string listing_as_gin(const Config& config);  // the notes are comments
std::string listing_as_json(const Config& config);

}  // namespace hastu::config
