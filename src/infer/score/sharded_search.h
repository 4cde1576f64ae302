// The search of a catalogue of which each replica holds one shard. All have the same users and make
// the same calls. Each searches its own items, and all get the merged results.
#pragma once

#include <memory>
#include <vector>

#include "ops/loss/softmax_loss.h"
#include "ops/topk/search.h"
#include "parallel/host_communicator.h"

namespace hastu::infer {

class ShardedSearch final : public ops::Search {
 public:
  // `own` searches this replica's shard of `items`. The queries of a call all allow the same items.
  ShardedSearch(Arena& arena, std::unique_ptr<ops::Search> own,
                parallel::HostCommunicator& replicas, int32_t items);

  std::vector<ops::Found> find(std::span<const ops::SearchQuery> queries,
                               bool with_priors) override;
  std::vector<int32_t> count_reaching(std::span<const ops::SearchQuery> queries,
                                      std::span<const ops::Threshold> thresholds,
                                      int depth) override;

 private:
  // In the shard's own numbers, in which another's candidate is unknown. They last until the next.
  std::vector<ops::SearchQuery> own_queries(std::span<const ops::SearchQuery> queries);
  const uint32_t* own_bitmap(const uint32_t* whole);
  bool holds(int32_t item) const { return item >= first_ && item - first_ < count_; }

  Device device_;
  std::unique_ptr<ops::Search> own_;
  parallel::HostCommunicator& replicas_;
  int32_t first_, count_;
  std::vector<std::vector<int32_t>> excluded_, candidates_;
  Tensor bitmap_;
};

}  // namespace hastu::infer
