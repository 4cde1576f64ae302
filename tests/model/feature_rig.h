// Small synthetic logs and models for the tests of ranking and of NVIDIA's retrieval model.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "train/step/learner.h"

namespace hastu::test {

// Random items, actions, three contexts and labels of three bits. The IDs are words.
data::Interactions featured_log(int32_t items, const std::vector<int>& lengths);

// One window a user, which ends at that user's last event.
std::vector<model::Window> whole_windows(const data::Interactions& log,
                                         const model::ModelConfig& config);

// Between them, these use every option of the inputs and of the head. They have padded widths and,
// like smooth_config(), a large epsilon.
std::map<std::string, model::ModelConfig> feature_recipes();

// Dense weights and tables' rows, side by side; the tables are named "table NAME".
model::NamedArrays all_weights(const model::Model& model);
void set_all_weights(model::Model& model, model::NamedArrays weights);  // for the keys that it has

// Gives every key of `log` a row, and everything values that are large enough to matter.
void enliven(model::Model& model, const data::Interactions& log);

// One window's logits, straight from the formulas, in double precision.
std::vector<float> plain_logits(const model::Model& model, const data::Interactions& log,
                                const model::Window& window);

}  // namespace hastu::test
