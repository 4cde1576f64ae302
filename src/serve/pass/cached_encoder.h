// From a pass's lists to one vector for each of its rows: the embeddings, and the layers over the
// cache. It is model::Encoder for histories that are partly computed already.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "model/batch_table.h"
#include "serve/pass/pass_lists.h"

namespace hastu::serve {

class CachedEncoder {
 public:
  // Captures every bucket's graph, and runs none. `actions` is how many distinct ones there can be.
  // `spare_bytes` of the staging are left for other lists. The arguments must outlive it.
  CachedEncoder(Arena& arena, const model::Model& model, const Buckets& buckets, const Pages& pages,
                int actions, size_t spare_bytes);
  CachedEncoder(const CachedEncoder&) = delete;
  CachedEncoder& operator=(const CachedEncoder&) = delete;

  // Restarts the staging with the lists of `pass`. The caller may add its own, and then uploads.
  Staging& stage(Bucket bucket, std::span<const Admitted> pass);
  // Queues the work. The result is [rows, padded(width)].
  Tensor forward(Bucket bucket) const;

 private:
  PassLists lists_for(Bucket bucket);
  model::BatchShape table_shape(Bucket bucket) const;
  std::optional<model::BatchTable> make_table(Arena& arena) const;
  layer::Call call_for(int layer, Bucket bucket, const PassLists& lists) const;
  layer::Cache cache_for(int layer, Bucket bucket, const PassLists& lists) const;
  void plan_attention(Arena& arena);
  void encode(Bucket bucket, const PassLists& lists);

  const model::Model& model_;
  const Buckets& buckets_;
  const Pages& pages_;
  int actions_;
  std::optional<model::BatchTable> table_;
  Staging staging_;
  model::LayerStack layers_;
  Tensor rows_, gathered_, schedule_, scratch_;
  std::map<Bucket, std::function<void()>> graphs_;
};

}  // namespace hastu::serve
