// Ranks the whole catalogue for many users, in bounded memory. A score is the cosine between the
// user's vector and the item's. Beyond rounding, it does not depend on who else is being ranked.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/catalogue.h"
#include "model/query_log.h"
#include "model/window_reader.h"
#include "ops/topk/topk.h"

namespace hastu::model {

// Which items do not compete with a window's target.
enum class Removed { kInputItems, kNothing };

// The rank of a target that was removed, or whose score is not a number.
using ops::kMissed;

// Best first, and the lower index first among equal scores.
struct Recommendation {
  std::vector<int32_t> items;
  std::vector<float> scores;
};

// Sorts `best`, and leaves out removed items and unused entries, whose order is 0.
Recommendation in_order(std::span<ops::ScoredItem> best);

class Retriever {
 public:
  // `model` must outlive it. Each call uses the weights as they then are, and waits for the device.
  // A model with features needs `log`, whose items are the catalogue and whose IDs queries index.
  explicit Retriever(const Model& model);
  Retriever(const Model& model, const data::Interactions& log);

  // Window by window, the rank of what each event from `unscored` on predicts, from 1. An item
  // that ties with the target ranks above it. Removed::kInputItems removes the window's items up
  // to that event.
  std::vector<int32_t> target_ranks(const Events& events, std::span<const Window> windows,
                                    Removed removed);

  // The best `count` items for each query, or all that are not excluded if those are fewer.
  std::vector<Recommendation> recommend(std::span<const Query> queries, int count);

 private:
  using ScoreVisitor = std::function<void(const Tensor& scores, const int32_t* targets)>;

  Retriever(const Model& model, const data::Interactions* log);
  // Visits the scores of all predictions, a chunk at a time. `removed` has a run of `removable` for
  // each prediction.
  void score(const Events& events, std::span<const Window> windows, const Tensor& removable,
             std::span<const ops::ItemRun> removed, const ScoreVisitor& visit);
  void recommend_batch(std::span<const Query> queries, int count,
                       std::vector<Recommendation>& results);

  const Model& model_;
  const data::Interactions* log_;
  Arena arena_;
  Catalogue catalogue_;
  WindowReader reader_;
  Tensor users_, removed_, scores_, ranks_;  // of a chunk
};

}  // namespace hastu::model
