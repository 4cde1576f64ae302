// Histories in one run's indices: those of its log with the added events, and those of requests.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "data/log/interactions.h"
#include "model/config.h"
#include "serve/users.h"

namespace hastu::serve {

inline constexpr int32_t kUnknown = -1;

// Oldest first. A retrieval model leaves out the events of unknown items; to a ranking model they
// are kUnknown, like an action or a context that is missing.
struct IndexedHistory {
  struct View {
    std::span<const int32_t> items;
    std::span<const int64_t> times;    // for a model that reads them
    std::span<const int32_t> actions;  // likewise
    std::vector<int32_t> contexts;
  };

  std::vector<int32_t> items, actions, contexts;
  std::vector<int64_t> times;

  View view() const { return {items, times, actions, contexts}; }
};

// Functions throw a Refusal that names the request's field.
class Histories {
 public:
  // The arguments must outlive it.
  Histories(const model::ModelConfig& config, const data::Interactions& log);

  int64_t usual_gap() const { return usual_gap_; }  // between a user's events, in seconds

  IndexedHistory of_request(const History& history) const;
  // `changes` may be null. The view lasts until the user's next change.
  IndexedHistory::View of_user(const std::string& user, const UserChanges* changes);

  void check_known(const std::string& user, const UserChanges* changes,
                   std::string_view advice) const;
  // Checks events that are about to be added, and gives them times if they have none.
  void complete(const std::string& user, const UserChanges* changes, History& events);
  void forget(const std::string& user) { merged_.erase(user); }  // once the user is erased

 private:
  struct Merged {
    IndexedHistory history;
    size_t added = 0;  // how many of the user's added events it has taken in
  };

  std::optional<int32_t> index_in_log(const std::string& user, const UserChanges* changes) const;
  bool is_known(const std::string& user, const UserChanges* changes) const;
  IndexedHistory::View in_log(std::optional<int32_t> user) const;
  void check_features(const History& history) const;
  void read_contexts(const History& history, std::vector<int32_t>& contexts) const;
  void merge(const History& added, const IndexedHistory::View& logged, Merged& merged) const;
  int32_t action_of(const History& history, size_t event) const;

  const model::ModelConfig& config_;
  const data::Interactions& log_;
  bool reads_actions_;
  int64_t usual_gap_;
  std::unordered_map<std::string, Merged> merged_;
};

}  // namespace hastu::serve
