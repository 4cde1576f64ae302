// What `hastu bench train` runs, and how much work that is.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "config/config.h"
#include "data/log/interactions.h"
#include "model/events.h"

namespace hastu::bench {

// `name` is "fixed" or "zipf", which are NVIDIA's workloads, or else a config's path.
config::Config workload_config(const std::string& name, const std::vector<std::string>& overrides);

struct Workload {
  config::Config config;  // fitted to the log
  data::Interactions log;
  std::vector<model::Window> windows;  // of whole batches

  int steps() const { return static_cast<int>(windows.size()) / config.step.batch_size; }
};

// Draws `steps` batches of the config's benchmark data, and holds nothing out.
Workload synthetic_workload(config::Config config, int steps);
// The first batches of an epoch, `steps` at most.
Workload log_workload(const config::Config& config, data::Interactions log, int steps);
// The same of a synthetic log, whose events are spread over a catalogue of any size.
Workload catalogue_workload(const config::Config& config, int32_t items, int steps);

int tokens_in(const model::ModelConfig& config, const model::Window& window);

// Of the layers, forward and backward, as NVIDIA's benchmark counts them. Recomputation, padding,
// the MLPs and the loss count for nothing. The last layer counts whole, though hastu computes less.
double training_flops(const model::ModelConfig& config, std::span<const model::Window> windows);

}  // namespace hastu::bench
