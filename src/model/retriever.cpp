#include "model/retriever.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "core/error.h"
#include "core/structs.h"
#include "model/divergence.h"
#include "model/shares.h"
#include "ops/norm/l2_norm.h"

namespace hastu::model {
namespace {

constexpr int64_t kGpuScores = 1 << 26;  // in a chunk
constexpr int64_t kCpuScores = 1 << 24;
constexpr int64_t kMostChunkRows = 1 << 14;

}  // namespace

Recommendation in_order(std::span<ops::ScoredItem> best) {
  std::ranges::sort(best, std::greater<>(), &ops::ScoredItem::order);
  Recommendation result;
  for (const ops::ScoredItem scored : best) {
    if (scored.order == 0 || scored.score() == ops::kRemovedScore) break;
    result.items.push_back(scored.item());
    result.scores.push_back(scored.score());
  }
  return result;
}

Retriever::Retriever(const Model& model) : Retriever(model, nullptr) {}

Retriever::Retriever(const Model& model, const data::Interactions& log) : Retriever(model, &log) {}

Retriever::Retriever(const Model& model, const data::Interactions* log)
    : model_(model),
      log_(log),
      arena_(model.device()),
      catalogue_(arena_, model, log != nullptr ? &log->item_ids : nullptr),
      reader_(arena_, model) {
  const Tensor& vectors = catalogue_.vectors();
  const int64_t fitting = (model.device().is_cuda() ? kGpuScores : kCpuScores) / vectors.size(0);
  const int64_t rows = std::clamp<int64_t>(fitting, 1, kMostChunkRows);
  users_ = arena_.zeros(vectors.dtype(), {rows, vectors.size(1)});
  removed_ = allocate_structs<ops::ItemRun>(arena_, rows);
  scores_ = arena_.zeros(DType::kF32, {rows, vectors.size(0)});
  ranks_ = arena_.zeros(DType::kI32, {rows});
}

std::vector<int32_t> Retriever::target_ranks(const Events& events, std::span<const Window> windows,
                                             Removed removed) {
  const Device& device = model_.device();
  events.check_catalogue(catalogue_.size());
  catalogue_.refresh();
  windows = own_run(model_, windows);
  std::vector<ops::ItemRun> runs;
  for (const Window& window : windows) {
    for (int32_t read = std::max(window.unscored, 0); read < window.length; ++read) {
      runs.push_back({window.first, removed == Removed::kInputItems ? read + 1 : 0});
    }
  }
  std::vector<int32_t> ranks;
  score(events, windows, events.items(), runs, [&](const Tensor& scores, const int32_t* targets) {
    ops::rank_targets(device, scores, targets, ranks_.data<int32_t>());
    const auto found = download<int32_t>(device, ranks_.rows(scores.size(0)));
    ranks.insert(ranks.end(), found.begin(), found.end());
  });
  return joined_runs(model_, std::move(ranks));
}

std::vector<Recommendation> Retriever::recommend(std::span<const Query> queries, int count) {
  if (count < 1) throw InputError(fmt::format("cannot recommend {} items", count));
  catalogue_.refresh();
  std::vector<Recommendation> results;
  while (!queries.empty()) {
    const size_t batch = std::min<size_t>(reader_.limits().sequences, queries.size());
    recommend_batch(queries.first(batch), std::min(count, catalogue_.size()), results);
    queries = queries.subspan(batch);
  }
  return results;
}

void Retriever::recommend_batch(std::span<const Query> queries, int count,
                                std::vector<Recommendation>& results) {
  const Device& device = model_.device();
  QueryLog log(model_.config(), log_);
  std::vector<int32_t> excluded_items;
  std::vector<ops::ItemRun> exclusions;
  exclusions.reserve(queries.size());
  for (const Query& query : queries) {
    log.add(query);
    exclusions.push_back({std::ssize(excluded_items), std::ssize(query.excluded)});
    excluded_items.insert(excluded_items.end(), query.excluded.begin(), query.excluded.end());
  }
  const Events excluded(device, excluded_items, {});
  excluded.check_catalogue(catalogue_.size());
  Arena arena(device);
  const Tensor selected = allocate_structs<ops::ScoredItem>(
      arena, std::min(scores_.size(0), std::ssize(queries)) * count);

  score(log.events(device), log.windows(), excluded.items(), exclusions,
        [&](const Tensor& scores, const int32_t*) {
          ops::select_top_k(device, scores, count, selected.data<ops::ScoredItem>());
          auto best = download<ops::ScoredItem>(device, selected.rows(scores.size(0) * count));
          for (int64_t row = 0; row < scores.size(0); ++row) {
            results.push_back(in_order(std::span(best).subspan(row * count, count)));
            check_scores(results.back().scores);
          }
        });
}

void Retriever::score(const Events& events, std::span<const Window> windows,
                      const Tensor& removable, std::span<const ops::ItemRun> removed,
                      const ScoreVisitor& visit) {
  const Device& device = model_.device();
  reader_.read(events, windows, [&](const WindowReader::Encoded& encoded) {
    for (int64_t first = 0; first < encoded.predictions; first += scores_.size(0)) {
      const int64_t rows = std::min(scores_.size(0), encoded.predictions - first);
      ops::l2_normalize(device, encoded.outputs, users_.rows(rows),
                        encoded.batch.predicting_rows + first);
      model_.gemm()({.a = users_.rows(rows),
                     .b = catalogue_.vectors(),
                     .transpose_b = true,
                     .out = scores_.rows(rows)});
      const Tensor scores = scores_.rows(rows).slice(1, 0, catalogue_.size());
      device.copy(removed_.data(), removed.data(), rows * sizeof(ops::ItemRun));
      removed = removed.subspan(rows);
      ops::remove_items(device, scores, removable.data<int32_t>(), removed_.data<ops::ItemRun>());
      visit(scores, encoded.batch.targets + first);
    }
  });
}

}  // namespace hastu::model
