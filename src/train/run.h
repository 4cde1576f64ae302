// A run in memory: its settings, its log, and how far training has come.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/checkpoint.h"
#include "train/config.h"
#include "train/trainer_state.h"

namespace hastu::train {

struct Run {
  Config config;  // fitted to the log
  data::Interactions log;
  TrainerState state;
  // The one that was loaded; empty in a new run. One that comes from another run has no
  // fingerprint.
  model::Checkpoint checkpoint;
  bool is_best = false;  // it is the best checkpoint, which need not be the last

  std::string origin() const;  // "the best model, from the end of epoch 3"
  // Throws an InputError that ends with `advice` if the log has no such user.
  int32_t find_user(const std::string& id, const std::string& advice) const;
};

// The model of a loaded run, for inference.
std::unique_ptr<model::Model> load_model(const Device& device, const Run& run);

// Throws InputError if the config contradicts the log.
Run new_run(const Config& config, data::Interactions log, const data::ReadOptions& read_options);

// A new run that starts from the weights, tables and optimiser's state of `earlier`. Its catalogue
// is the earlier one, followed by the log's new items. Throws InputError.
Run continued_run(Run earlier, const Config& config, data::Interactions log,
                  const data::ReadOptions& read_options);

// Applies bindings to a loaded run, and returns a description of each change. Throws InputError,
// naming every difference, if one is of a setting that must stay.
std::vector<std::string> reconfigure(Run& run, const std::vector<gin::Binding>& bindings);

// Throws InputError, naming the difference, unless `log` is what the run was trained on.
void check_same_log(const Run& run, data::Interactions log, const std::string& log_name);

}  // namespace hastu::train
