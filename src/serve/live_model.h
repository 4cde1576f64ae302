// A model with the changes that its run lacks. Each new model gets them afresh from the state.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>

#include "infer/responder.h"
#include "serve/users.h"
#include "state/backlog.h"

namespace hastu::serve {

state::RunLog run_log_of(const infer::Trained& trained);

// For one thread at a time.
class LiveModel {
 public:
  LiveModel(std::unique_ptr<infer::Responder> responder, const state::Backlog& backlog);

  infer::Responder& responder() { return *responder_; }
  size_t bytes() const;  // of the changes

  // These note in `answer` what is unknown, and throw a Refusal. Several threads may call
  // query_for() at once, while no other call runs.
  infer::Query query_for(infer::Action action, const Request& request, Answer& answer);
  state::Post post_for(std::string user, History events, Answer& answer);
  state::Erasure erasure_for(const std::string& user);
  void check(std::span<const state::ItemChange> changes, Answer& answer);
  bool knows(const std::string& user);

  // Takes records in the state's order, and skips those that it has applied before. Unless all are
  // posts, no query may be waiting to be scored.
  void apply(std::span<state::Record> records);

 private:
  infer::Histories& histories() { return responder_->translator().histories(); }
  // Applies the first record, or the leading run of item changes at once. Returns the rest.
  std::span<state::Record> apply_first(std::span<state::Record> records);
  void add(const state::Post& post);
  void erase(const state::Erasure& erasure);
  void change_items(std::span<const state::ItemChange> changes);

  std::unique_ptr<infer::Responder> responder_;
  Users users_;
  std::mutex users_mutex_;  // for query_for(), since Users::find() may insert
  int64_t applied_;         // the sequence of the last record
  int32_t first_known_;     // the items that were known before any change
  std::unordered_map<std::string, size_t> bytes_by_item_;
  size_t item_bytes_ = 0;
};

}  // namespace hastu::serve
