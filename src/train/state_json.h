// The trainer's state as a checkpoint stores it. docs/checkpoints.md lists the fields.
#pragma once

#include <string>

#include "train/trainer_state.h"

namespace hastu::train {

std::string to_json(const TrainerState& state);

// `steps` stands in for the count that format version 1 lacks. Throws an InputError that names
// `source`.
TrainerState parse_trainer_state(const std::string& json, int64_t steps, const std::string& source);

}  // namespace hastu::train
