// An approximate search on the CPU, for catalogues that a scan is too slow for. It walks a graph of
// the items (HNSW, by hnswlib), and scores finely the best of those that it comes by. So scores are
// exact, and restrictions hold, but a good item may be missed.
#pragma once

#include "ops/topk/search.h"

namespace hastu::ops {

// It links the items as they and their priors now are, on all threads. The graph depends on the
// threads' timing. Throws InputError on a GPU, and in a build without hnswlib.
class GraphSearch : public Search {
 public:
  static constexpr int kExhaustive = 1 << 30;  // a breadth that leaves every query to the scan

  static bool is_available();

  // The arguments must outlive it. `exact` is a search of the same vectors. It does the counting,
  // and takes the queries whose restrictions would make a walk longer than a scan.
  GraphSearch(const UnitVectors& items, const UnitVectors& users, Search& exact);
  ~GraphSearch() override;

  void link(int32_t first, int32_t count);  // items whose vectors have changed

  // How many items a walk keeps beyond those that are wanted. More find more, and take longer.
  int breadth() const { return breadth_; }
  void set_breadth(int breadth) { breadth_ = breadth; }

  std::vector<Found> find(std::span<const SearchQuery> queries, bool with_priors) override;
  std::vector<int32_t> count_reaching(std::span<const SearchQuery> queries,
                                      std::span<const Threshold> thresholds, int depth) override {
    exact_.find(queries);
    return exact_.count_reaching(queries, thresholds, depth);
  }

 private:
  class Graph;

  std::vector<int32_t> walk(int32_t user, const SearchQuery& query, bool with_priors) const;

  UnitVectors::View items_, users_;
  Search& exact_;
  std::unique_ptr<Graph> graph_;
  int breadth_ = 64;
};

}  // namespace hastu::ops
