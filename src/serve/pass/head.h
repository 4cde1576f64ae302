// What turns the encoder's rows into scores. It runs behind the graph and not in it, so that its
// shapes can follow the queries; its launches hide under the graph's running time.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "data/log/interactions.h"
#include "serve/pass/buckets.h"
#include "serve/pass/pass_lists.h"

namespace hastu::serve {

class Head {
 public:
  virtual ~Head() = default;

  virtual size_t staging_bytes() const = 0;
  // How many of the first queries one pass has room for; at least one.
  virtual size_t fitting(std::span<const Query> queries) const { return queries.size(); }

  virtual void stage(Staging& staging, std::span<const Admitted> pass) = 0;
  // Waits for the device, and appends a result for each of the staged queries.
  virtual void score(const Tensor& rows, std::span<const Admitted> pass,
                     std::vector<Scores>& results) = 0;
};

// The arguments must outlive them.
std::unique_ptr<Head> ranking_head(Arena& arena, const model::Model& model, const Buckets& buckets);
std::unique_ptr<Head> retrieval_head(Arena& arena, const model::Model& model,
                                     const Buckets& buckets, const data::IdMap& item_ids);

}  // namespace hastu::serve
