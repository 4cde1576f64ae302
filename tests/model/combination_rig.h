// Models that combine the schema's scopes and storages with attention's biases and the losses, for
// featured_log(). Like smooth_config(), they have padded widths and a large epsilon.
#pragma once

#include <map>
#include <string>

#include "hastu/engine.h"
#include "model/events.h"

namespace hastu::test {

std::map<std::string, model::ModelConfig> retrieval_combinations();
std::map<std::string, model::ModelConfig> ranking_combinations();

struct Task {
  model::ModelConfig model;
  model::StepConfig steps;
};

// Of both kinds: semi-local masks, late layers, and each way to pick the last layer's queries.
std::map<std::string, model::ModelConfig> long_history_combinations();

// Each retrieval model under each loss that it can have, named "MODEL; LOSS", the ranking models,
// and those for long histories.
std::map<std::string, Task> combined_tasks();

// Asks for what the end of the window predicts: its candidates, or every item, seen or not.
Request request_for(const model::ModelConfig& config, const data::Interactions& log,
                    const model::Window& window);

}  // namespace hastu::test
