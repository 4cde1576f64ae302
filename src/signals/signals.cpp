#include "signals/signals.h"

namespace hastu::signals {

void Signals::make_room(int32_t items) {
  if (of_items) {
    ItemCounts& counts = of_items->counts;
    for (std::vector<float>* each : {&counts.events, &counts.recent, &counts.repeats}) {
      each->resize(items);
    }
    counts.offsets.resize(items + int64_t{1}, std::ssize(counts.links));
  }
  if (of_labels) of_labels->counts.of_items.resize(items * of_labels->counts.overall.size());
}

}  // namespace hastu::signals
