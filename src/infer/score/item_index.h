// The part of a retrieval model's score that every item has, for evaluation and for answers alike:
// the cosine between a user's vector and the item's, plus the item's prior if the model has counted
// signals. Beyond rounding, it does not depend on who else is being scored.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "data/log/id_map.h"
#include "infer/score/item_set.h"
#include "infer/score/search.h"
#include "model/batch_table.h"
#include "ops/topk/topk.h"

namespace hastu::infer {

struct Scores {
  std::vector<int32_t> items;  // of a search: the best first, and the lower index among equals
  std::vector<float> values;   // scores, or a ranking model's logits: [candidates, outputs]
};

// It reorders `all`, and leaves out removed items and unused entries, whose order is 0.
Scores best_of(std::span<ops::ScoredItem> all, int top);

// For each user, a run of `items`, and the bitmap of those allowed. All are in the device's memory.
struct Exclusions {
  const ops::ItemRun* runs;
  const int32_t* items;
  const uint32_t* const* allowed = nullptr;  // of DeviceSets; score_all() can do without

  Exclusions from(int64_t user) const { return {runs + user, items, allowed + user}; }
};

class ItemIndex {
 public:
  // What its memory is planned for.
  struct Limits {
    int users;
    int top = 0;
    int pairs = 0;
  };

  // `model` must outlive it. An item that a dynamic table does not hold is read as zeros.
  ItemIndex(Arena& arena, const model::Model& model, const data::IdMap& items, Limits limits);

  int32_t size() const { return size_; }
  int users_at_once() const { return static_cast<int>(scores_.size(0)); }  // by score_all

  // From the weights as they now are.
  void refresh() { refresh(0, size_); }
  void refresh(int32_t first, int32_t count);
  void set_priors(std::vector<float> priors);  // one an item, or none

  // The items' unit vectors, [count, width] with no padding. It waits for the device.
  std::vector<float> item_vectors(int32_t first, int32_t count) const;
  std::vector<float> read_vectors(const Tensor& vectors) const;  // the same, of users_of()

  DeviceSets& sets() { return sets_; }

  // The vectors of `count` users, from the encoder's rows. They last until the next call.
  Tensor users_of(const Tensor& rows, const int32_t* predicting_rows, int64_t count) const;
  // The same, with items in the users' place. Their scores have no priors.
  Tensor users_like(const int32_t* items, int64_t count) const;

  // F32 [users, items], with ops::kRemovedScore for those excluded. They last until the next call.
  Tensor score_all(const Tensor& users, Exclusions exclusions) const;
  // Appends each row's best items, or all that are not excluded if those are fewer. It waits for
  // the device.
  void select(const Tensor& scores, int top, std::vector<Scores>& results) const;

  // The rest only queue their work, and its results can be read once the device is synchronised.

  // As select(), but a GPU keeps the best items as it scores them, and writes no other score.
  bool fuses(int top) const { return device_.is_cuda() && top <= gpu::kMostFusedTop; }
  void queue_fused(const Tensor& users, const int32_t* tops, Exclusions exclusions) const;
  Scores fused_result(size_t user, int top) const;

  void queue_pairs(const Tensor& users, const Pair* pairs, int64_t count) const;
  float pair_score(int64_t index, int32_t item) const;  // `item` is that pair's

 private:
  void refresh_from_table(int32_t begin, int32_t end);
  bool adds_priors() const { return !priors_.empty() && !users_are_items_; }

  const model::Model& model_;
  Device device_;
  int32_t size_;
  DeviceSets sets_;
  mutable bool users_are_items_ = false;

  // [ops::catalogue_rows(size), padded(width)]: unit vectors, in BF16 on a GPU. On the CPU a dense
  // table serves as it is, with the inverse of each row's length, which saves a copy of it.
  Tensor vectors_;
  std::vector<float> inverse_lengths_;
  std::vector<float> priors_;
  Tensor device_priors_;  // on a GPU, with the catalogue's padding

  std::optional<model::BatchTable> table_;  // these three for a dynamic table
  ops::BatchKeys batch_keys_;
  const int64_t* keys_ = nullptr;

  Tensor users_, scores_, selected_, partial_;
  std::shared_ptr<void> pair_scores_, fused_;  // pinned, which saves a download
};

}  // namespace hastu::infer
