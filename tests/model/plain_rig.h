// The model straight from its formulas, in double precision, with no batching, padding or
// de-duplication, and no dropout: the oracle of the real one.
#pragma once

#include <vector>

#include "model/events.h"
#include "model/model.h"

namespace hastu::test {

// Of a ranking model: [the window's predictions, outputs].
std::vector<float> plain_logits(const model::Model& model, const data::Interactions& log,
                                const model::Window& window);

// Of a retrieval model: [the window's predictions, the log's items].
std::vector<float> plain_scores(const model::Model& model, const data::Interactions& log,
                                const model::Window& window);

}  // namespace hastu::test
