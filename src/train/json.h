// Everything that training, evaluation and recommendation write or read as JSON. Other programs
// rely on the field names, which docs/training.md and docs/checkpoints.md list.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "train/run.h"

namespace hastu::train {

std::string to_json(const TrainerState& state);
// Throws an InputError that names `source`.
TrainerState parse_trainer_state(const std::string& json, const std::string& source);

// The text of metrics.json.
std::string metrics_json(const Run& run, const Evaluation& evaluation, const model::Model& model);

// The lines of epochs.jsonl, from the one with index `first` on.
std::string epoch_lines(const TrainerState& state, size_t first);

std::string to_json(const Evaluation& evaluation, const TrainerState& state);

// One line. A history from outside the log has no user.
std::string to_json(std::optional<std::string_view> user,
                    const model::Recommendation& recommendation, const data::IdMap& item_ids);

}  // namespace hastu::train
