// Scores predictions as a server does: with a model that knows only some of a log's items, since
// the others came after it was trained.
#pragma once

#include <span>
#include <vector>

#include "infer/window_scorer.h"
#include "train/split.h"

namespace hastu::train {

// The items that can reach the top of one prediction's ranking.
struct CandidateList {
  signals::Trending trending;    // with the inputs of the blend
  std::vector<int32_t> items;    // the trending ones, and then the best of the rest
  std::vector<float> scores;     // without the trends' term; ops::kRemovedScore if removed
  std::vector<int32_t> targets;  // indices into `items`
  int32_t wanted = 0;            // all of the prediction's targets, listed or not
};

// What the model has learnt from.
struct Knowledge {
  std::span<const float> events;        // of each item; one with none is new to it
  const signals::ItemSignals* signals;  // or null
  const signals::Combiner* of_trends;   // or null
};

// `trending` is a TrendReader's for each prediction, or empty without trends.
std::vector<CandidateList> candidate_lists_of(infer::WindowScorer& scorer, const Config& config,
                                              const infer::Predictions& predictions,
                                              std::vector<signals::Trending> trending,
                                              const Knowledge& knowledge);

// NDCG@10. Without a blend there is no term of the trends.
double ndcg_of(const CandidateList& candidates, const signals::Combiner* blend);

// Training examples for the blend, from the lists that hold a target.
std::vector<signals::Choice> choices_of(std::span<const CandidateList> lists);

}  // namespace hastu::train
