// Fits the trends' combiners in a backtest: the log's last stretch is replayed as if it were served
// live. The trends follow its events one by one. The other signals stay as they were before it, and
// HSTU neither reads nor scores the items that first came in it.
#pragma once

#include <optional>
#include <vector>

#include "train/evaluation/evaluation.h"

namespace hastu::train {

struct Backtest {
  // Each list is {the trends' combiner, the blend}, or empty if the events are too few to fit them.
  std::vector<signals::Combiner> tested;  // the blend is fitted on validation events alone
  std::vector<signals::Combiner> final;   // and on the test events too
  std::optional<LiveFigures> figures;     // of `tested`, on the test events
};

// `combiner` is that of the other signals. The log has times.
Backtest run_backtest(infer::WindowScorer& scorer, const Config& config,
                      const data::Interactions& log, const Split& split,
                      const signals::Combiner& combiner);

}  // namespace hastu::train
