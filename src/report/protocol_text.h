// A split and its evaluation, in words.
#pragma once

#include <string>

#include "train/evaluation/evaluation.h"

namespace hastu::report {

// Lines that each end with a newline.
std::string describe(const train::Protocol& protocol);

// For the start of training, without a newline at the end.
std::string describe(const data::Interactions& log, const train::Split& split,
                     const config::Config& config);

std::string describe_choices(const std::string& gin_text);
// `config` is the stage's own, with its epochs or steps.
std::string describe_stage(const store::TrainerState& state, const config::Config& config);

}  // namespace hastu::report
