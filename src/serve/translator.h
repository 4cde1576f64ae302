// Between the IDs of requests and answers, and one model's queries and scores.
#pragma once

#include <string>
#include <vector>

#include "serve/histories.h"
#include "serve/pass/query.h"
#include "serve/request.h"

namespace hastu::serve {

std::string cache_owner(const std::string& user);

class Translator {
 public:
  // The arguments must outlive it.
  Translator(const model::ModelConfig& config, const data::Interactions& log);

  Histories& histories() { return histories_; }

  // Notes in `answer` what is unknown. Throws a Refusal.
  Query query_for(Action action, const Request& request, const Users& users, Answer& answer);
  // Throws an Error if a score is not a number.
  void complete(Action action, const Request& request, Scores scores, Answer& answer) const;
  Answer unknowns_of(const History& events) const;

 private:
  // The keys of a column's IDs.
  class Keys {
   public:
    Keys() = default;
    explicit Keys(const data::IdMap& ids);
    int64_t operator[](int32_t index) const { return keys_[index + 1]; }

   private:
    std::vector<int64_t> keys_;  // kUnknown's comes first
  };

  int64_t item_key(int32_t item) const { return config_.features ? item_keys_[item] : item; }
  Sequence sequence_of(const IndexedHistory::View& history, const Request& request,
                       Answer& answer) const;
  void note_unknown(std::span<const std::string> items, Answer& answer) const;
  std::vector<int32_t> excluded_by(const Request& request, std::span<const int32_t> seen) const;

  const model::ModelConfig& config_;
  const data::Interactions& log_;
  Histories histories_;
  Keys item_keys_, action_keys_;
  std::vector<Keys> context_keys_;
  std::vector<std::string> outputs_;
};

}  // namespace hastu::serve
