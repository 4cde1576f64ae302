// Recommendations from a run, for the users of its log and for new histories.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/log/interactions.h"
#include "model/retriever.h"

namespace hastu::train {

struct RecommendOptions {
  int top = 10;
  bool include_seen = false;
  // When the recommended event would happen, for a model with TimeBias::kNextEvent. Unset, it is
  // one usual gap after the history's latest event; it is never before that event.
  std::optional<int64_t> query_time;
};

// A history from outside the log, in the run's item indices.
struct History {
  std::vector<int32_t> items;
  std::vector<int64_t> times;
  std::vector<int32_t> actions;            // for a model that reads them; -1 where there is none
  std::vector<std::string> unknown_items;  // left out of `items`
};

// The median time between a user's consecutive events; 0 for a log without times.
int64_t median_gap(const data::Interactions& log);

class Recommender {
 public:
  // `model` and `log` must outlive it. Throws InputError for an option that the model cannot use.
  Recommender(const model::Model& model, const data::Interactions& log,
              const RecommendOptions& options);

  // The log's median_gap(); 0 if the model reads no times.
  int64_t usual_gap() const { return usual_gap_; }

  // Oldest first. Without `times`, the events are one usual gap apart. Contexts, and actions if
  // none are given, read as zeros. Throws InputError if no item is known, or if the times or the
  // actions do not fit.
  History history_of(const std::vector<std::string>& item_ids, const std::vector<int64_t>& times,
                     const std::vector<std::string>& actions) const;

  // These read the latest events, the held-out one included.
  std::vector<model::Recommendation> for_users(int32_t first, int32_t count);
  model::Recommendation for_history(const History& history);

 private:
  std::vector<int32_t> action_indices(const std::vector<std::string>& actions, size_t events) const;
  model::Query query_for(std::span<const int32_t> items, std::span<const int64_t> times) const;

  const data::Interactions& log_;
  RecommendOptions options_;
  const model::ModelConfig& config_;
  int64_t usual_gap_;
  model::Retriever retriever_;
};

}  // namespace hastu::train
