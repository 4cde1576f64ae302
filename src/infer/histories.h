// Histories in one model's indices: those of its log with the added events, and those of requests.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "hastu/engine.h"
#include "infer/history.h"
#include "infer/items/catalogue.h"
#include "model/config.h"
#include "model/vocabulary.h"

namespace hastu::infer {

// What has happened to a user since the log. It is kept as IDs, which mean the same to every model.
struct UserChanges {
  bool is_erased = false;     // so what a table of users has of them no longer counts
  int64_t erased_events = 0;  // the first ones of the log
  // In the order of their arrival, and each with a time. An action that is empty or missing is
  // none.
  History added;
  int64_t latest_time = INT64_MIN;  // of those
};

// Functions throw a Refusal that names the request's field. `changes` may be null.
class Histories {
 public:
  // The values of `log` index `vocabulary`. The arguments must outlive it.
  Histories(const model::ModelConfig& config, const model::Vocabulary& vocabulary,
            const data::Interactions& log, const Catalogue& catalogue);

  IndexedHistory of_request(const History& history) const;
  // The view lasts until the user's next change.
  IndexedHistory::View of_user(const std::string& user, const UserChanges* changes);

  bool is_known(const std::string& user, const UserChanges* changes) const;

  // Checks events that are about to be added, and gives them times if they have none.
  void complete(const std::string& user, const UserChanges* changes, History& events);
  void forget(const std::string& user) { merged_.erase(user); }  // once the user is erased

  // The features whose values in `events` are missing or unknown. Contexts may be left out.
  std::vector<std::string> unknown_features(const History& events) const;

 private:
  struct Source {
    const model::Feature& feature;
    const data::IdMap& ids;
    std::span<const int32_t> logged;
  };

  struct Merged {
    IndexedHistory history;
    size_t added = 0;  // how many of the user's added events it has taken in
    // If it has met an unknown item: how many the catalogue then knew.
    std::optional<int32_t> known_items;
  };

  std::optional<int32_t> index_in_log(const std::string& user, const UserChanges* changes) const;
  IndexedHistory::View in_log(std::optional<int32_t> user, int64_t erased = 0) const;
  void check_features(const History& history) const;
  void read_contexts(const History& from, IndexedHistory& to) const;
  std::string_view part_for(size_t feature, std::string_view action) const;
  void append_event(const History& from, size_t event, int32_t item, IndexedHistory& to) const;
  void merge(const History& added, Merged& merged) const;

  const model::ModelConfig& config_;
  const model::Vocabulary& vocabulary_;
  const data::Interactions& log_;
  const Catalogue& catalogue_;
  std::vector<Source> sources_;  // of the schema's features
  std::unordered_map<std::string, Merged> merged_;
};

}  // namespace hastu::infer
