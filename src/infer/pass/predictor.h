// Scores queries with one model and its caches, on the caller's thread. A round is
//
//   claim pages -> move pages -> one upload -> one graph -> the head -> wait
//
// where the first four are a pass, of which it may need several, or none if all its users are
// recent. A round allocates no device memory.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "infer/pass/cached_encoder.h"
#include "infer/pass/head.h"

namespace hastu::infer {

class Predictor {
 public:
  // `model` and `signals` must outlive it. They must not change, but for the trends, and for items
  // whose rows index() then refreshes. It does not touch `memory` before run(). Throws InputError
  // if that cannot hold the longest history.
  Predictor(const model::Model& model, const signals::Signals& signals,
            const model::Vocabulary& vocabulary, std::shared_ptr<const PageMemory> memory,
            Limits limits);

  void capture_graphs() { encoder_.capture_graphs(); }

  std::vector<Scores> run(std::span<const Query> queries);

  // What both caches have of one owner, or of all.
  void forget(const std::string& owner);
  void forget_all();

  PageCache& cache() { return cache_; }
  Totals take_totals();                          // since the last call
  ItemIndex* index() { return head_->index(); }  // null for a ranking model

 private:
  std::vector<Scores> run_round(std::span<const Query> queries);
  std::vector<Admitted> admit(std::span<const Query* const> queries);
  void run_pass(std::span<Admitted> pass);

  const model::Model& model_;
  ops::SequenceLayout layout_;
  Arena arena_;
  Buckets buckets_;
  Pages pages_;
  PageCache cache_;
  std::unique_ptr<Head> head_;
  CachedEncoder encoder_;
  int64_t recalled_ = 0;
};

}  // namespace hastu::infer
