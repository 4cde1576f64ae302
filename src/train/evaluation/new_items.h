// How well a model finds the items that it knows by their features alone.
#pragma once

#include <optional>

#include "infer/window_scorer.h"
#include "store/metrics.h"

namespace hastu::train {

struct NewItems {
  int64_t items = 0;
  int64_t predictions = 0;  // that have one as a target; their other targets are left out
  store::AtCutoff among_all, among_new;  // in the top kListLength
};

// Nothing if no prediction wants an item of `set`. The rest is as WindowScorer::rank() takes it.
std::optional<NewItems> measure_new_items(infer::WindowScorer& scorer, const model::Events& events,
                                          const infer::Predictions& predictions,
                                          model::Removed removed,
                                          const signals::ItemSignals* signals, infer::ItemSet set);

}  // namespace hastu::train
