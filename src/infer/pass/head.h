// What a pass does with the encoder's rows: it puts each query to the model's scoring function. It
// runs behind the graph and not in it, so that its shapes can follow the queries; its launches hide
// under the graph's running time.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "infer/pass/pass_lists.h"
#include "infer/score/item_index.h"

namespace hastu::infer {

class Head {
 public:
  virtual ~Head() = default;

  // For lists of its own, if it has any.
  virtual size_t staging_bytes() const { return 0; }
  virtual void stage(Staging& /*staging*/, std::span<const Admitted> /*pass*/) {}

  // How many of the first queries one pass has room for; at least one.
  virtual size_t fitting(std::span<const Query> queries) const { return queries.size(); }

  virtual ItemIndex* index() { return nullptr; }

  // Waits for the device, and appends a result for each of the staged queries. A pass whose queries
  // are `similar_to` items has no rows.
  virtual void score(const Tensor& rows, const int32_t* predicting_rows,
                     std::span<const Admitted> pass, std::vector<Scores>& results) = 0;
};

// For the model's kind. `model`, `signals` and `buckets` must outlive it.
std::unique_ptr<Head> make_head(Arena& arena, const model::Model& model,
                                const signals::Signals& signals, const data::IdMap& items,
                                const Buckets& buckets, Limits limits);

}  // namespace hastu::infer
