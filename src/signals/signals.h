// Counted signals: plain statistics of a log, which a small learned combiner adds to HSTU's score.
// They are counted from training events alone, and the combiner is fitted on other events, which
// neither they nor HSTU have seen. docs/recipe.md explains them.
#pragma once

#include <optional>

#include "signals/item_signals.h"
#include "signals/label_signals.h"

namespace hastu::signals {

// A model has those of its kind, or none.
struct Signals {
  std::optional<ItemSignals> of_items;
  std::optional<LabelSignals> of_labels;

  bool empty() const { return !of_items && !of_labels; }
  TrendSignals* of_trends() {
    return of_items && of_items->of_trends ? &*of_items->of_trends : nullptr;
  }
  void make_room(int32_t items);  // for so many in all; the further ones have no events
  bool operator==(const Signals&) const = default;
};

}  // namespace hastu::signals
