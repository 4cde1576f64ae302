// The two stored files of a model, both safetensors: the checkpoint, which is rewritten as training
// goes on, and the events, which are written once. docs/checkpoints.md gives the formats.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "data/log/interactions.h"
#include "model/learner.h"

namespace hastu::model {

// Nothing in it depends on the device that trained the model.
struct Checkpoint {
  std::string config;           // gin text
  std::string trainer_state;    // JSON text
  std::string log_fingerprint;  // what save_events() returned
  NamedArrays weights;
  std::map<std::string, embedding::Snapshot> tables;
  OptimizerState optimizer;
};

// Returns the fingerprint of the events.
std::string save_events(const std::filesystem::path& path, const data::Interactions& log);

// Of `log`, this stores the IDs of users and items.
void save_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint,
                     const data::Interactions& log);

struct SavedModel {
  Checkpoint checkpoint;
  data::Interactions log;
};

// Throws InputError if a file is damaged, is of a newer format, or does not belong to the other.
SavedModel load_checkpoint(const std::filesystem::path& checkpoint_path,
                           const std::filesystem::path& events_path);

}  // namespace hastu::model
