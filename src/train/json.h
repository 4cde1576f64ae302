// The results of training, evaluation, recommendation and ranking as JSON. Other programs rely on
// the field names, which docs/training.md lists.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "train/ranker.h"
#include "train/summary.h"

namespace hastu::train {

// The text of metrics.json.
std::string metrics_json(const Summary& summary);

// The lines of epochs.jsonl and of steps.jsonl, from the record with index `first` on.
std::string epoch_lines(const TrainerState& state, size_t first);
std::string interval_lines(const TrainerState& state, size_t first);

std::string to_json(const Evaluation& evaluation, const Run& run);

// These are one line. A history from outside the log has no user.
std::string to_json(std::optional<std::string_view> user,
                    const model::Recommendation& recommendation, const data::IdMap& item_ids);
std::string to_json(std::string_view user, const Ranking& ranking);

}  // namespace hastu::train
