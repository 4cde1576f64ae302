// Small synthetic logs and models for the tests of ranking and of NVIDIA's retrieval model.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/arrays_rig.h"
#include "train/step/learner.h"

namespace hastu::test {

// Random items, actions, labels of three bits, and the contexts "city", "age" and "birthplace".
// The IDs are words, and a birthplace is a city.
data::Interactions featured_log(int32_t items, const std::vector<int>& lengths);

// One window a user, which ends at that user's last event. Its history predicts if it may.
std::vector<model::Window> whole_windows(const data::Interactions& log,
                                         const model::ModelConfig& config);

// For a column of featured_log(). It has room for 1000 values until it is fitted().
model::Feature dynamic_feature(const std::string& name);
model::Feature dense_feature(const std::string& name);

// The batch's own items if they are dynamic, as NVIDIA's retrieval model has it.
model::Negatives usual_negatives(const model::ModelConfig& config);

// NVIDIA's models. Between them, these use every option of its inputs and of the head. They have
// padded widths and, like smooth_config(), a large epsilon.
std::map<std::string, model::ModelConfig> feature_recipes();

// Dense weights and tables' rows, side by side; the tables are named "table NAME".
NamedArrays all_weights(const model::Model& model);
void set_all_weights(model::Model& model, NamedArrays weights);  // for the keys that it has

// Gives every key of `log` a row, and everything values that are large enough to matter.
void enliven(model::Model& model, const data::Interactions& log);

}  // namespace hastu::test
