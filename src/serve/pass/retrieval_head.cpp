// On a GPU the usual search is fused (search.cu). The CPU, and a GPU that is asked for more items
// than that holds, write out all the scores and select from them.
#include <algorithm>
#include <numeric>

#include "core/build_switches.h"
#include "core/structs.h"
#include "model/catalogue.h"
#include "model/retriever.h"
#include "ops/norm/l2_norm.h"
#include "serve/pass/head.h"
#include "serve/pass/search.h"
#include "serve/request.h"

namespace hastu::serve {
namespace {

// What a pass has room for, beyond the least that any one query needs.
constexpr int64_t kPassExclusions = 1 << 18;
constexpr int64_t kPassPairs = 1 << 15;
constexpr int64_t kScoresAtOnce = 1 << 18;
static_assert(kPassPairs >= kMaxCandidates);

Scores scores_of(std::span<ops::ScoredItem> best) {
  model::Recommendation sorted = model::in_order(best);
  return {std::move(sorted.items), std::move(sorted.scores)};
}

class RetrievalHead : public Head {
 public:
  RetrievalHead(Arena& arena, const model::Model& model, int most_users,
                const data::IdMap& item_ids)
      : model_(model),
        device_(arena.device()),
        catalogue_(arena, model, &item_ids),
        users_(arena.zeros(vectors().dtype(), {most_users, vectors().size(1)})),
        scores_(arena.zeros(DType::kF32,
                            {std::clamp<int64_t>(kScoresAtOnce / vectors().size(0), 1, most_users),
                             vectors().size(0)})),
        selected_(allocate_structs<ops::ScoredItem>(
            arena, scores_.size(0) * std::min(catalogue_.size(), kMaxTop))),
        pair_scores_(allocate_host(device_, kPassPairs * sizeof(float))) {
    catalogue_.refresh();
    if constexpr (kWithCuda) {
      if (!device_.is_cuda()) return;
      partial_ =
          allocate_structs<ops::ScoredItem>(arena, gpu::partial_entries(device_, most_users));
      best_ = allocate_host(device_, sizeof(ops::ScoredItem) * most_users * gpu::kMostFusedTop);
    }
  }

  size_t staging_bytes() const override {
    return users_.size(0) * (2 * sizeof(int32_t) + sizeof(ops::ItemRun)) +
           most_exclusions() * sizeof(int32_t) + kPassPairs * sizeof(Pair) +
           5 * Staging::kAlignment;
  }

  size_t fitting(std::span<const Query> queries) const override {
    int64_t exclusions = 0;
    int64_t pairs = 0;
    for (size_t count = 0; count < queries.size(); ++count) {
      exclusions += std::ssize(queries[count].excluded);
      pairs += std::ssize(queries[count].candidates);
      if (exclusions > most_exclusions() || pairs > kPassPairs) return count;
    }
    return queries.size();
  }

  void stage(Staging& staging, std::span<const Admitted> pass) override {
    sources_ = staging.take<int32_t>(pass.size());
    fused_tops_ = staging.take<int32_t>(pass.size());
    exclusions_ = staging.take<ops::ItemRun>(pass.size());
    int end_row = 0;
    int64_t excluded = 0;
    size_t pairs = 0;
    for (size_t user = 0; user < pass.size(); ++user) {
      const Query& query = *pass[user].query;
      end_row += pass[user].rows();
      sources_.host[user] = end_row - model_.config().tokens_per_event();  // the last item's
      fused_tops_.host[user] = is_fused(query) ? query.top : 0;
      exclusions_.host[user] = {excluded, std::ssize(query.excluded)};
      excluded += std::ssize(query.excluded);
      pairs += query.candidates.size();
    }
    excluded_ = staging.take<int32_t>(excluded);
    pairs_ = staging.take<Pair>(pairs);
    auto next_pair = pairs_.host.begin();
    for (int32_t user = 0; user < std::ssize(pass); ++user) {
      const Query& query = *pass[user].query;
      std::ranges::copy(query.excluded, excluded_.host.begin() + exclusions_.host[user].first);
      for (const int64_t item : query.candidates) *next_pair++ = {user, static_cast<int32_t>(item)};
    }
  }

  void score(const Tensor& rows, std::span<const Admitted> pass,
             std::vector<Scores>& results) override {
    const Tensor users = users_.rows(std::ssize(pass));
    ops::l2_normalize(device_, rows, users, sources_.device);
    search_fused(users);
    score_pairs(users);
    device_.synchronize();

    const auto* pair_score = static_cast<const float*>(pair_scores_.get());
    for (size_t user = 0; user < pass.size();) {
      const Query& query = *pass[user].query;
      if (query.top == 0) {
        results.push_back({.values = {pair_score, pair_score + query.candidates.size()}});
        pair_score += query.candidates.size();
        ++user;
      } else if (is_fused(query)) {
        auto* best = static_cast<ops::ScoredItem*>(best_.get()) + user++ * gpu::kMostFusedTop;
        results.push_back(scores_of({best, best + query.top}));
      } else {
        user += search_by_selection(pass, user, results);
      }
    }
  }

 private:
  const Tensor& vectors() const { return catalogue_.vectors(); }
  int64_t most_exclusions() const { return catalogue_.size() + kPassExclusions; }
  bool is_fused(const Query& query) const {
    return device_.is_cuda() && query.top <= gpu::kMostFusedTop;
  }

  // These two write to pinned memory, which saves a download.
  void search_fused([[maybe_unused]] const Tensor& users) const {
    if constexpr (kWithCuda) {
      if (std::ranges::max(fused_tops_.host) == 0) return;
      gpu::search(device_, {.users = users,
                            .catalogue = vectors(),
                            .items = catalogue_.size(),
                            .tops = fused_tops_.device,
                            .exclusions = exclusions_.device,
                            .excluded = excluded_.device,
                            .partial = partial_.data<ops::ScoredItem>(),
                            .best = static_cast<ops::ScoredItem*>(best_.get())});
    }
  }

  void score_pairs(const Tensor& users) const {
    auto* scores = static_cast<float*>(pair_scores_.get());
    if constexpr (kWithCuda) {
      if (device_.is_cuda()) {
        return gpu::score_pairs(device_, users, vectors(), pairs_.device, std::ssize(pairs_.host),
                                scores);
      }
    }
    const int64_t width = users.size(1);
    for (const auto [user, item] : pairs_.host) {
      const float* own = users.data<float>() + user * width;
      *scores++ = item < 0 ? 0
                           : std::transform_reduce(own, own + width,
                                                   vectors().data<float>() + item * width, 0.0F);
    }
  }

  // Takes the queries from `first` on that want as many items as it does, and returns their count.
  size_t search_by_selection(std::span<const Admitted> pass, size_t first,
                             std::vector<Scores>& results) const {
    const int top = pass[first].query->top;
    int64_t count = 1;
    while (count < scores_.size(0) && first + count < pass.size() &&
           pass[first + count].query->top == top) {
      ++count;
    }
    model_.gemm()({.a = users_.slice(0, static_cast<int64_t>(first), count),
                   .b = vectors(),
                   .transpose_b = true,
                   .out = scores_.rows(count)});
    const Tensor scores = scores_.rows(count).slice(1, 0, catalogue_.size());
    ops::remove_items(device_, scores, excluded_.device, exclusions_.device + first);
    ops::select_top_k(device_, scores, top, selected_.data<ops::ScoredItem>());
    auto best = download<ops::ScoredItem>(device_, selected_.rows(count * top));
    for (auto row = best.begin(); row != best.end(); row += top) {
      results.push_back(scores_of({row, row + top}));
    }
    return count;
  }

  const model::Model& model_;
  Device device_;
  model::Catalogue catalogue_;
  Tensor users_, scores_, selected_, partial_;
  std::shared_ptr<void> pair_scores_, best_;

  Staged<int32_t> sources_, fused_tops_, excluded_;
  Staged<ops::ItemRun> exclusions_;
  Staged<Pair> pairs_;
};

}  // namespace

std::unique_ptr<Head> retrieval_head(Arena& arena, const model::Model& model,
                                     const Buckets& buckets, const data::IdMap& item_ids) {
  return std::make_unique<RetrievalHead>(arena, model, buckets.largest().sequences, item_ids);
}

}  // namespace hastu::serve
