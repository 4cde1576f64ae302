// The part of a retrieval model's score that every item has, for evaluation and for answers alike:
// the cosine between a user's vector and the item's, plus the item's prior if the model has counted
// signals. It does not depend on who else is being scored.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "data/log/id_map.h"
#include "infer/score/item_set.h"
#include "model/batch_table.h"
#include "ops/topk/graph_search.h"

namespace hastu::infer {

struct Scores {
  std::vector<int32_t> items;  // of a search: the best first, and the lower index among equals
  std::vector<float> values;   // scores, or a ranking model's logits: [candidates, outputs]
};

// `sorted` is in falling order.
Scores scores_of(std::span<const ops::ScoredItem> sorted);

// Adds candidates to `best`, which stays in falling order, and leaves the `top` best of all. A
// candidate whose score is ops::kRemovedScore is passed over.
void merge_candidates(std::span<const int32_t> items, std::span<const float> scores, int top,
                      std::vector<ops::ScoredItem>& best);

class ItemIndex {
 public:
  // What its memory is planned for.
  struct Limits {
    int users;
    int top = 0;
  };

  // `model` must outlive it. An item that a dynamic table does not hold is read as zeros. Of a
  // sharded table it has this replica's rows, and search() covers all.
  ItemIndex(Arena& arena, const model::Model& model, const data::IdMap& items, Limits limits);
  ItemIndex(const ItemIndex&) = delete;
  ItemIndex& operator=(const ItemIndex&) = delete;

  int32_t size() const { return items_.size(); }
  int32_t most_users() const { return users_.size(); }

  // From the weights as they now are.
  void refresh() { refresh(0, size()); }
  void refresh(int32_t first, int32_t count);
  void set_priors(std::span<const float> priors);  // one an item, or none

  // Users `first` and on become some of the encoder's rows; or the first ones some other vectors,
  // or some items. The lists are in the device's memory.
  void set_users(int32_t first, int32_t count, const Tensor& rows, const int32_t* predicting_rows) {
    users_.write(first, count, rows, predicting_rows);
  }
  void set_users(int32_t count, const ops::UnitVectors& vectors, const int32_t* sources) {
    users_.write(0, count, vectors, sources);
  }
  void set_users_like(int32_t count, const int32_t* items) {
    users_.write(0, count, items_, items);
  }

  // Unit vectors, [count, width] with no padding. They wait for the device.
  std::vector<float> item_vectors(int32_t first, int32_t count) const {
    return unpadded(items_.read(first, count));
  }
  std::vector<float> user_vector(int32_t user) const { return unpadded(users_.read(user, 1)); }

  ops::GraphSearch* graph() { return graph_ ? &*graph_ : nullptr; }
  ops::Search& search() { return graph_ ? *graph_ : *search_; }  // of the items, for those users
  // Makes search() the approximate one from now on. The priors must be set first.
  ops::GraphSearch& use_graph() { return graph_.emplace(items_, users_, *search_); }
  DeviceSets& sets() { return sets_; }

 private:
  void refresh_from_table(int32_t begin, int32_t end);
  std::vector<float> unpadded(const std::vector<float>& rows) const;

  const model::Model& model_;
  ops::UnitVectors items_, users_;
  std::unique_ptr<ops::Search> search_;
  std::optional<ops::GraphSearch> graph_;
  DeviceSets sets_;
  bool has_priors_ = false;

  std::optional<model::BatchTable> table_;  // these three for a dynamic table
  ops::BatchKeys batch_keys_;
  const int64_t* keys_ = nullptr;
};

}  // namespace hastu::infer
