// From a pass's queries to one vector for each of its rows: the embeddings, and the layers over the
// cache. It is model::Encoder for histories that are partly computed already.
#pragma once

#include <functional>
#include <map>

#include "infer/cache/page_memory.h"
#include "infer/pass/pass_lists.h"
#include "model/vocabulary.h"

namespace hastu::infer {

class CachedEncoder {
 public:
  // The arguments must outlive it.
  CachedEncoder(Arena& arena, const model::Model& model, const model::Vocabulary& vocabulary,
                const Buckets& buckets, const Pages& pages);
  CachedEncoder(const CachedEncoder&) = delete;
  CachedEncoder& operator=(const CachedEncoder&) = delete;

  // Makes each small bucket one CUDA graph from now on, and runs none. It pays over many passes.
  void capture_graphs();

  // Queues the upload of the lists of `pass`. The device must be done with the last ones.
  PassLists stage(Bucket bucket, std::span<const Admitted> pass);

  // Queues the work. The result is [rows, padded(width)], and good in the predicting rows.
  Tensor forward(Bucket bucket, const PassLists& lists, ops::Totals totals);

 private:
  struct Graph {
    std::function<void()> launch;
    Tensor output;
  };

  PassLists lists_for(Bucket bucket);
  model::StackCache cache_for(Bucket bucket, const PassLists& lists) const;
  void plan_attention(Arena& arena);
  // With no `queries` the last layer computes every row.
  Tensor encode(Bucket bucket, const PassLists& lists, int late_rows, int queries);

  const model::Model& model_;
  const Buckets& buckets_;
  const Pages& pages_;
  FeatureKeys keys_;
  model::Embedder embedder_;
  Staging staging_;
  model::LayerLimits limits_;
  model::LayerStack layers_;
  Tensor input_, schedule_, scratch_;
  std::map<Bucket, Graph> graphs_;
};

}  // namespace hastu::infer
