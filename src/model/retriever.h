// Ranks the whole catalogue for many users, in bounded memory. A score is the cosine between the
// user's vector and the item's. Beyond rounding, it does not depend on who else is being ranked.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/encoder.h"
#include "model/events.h"
#include "model/model.h"
#include "ops/ranking.h"

namespace hastu::model {

// Which items do not compete with a window's target.
enum class Removed { kInputItems, kNothing };

// The rank of a target that was removed, or whose score is not a number.
using ops::kMissed;

struct Query {
  std::span<const int32_t> items;     // oldest first, at least one; the latest max_history are read
  std::span<const int64_t> times;     // like `items`; may be empty under TimeBias::kNone
  int64_t query_time = 0;             // read only under TimeBias::kNextEvent
  std::span<const int32_t> excluded;  // never recommended; any order, repeats allowed
  std::span<const int32_t> actions;   // like `items`, for a model that reads them
  std::span<const int32_t> contexts;  // a value a context; -1, here or above, for an unknown one
};

// Best first, and the lower index first among equal scores.
struct Recommendation {
  std::vector<int32_t> items;
  std::vector<float> scores;
};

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
  // Encodes one batch of windows into users_, and queues the runs of items to remove for them.
  void encode(const Events& events, std::span<const Window> windows,
              std::span<const ops::ItemRun> removed);
  // The scores of a chunk of those users, from `first` on and before `end`, less their removed
  // runs.
  Tensor score(int64_t first, int64_t end, const Tensor& removable_items) const;
  void recommend_batch(std::span<const Query> queries, int count,
                       std::vector<Recommendation>& results);

  const Model& model_;
  Arena arena_;
  Encoder encoder_;
  Tensor windows_, removed_;  // of the batch
  Tensor users_, catalogue_;  // unit vectors
  Tensor scores_, ranks_;
};

}  // namespace hastu::model
