// Scores queries with one model and its cache, on the caller's thread. A pass is
//
//   claim pages -> move pages -> one upload -> one graph -> the head -> wait
//
// and queries that do not fit in one take several. A pass allocates no device memory.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "infer/pass/cached_encoder.h"
#include "infer/pass/head.h"

namespace hastu::infer {

class Predictor {
 public:
  // `model` and `signals` must outlive it, and must not change, but for
  // items whose rows index() then refreshes. It does not touch `memory` before
  // run(). Throws InputError if that cannot hold the longest history.
  Predictor(const model::Model& model, const signals::Signals& signals,
            const model::Vocabulary& vocabulary, std::shared_ptr<const PageMemory> memory,
            Limits limits);

  void capture_graphs() { encoder_.capture_graphs(); }

  std::vector<Scores> run(std::span<const Query> queries);

  PageCache& cache() { return cache_; }
  ItemIndex* index() { return head_->index(); }  // null for a ranking model

 private:
  std::vector<Admitted> admit(std::span<const Query> queries);
  void run_similar(std::span<const Query> queries, std::vector<Scores>& results);
  void run_pass(std::span<Admitted> pass, std::vector<Scores>& results);

  const model::Model& model_;
  ops::SequenceLayout layout_;
  Arena arena_;
  Buckets buckets_;
  Pages pages_;
  PageCache cache_;
  std::unique_ptr<Head> head_;
  CachedEncoder encoder_;
};

}  // namespace hastu::infer
