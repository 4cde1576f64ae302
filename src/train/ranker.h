// A ranking model's scores for one user's candidates.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/log/interactions.h"
#include "model/model.h"

namespace hastu::train {

struct Ranking {
  std::vector<std::string> items;    // as they were given
  std::vector<std::string> columns;  // the tasks, or the classes of the one task
  bool multi_class = false;
  std::vector<float> scores;               // [items, columns]: probabilities
  std::vector<std::string> unknown_items;  // which the log lacks; their embeddings are zeros

  std::span<const float> scores_of(size_t item) const {
    return std::span(scores).subspan(item * columns.size(), columns.size());
  }
};

std::vector<std::string> column_names(const model::RankingHead& head,
                                      const data::Interactions& log);

// Each candidate is scored as the event after the user's last, held-out ones included. Beyond
// rounding, the other candidates change nothing.
Ranking rank_candidates(const model::Model& model, const data::Interactions& log, int32_t user,
                        const std::vector<std::string>& candidates);

}  // namespace hastu::train
