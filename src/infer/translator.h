// Between the IDs of requests and answers, and one model's queries and scores.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "infer/histories.h"
#include "infer/pass/query.h"
#include "infer/request.h"
#include "infer/score/item_index.h"

namespace hastu::infer {

std::string cache_owner(const std::string& user);

class Translator {
 public:
  // The first three arguments are those of Histories.
  Translator(const model::ModelConfig& config, const model::Vocabulary& vocabulary,
             const data::Interactions& log, bool has_signals, int most_top);

  Histories& histories() { return histories_; }

  // Notes in `answer` what is unknown. `changes` are the user's, or null. Throws a Refusal.
  Query query_for(Action action, const Request& request, const UserChanges* changes,
                  Answer& answer);

  // Throws an Error if a score is not a number.
  void complete(Action action, const Request& request, Scores scores, Answer& answer) const;

  Answer unknowns_of(const History& events) const;

 private:
  void check_suits_model(Action action, const Request& request) const;
  [[noreturn]] void refuse_empty_history(const Request& request) const;
  Sequence sequence_of(const IndexedHistory::View& history, const Request& request) const;
  void note_unknown_features(const IndexedHistory& read, Answer& answer) const;
  void note_unknown_items(std::span<const std::string> items, Answer& answer) const;
  std::vector<int32_t> excluded_by(const Request& request, std::span<const int32_t> seen) const;

  const model::ModelConfig& config_;
  const model::Vocabulary& vocabulary_;
  bool has_signals_;
  int most_top_;
  Histories histories_;
  std::vector<std::string> outputs_;
};

}  // namespace hastu::infer
