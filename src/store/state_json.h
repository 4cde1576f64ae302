// The trainer's state as a checkpoint stores it, and as a run's logs and metrics show it.
// docs/checkpoints.md and docs/training.md list the fields.
#pragma once

#include <span>
#include <string>

#include "core/json.h"
#include "store/trainer_state.h"

namespace hastu::store {

inline constexpr int kMetricsVersion = 1;  // of metrics.json, epochs.jsonl and steps.jsonl

std::string to_json(const TrainerState& state);

// `steps` stands in for the count that format version 1 lacks. Throws an InputError that names
// `source`.
TrainerState parse_trainer_state(const std::string& json, int64_t steps, const std::string& source);

Json json_of(const Metrics& metrics);                         // null if they are empty
Json json_of(const std::optional<Measurement>& measurement);  // `test` and `validation`, or nulls
Json json_of(const std::optional<Milestone>& milestone);
Json json_of(const TableCounts& tables);

// An entry of a run's history.
Json epoch_entry(std::span<const Record> epochs, size_t index);
Json interval_entry(const Record& record);

// The lines of epochs.jsonl and of steps.jsonl, from the record with index `first` on.
std::string epoch_lines(const TrainerState& state, size_t first);
std::string interval_lines(const TrainerState& state, size_t first);

}  // namespace hastu::store
