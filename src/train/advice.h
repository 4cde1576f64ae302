// The failures of training, each with the settings that would help.
#pragma once

#include <string>

#include "core/error.h"
#include "train/split.h"

namespace hastu::train {

// Throws InputError if a part that the config asks for is empty.
void check_split(const Split& split, const data::Interactions& log, const Config& config,
                 bool needs_test = true);

// `kept` is a sentence on what is left of the run.
Error divergence(const std::string& symptom, const Config& config, const Message& kept);

OutOfMemory with_advice(const OutOfMemory& error, const Config& config);

}  // namespace hastu::train
