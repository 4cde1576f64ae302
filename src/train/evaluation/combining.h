// Gives a trained model its counted signals: counts them on the training events, and fits their
// combiners on held-out ones.
#pragma once

#include <vector>

#include "signals/signals.h"
#include "train/evaluation/evaluation.h"

namespace hastu::train {

// A retrieval model's combiners are {the related items'}, or with trends {the related items', the
// trends', the blend}.

// What the testing stage gives.
struct TestOutcome {
  signals::Signals signals;  // of the tested model: fitted on the validation events alone
  Evaluation evaluation;     // with those
  std::vector<signals::Combiner> combiners;  // for the final model: fitted on the test events too
};

// `inherited` stand in for combiners that the events are too few to fit. There may be none.
TestOutcome test_with_signals(Evaluator& evaluator, const Config& config,
                              const data::Interactions& log, const model::Events& events,
                              const Split& split, const std::vector<signals::Combiner>& inherited);

// From the training events of `parts`. Without combiners there are no signals.
signals::Signals count_signals(const Config& config, const data::Interactions& log,
                               const Parts& parts, const std::vector<signals::Combiner>& combiners);

// Adds the signals to a ranking model's logits for `windows`.
void add_signals(const signals::LabelSignals& signals, const Config& config,
                 const data::Interactions& log, std::span<const model::Window> windows,
                 std::vector<float>& logits);

}  // namespace hastu::train
