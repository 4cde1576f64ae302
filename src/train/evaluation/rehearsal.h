// Fits the trends' combiners by rehearsing the log's last stretch as if it were served live. The
// trends follow its events one by one. The other signals stay as they were before it, and HSTU is
// kept from the items that first came in it.
#pragma once

#include <optional>
#include <vector>

#include "train/evaluation/evaluation.h"

namespace hastu::train {

struct Rehearsal {
  // The combiner of the trends and the blend; or none, if the events are too few to fit them.
  std::vector<signals::Combiner> tested;  // whose blend is fitted on validation events alone
  std::vector<signals::Combiner> final;   // and on the test events too
  std::optional<LiveFigures> figures;     // of the first, on the test events
};

// `combiner` is that of the other signals. The log has times.
Rehearsal rehearse(infer::WindowScorer& scorer, const Config& config, const data::Interactions& log,
                   const Split& split, const signals::Combiner& combiner);

}  // namespace hastu::train
