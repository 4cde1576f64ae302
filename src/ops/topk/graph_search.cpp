#include "ops/topk/graph_search.h"

#include <algorithm>
#include <cstring>
#include <exception>
#include <functional>

#include "core/error.h"
#include "ops/topk/tile_products.h"

#if __has_include(<hnswlib/hnswlib.h>)
#if defined(__SANITIZE_ADDRESS__)
#define NO_MANUAL_VECTORIZATION  // its prefetching reads one link past a list
#endif
#include <hnswlib/hnswlib.h>
#define HASTU_WITH_HNSWLIB 1
#else
#define HASTU_WITH_HNSWLIB 0
#endif

namespace hastu::ops {
namespace {

constexpr int64_t kItemsScannedInAStep = 500;  // in the time that a walk takes for an item it keeps
constexpr int64_t kLongestFreeWalk = 1024;     // which is tried whatever the catalogue's size

// A point is this, and then a row's coarse values. Items are linked by their cosines alone, and a
// user's walk adds their priors.
struct PointTerms {
  float scale, prior, weight_of_priors;
};

std::vector<int8_t> point_of(const UnitVectors::View& rows, int32_t row, float weight_of_priors) {
  const PointTerms terms{rows.terms[row].scale(), rows.terms[row].prior, weight_of_priors};
  std::vector<int8_t> point(sizeof(terms) + rows.width);
  std::memcpy(point.data(), &terms, sizeof(terms));
  for (int64_t column = 0; column < rows.width; column += UnitVectors::kQuad) {
    std::memcpy(&point[sizeof(terms) + column],
                rows.first_quad(row) + column * UnitVectors::kPanelRows, UnitVectors::kQuad);
  }
  return point;
}

}  // namespace

#if HASTU_WITH_HNSWLIB

class GraphSearch::Graph : hnswlib::SpaceInterface<float> {
 public:
  explicit Graph(const UnitVectors::View& items)
      : width_(items.width), index_(this, items.rows, kLinks, kBreadthOfLinking) {}

  void add(const std::vector<int8_t>& point, int32_t item) { index_.addPoint(point.data(), item); }

  // The best first.
  std::vector<int32_t> nearest(const std::vector<int8_t>& point, size_t count) const {
    auto found = index_.searchKnn(point.data(), count);
    std::vector<int32_t> items(found.size());
    for (; !found.empty(); found.pop())
      items[found.size() - 1] = static_cast<int32_t>(found.top().second);
    return items;
  }

 private:
  static constexpr int kLinks = 16;  // of an item, and twice as many in the lowest layer
  static constexpr int kBreadthOfLinking = 100;

  static float distance(const void* one, const void* other, const void* width) {
    PointTerms a, b;
    std::memcpy(&a, one, sizeof(a));
    std::memcpy(&b, other, sizeof(b));
    const int32_t product = coarse_product(static_cast<const int8_t*>(one) + sizeof(a),
                                           static_cast<const int8_t*>(other) + sizeof(b),
                                           *static_cast<const int*>(width));
    return -(static_cast<float>(product) * a.scale * b.scale + a.weight_of_priors * b.prior +
             b.weight_of_priors * a.prior);
  }

  size_t get_data_size() override { return sizeof(PointTerms) + width_; }
  hnswlib::DISTFUNC<float> get_dist_func() override { return distance; }
  void* get_dist_func_param() override { return &width_; }

  int width_;
  hnswlib::HierarchicalNSW<float> index_;
};

#else

class GraphSearch::Graph {
 public:
  explicit Graph(const UnitVectors::View& /*items*/) {
    throw InputError("{} needs a hastu that was built with hnswlib (Debian's libhnswlib-dev)",
                     option("index", "hnsw"));
  }
  void add(const std::vector<int8_t>& /*point*/, int32_t /*item*/) {}
  std::vector<int32_t> nearest(const std::vector<int8_t>& /*point*/, size_t /*count*/) const {
    return {};
  }
};

#endif

bool GraphSearch::is_available() {
  return HASTU_WITH_HNSWLIB != 0;
}

GraphSearch::GraphSearch(const UnitVectors& items, const UnitVectors& users, Search& exact)
    : items_(items.view()), users_(users.view()), exact_(exact) {
  if (items.device().is_cuda())
    throw InputError("{} needs {}", option("index", "hnsw"), option("device", "cpu"));
  graph_ = std::make_unique<Graph>(items_);
  link(0, items_.rows);
}

GraphSearch::~GraphSearch() = default;

// A row of zeros has no direction, and is left out.
void GraphSearch::link(int32_t first, int32_t count) {
  std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic, 64) if (count > 256)
  for (int32_t item = first; item < first + count; ++item) {
    try {
      const std::vector<int8_t> point = point_of(items_, item, 0);
      const auto values = std::span(point).subspan(sizeof(PointTerms));
      if (std::ranges::count(values, 0) < items_.width) graph_->add(point, item);
    } catch (...) {
#pragma omp critical(hastu_graph)
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

// A few more items than are wanted, since their order is that of coarse scores; or none, if a scan
// is the quicker way to enough.
std::vector<int32_t> GraphSearch::walk(int32_t user, const SearchQuery& query,
                                       bool with_priors) const {
  const std::vector<int8_t> point = point_of(users_, user, with_priors ? 1 : 0);
  std::vector<int32_t> excluded(query.excluded.begin(), query.excluded.end());
  std::ranges::sort(excluded);
  const int64_t longest = std::max(items_.rows / kItemsScannedInAStep, kLongestFreeWalk);
  for (int64_t kept = int64_t{query.top} + breadth_; kept <= longest; kept *= 2) {
    std::vector<int32_t> items = graph_->nearest(point, kept);
    std::erase_if(items, [&](int32_t item) {
      return !has_item(query.allowed, item) || std::ranges::binary_search(excluded, item);
    });
    if (std::ssize(items) < query.top + breadth_ / 2) continue;
    items.resize(std::min<size_t>(items.size(), query.top + query.top / 4 + 8));
    return items;
  }
  return {};
}

// What a walk has found follows the query's own candidates.
std::vector<Found> GraphSearch::find(std::span<const SearchQuery> queries, bool with_priors) {
  std::vector<SearchQuery> rest(queries.begin(), queries.end());
  std::vector<std::vector<int32_t>> listed(queries.size());
#pragma omp parallel for schedule(dynamic) if (queries.size() > 1)
  for (int32_t user = 0; user < std::ssize(queries); ++user) {
    if (queries[user].top > 0) listed[user] = walk(user, queries[user], with_priors);
    if (listed[user].empty()) continue;
    listed[user].insert(listed[user].begin(), queries[user].candidates.begin(),
                        queries[user].candidates.end());
    rest[user] = {.candidates = listed[user]};
  }
  std::vector<Found> all = exact_.find(rest, with_priors);
  for (size_t user = 0; user < queries.size(); ++user) {
    Found& found = all[user];
    const size_t own = queries[user].candidates.size();
    for (size_t place = own; place < listed[user].size(); ++place) {
      found.best.push_back(ScoredItem::of(found.scores[place], listed[user][place]));
    }
    found.scores.resize(own);
    std::ranges::sort(found.best, std::greater(), &ScoredItem::order);
    found.best.resize(std::min<size_t>(found.best.size(), queries[user].top));
  }
  return all;
}

}  // namespace hastu::ops
