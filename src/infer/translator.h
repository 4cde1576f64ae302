// Between the IDs of requests and answers, and one model's queries and scores.
#pragma once

#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "infer/histories.h"
#include "infer/items/filter_cache.h"
#include "infer/pass/query.h"
#include "infer/request.h"
#include "infer/score/item_index.h"

namespace hastu::infer {

std::string cache_owner(const std::string& user);

class Translator {
 public:
  // The first four arguments are those of Histories.
  Translator(const model::ModelConfig& config, const model::Vocabulary& vocabulary,
             const data::Interactions& log, const Catalogue& catalogue, FilterCache& filters,
             bool has_signals, int most_top);

  Histories& histories() { return histories_; }

  // Notes in `answer` what is unknown. `changes` are the user's, or null. Throws a Refusal.
  // Several threads may call it at once.
  Query query_for(Action action, const Request& request, const UserChanges* changes,
                  Answer& answer);

  // Throws an Error if a score is not a number.
  void complete(Action action, const Request& request, Scores scores, Answer& answer) const;

  Answer unknowns_of(const History& events) const;

 private:
  Query query_of_history(Action action, const Request& request, const UserChanges* changes,
                         Answer& answer);
  IndexedHistory::View history_of(const Request& request, const UserChanges* changes,
                                  IndexedHistory& own);
  Query query_of_item(const Request& request) const;
  void add_search(const Request& request, Query& query, Answer& answer);
  void check_suits_model(Action action, const Request& request) const;
  [[noreturn]] void refuse_empty_history(const Request& request) const;
  Sequence sequence_of(const IndexedHistory::View& history, const Request& request) const;
  void note_unknown_features(const IndexedHistory& read, Answer& answer) const;
  void note_unknown_items(std::span<const std::string> items, Answer& answer) const;
  std::vector<int32_t> known_of(std::span<const std::string> items) const;

  const model::ModelConfig& config_;
  const model::Vocabulary& vocabulary_;
  const Catalogue& catalogue_;
  FilterCache& filters_;
  bool has_signals_;
  bool knows_popularity_;
  int most_top_;
  Histories histories_;
  std::mutex remembering_;  // for the filters, and the histories of users with changes
  std::vector<std::string> outputs_;
};

}  // namespace hastu::infer
