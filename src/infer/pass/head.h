// What a predictor does with the encoder's rows: it puts each query to the model's scoring
// function. A round of queries is
//
//   begin() -> take(), after each pass through the encoder -> finish()
//
// The head runs behind the graph and not in it, so that its shapes can follow the queries; its
// launches and its work on the host hide under the graph's running time.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "infer/pass/pass_lists.h"
#include "infer/score/item_index.h"

namespace hastu::infer {

class RecentUsers;

class Head {
 public:
  virtual ~Head() = default;

  // How many of the first queries one round has room for; at least one.
  virtual size_t fitting(std::span<const Query> queries) const { return queries.size(); }

  // Returns the queries that need the encoder. All must last until finish().
  virtual std::vector<const Query*> begin(std::span<const Query> queries) = 0;
  // With the next ones of those.
  virtual void take(const Tensor& rows, const int32_t* predicting_rows,
                    std::span<const Admitted> pass) = 0;
  virtual std::vector<Scores> finish() = 0;  // it waits for the device

  // Both are null for a ranking model.
  virtual ItemIndex* index() { return nullptr; }
  virtual RecentUsers* recent_users() { return nullptr; }
};

// `model`, `signals` and `buckets` must outlive the head.
std::unique_ptr<Head> make_ranking_head(Arena& arena, const model::Model& model,
                                        const signals::Signals& signals, const Buckets& buckets);
std::unique_ptr<Head> make_retrieval_head(Arena& arena, const model::Model& model,
                                          const signals::Signals& signals, const data::IdMap& items,
                                          Limits limits);

}  // namespace hastu::infer
