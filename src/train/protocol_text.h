// A split and its evaluation, in words.
#pragma once

#include <string>

#include "train/evaluation.h"

namespace hastu::train {

// Lines that each end with a newline.
std::string describe(const Protocol& protocol);

// For the start of training, without a newline at the end.
std::string describe(const data::Interactions& log, const Split& split, const Config& config);

}  // namespace hastu::train
