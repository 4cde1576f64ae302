#include "model/retriever.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/error.h"
#include "ops/l2_norm.h"

namespace hastu::model {
namespace {

// A GPU wants large batches, to have few launches; the CPU small ones, that stay in its caches.
struct Budget {
  int sequences;
  int activations;  // in one [rows, width] matrix
  int64_t scores;
};
constexpr Budget kGpuBudget{.sequences = 2048, .activations = 1 << 22, .scores = 1 << 26};
constexpr Budget kCpuBudget{.sequences = 512, .activations = 1 << 18, .scores = 1 << 24};

const Budget& budget_of(const Model& model) {
  return model.device().is_cuda() ? kGpuBudget : kCpuBudget;
}

BatchShape limits_of(const Model& model) {
  const ModelConfig& config = model.config();
  const Budget& budget = budget_of(model);
  const int widest = std::max(padded(config.width), config.heads * padded(config.head_dim));
  const int64_t rows = std::min<int64_t>(budget.activations / widest,
                                         int64_t{budget.sequences} * config.max_history);
  return {budget.sequences, std::max(static_cast<int>(rows), config.max_history)};
}

// Calls `visit` with consecutive batches of `entries`, each as large as the limits allow.
template <class Entry, class Length, class Visitor>
void visit_batches(std::span<const Entry> entries, BatchShape limits, Length length_of,
                   Visitor visit) {
  while (!entries.empty()) {
    int64_t rows = length_of(entries.front());
    int count = 1;
    for (; count < limits.sequences && count < std::ssize(entries); ++count) {
      rows += length_of(entries[count]);
      if (rows > limits.rows) break;
    }
    visit(entries.first(count));
    entries = entries.subspan(count);
  }
}

int32_t inputs_of(const Query& query, const ModelConfig& config) {
  return static_cast<int32_t>(std::min<size_t>(query.items.size(), config.max_history));
}

// Queries laid out as a log, so that they can be read like any other windows.
struct QueryLog {
  std::vector<int32_t> items, excluded;
  std::vector<int64_t> times;
  std::vector<Window> windows;
  std::vector<ops::ItemRun> exclusions;

  void add(const Query& query, const ModelConfig& config) {
    const auto append = [](auto& to, auto from) { to.insert(to.end(), from.begin(), from.end()); };
    const int32_t length = inputs_of(query, config);
    windows.push_back({.first = std::ssize(items), .length = length});
    append(items, query.items.last(length));
    items.push_back(0);  // the target, of which only the time is read
    if (config.time_bias != TimeBias::kNone) {
      if (query.times.size() != query.items.size()) {
        throw InputError(fmt::format("the model has a time bias, but got {} times for {} items",
                                     query.times.size(), query.items.size()));
      }
      append(times, query.times.last(length));
      times.push_back(query.query_time);
    }
    exclusions.push_back({.first = std::ssize(excluded), .count = std::ssize(query.excluded)});
    append(excluded, query.excluded);
  }
};

Recommendation in_order(std::span<ops::ScoredItem> best) {
  std::ranges::sort(best, std::greater<>(), &ops::ScoredItem::order);
  Recommendation result;
  for (const ops::ScoredItem scored : best) {
    if (std::isnan(scored.score())) {
      throw Error("the model's scores are not numbers: its weights have diverged");
    }
    if (scored.score() == ops::kRemovedScore) break;
    result.items.push_back(scored.item());
    result.scores.push_back(scored.score());
  }
  return result;
}

}  // namespace

Retriever::Retriever(const Model& model)
    : model_(model),
      arena_(model.device()),
      encoder_(arena_, model, limits_of(model), Use::kInference) {
  const int64_t sequences = encoder_.limits().sequences;
  const DType type = model.device().activation_type();
  windows_ = allocate_structs<ops::PlacedWindow>(arena_, sequences);
  removed_ = allocate_structs<ops::ItemRun>(arena_, sequences);
  catalogue_ = arena_.zeros(type, model.item_table().master.shape());
  users_ = arena_.zeros(type, {sequences, catalogue_.size(1)});
  const int64_t chunk = budget_of(model).scores / catalogue_.size(0);
  scores_ =
      arena_.zeros(DType::kF32, {std::clamp<int64_t>(chunk, 1, sequences), catalogue_.size(0)});
  ranks_ = arena_.zeros(DType::kI32, {sequences});
}

std::vector<int32_t> Retriever::target_ranks(const Events& events, std::span<const Window> windows,
                                             Removed removed) {
  const Device& device = model_.device();
  ops::l2_normalize(device, model_.item_table().master, catalogue_);
  std::vector<int32_t> ranks;
  const auto rank_batch = [&](std::span<const Window> batch) {
    std::vector<ops::ItemRun> runs;
    for (const Window& window : batch) {
      runs.push_back({window.first, removed == Removed::kInputItems ? window.length : 0});
    }
    encode(events, batch, runs);
    for (int64_t first = 0; first < std::ssize(batch); first += scores_.size(0)) {
      ops::rank_targets(device, score(first, std::ssize(batch), events.items()),
                        encoder_.batch().last_targets + first, ranks_.data<int32_t>() + first);
    }
    const auto found = download<int32_t>(device, ranks_.rows(std::ssize(batch)));
    ranks.insert(ranks.end(), found.begin(), found.end());
  };
  visit_batches(windows, encoder_.limits(), std::mem_fn(&Window::length), rank_batch);
  return ranks;
}

std::vector<Recommendation> Retriever::recommend(std::span<const Query> queries, int count) {
  if (count < 1) throw InputError(fmt::format("cannot recommend {} items", count));
  const ModelConfig& config = model_.config();
  ops::l2_normalize(model_.device(), model_.item_table().master, catalogue_);
  std::vector<Recommendation> results;
  visit_batches(
      queries, encoder_.limits(), [&](const Query& query) { return inputs_of(query, config); },
      [&](std::span<const Query> batch) {
        recommend_batch(batch, std::min(count, config.items), results);
      });
  return results;
}

void Retriever::recommend_batch(std::span<const Query> queries, int count,
                                std::vector<Recommendation>& results) {
  const Device& device = model_.device();
  QueryLog log;
  for (const Query& query : queries) log.add(query, model_.config());
  const Events events(device, log.items, log.times);
  const Events excluded(device, log.excluded, {});
  excluded.check_catalogue(model_.config().items);
  Arena arena(device);
  const Tensor selected = allocate_structs<ops::ScoredItem>(
      arena, std::min(scores_.size(0), std::ssize(queries)) * count);

  encode(events, log.windows, log.exclusions);
  for (int64_t first = 0; first < std::ssize(queries); first += scores_.size(0)) {
    const Tensor scores = score(first, std::ssize(queries), excluded.items());
    ops::select_top(device, scores, count, selected.data<ops::ScoredItem>());
    auto best = download<ops::ScoredItem>(device, selected.rows(scores.size(0) * count));
    for (int64_t row = 0; row < scores.size(0); ++row) {
      results.push_back(in_order(std::span(best).subspan(row * count, count)));
    }
  }
}

void Retriever::encode(const Events& events, std::span<const Window> windows,
                       std::span<const ops::ItemRun> removed) {
  const Device& device = model_.device();
  std::vector<ops::PlacedWindow> placed;
  encoder_.place(events, windows, placed);
  const BatchShape shape{.sequences = static_cast<int>(placed.size()),
                         .rows = static_cast<int>(placed.back().first_row + placed.back().length)};
  upload(device, placed, windows_.rows(shape.sequences));
  upload_bytes(device, std::as_bytes(removed), removed_.rows(shape.sequences));
  encoder_.load(events, windows_.rows(shape.sequences), RandomKey(), shape);
  ops::l2_normalize(device, encoder_.forward(shape), users_.rows(shape.sequences),
                    encoder_.batch().offsets + 1);
}

Tensor Retriever::score(int64_t first, int64_t end, const Tensor& removable_items) const {
  const int64_t rows = std::min(scores_.size(0), end - first);
  model_.gemm()({.a = users_.slice(0, first, rows),
                 .b = catalogue_,
                 .transpose_b = true,
                 .out = scores_.rows(rows)});
  const Tensor scores = scores_.rows(rows).slice(1, 0, model_.config().items);
  ops::remove_items(model_.device(), scores, removable_items.data<int32_t>(),
                    removed_.data<ops::ItemRun>() + first);
  return scores;
}

}  // namespace hastu::model
