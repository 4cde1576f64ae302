// The hundred or so items that the trends suggest to a user: those that lead over some span, and
// those that others have lately taken next to the user's own latest ones.
#pragma once

#include <vector>

#include "signals/choice.h"
#include "signals/sparse_sums.h"
#include "signals/strongest.h"
#include "signals/trends.h"

namespace hastu::signals {

inline constexpr int32_t kMostFollowers = 48;
inline constexpr int64_t kMostTrendingItems = Trends::kLeaders * kSpans.size() + kMostFollowers;

struct Trending {
  std::vector<int32_t> items;      // in rising order
  std::vector<InputBlock> blocks;  // what the trends and the history say of each
};

// Among those inputs.
inline constexpr int kShareInput = 1, kSeenInput = 2, kPauseInput = 3, kEvidenceInput = 4;

// It keeps scratch memory between calls, so each thread needs its own.
class TrendReader {
 public:
  // `history` has at least one event.
  Trending operator()(const Trends& trends, TimedEvents history);

 private:
  // Of the transitions to an item.
  struct Sums {
    int32_t item;
    Transitions from_last;  // unscaled
    // Its shares of all transitions from the earlier events, of which each counts less than the
    // one after it; and from those of this visit.
    float before_last = 0, of_history = 0, of_visit = 0;
    float seen = 0;
    bool leads = false;
  };

  void add_transitions(const Trends& trends, TimedEvents history);
  void choose(const Trends& trends);

  SparseSums<Sums> sums_;
  float history_weight_ = 0, visit_weight_ = 0;
  std::vector<float> strengths_;
  std::vector<int32_t> places_;
  std::vector<PlacedItem> chosen_, scratch_;
};

}  // namespace hastu::signals
