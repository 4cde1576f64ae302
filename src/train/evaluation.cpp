#include "train/evaluation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"

namespace hastu::train {
namespace {

std::span<const int32_t> inputs_of(const model::Window& window, const data::Interactions& log) {
  return std::span(log.items).subspan(window.first, window.length);
}

int32_t target_of(const model::Window& window, const data::Interactions& log) {
  return log.items[window.first + window.length];
}

bool repeats_an_input(const model::Window& window, const data::Interactions& log) {
  return std::ranges::count(inputs_of(window, log), target_of(window, log)) > 0;
}

// Each item's place from the most popular, counted from 1.
std::vector<int32_t> popularity_places(const data::Interactions& log,
                                       std::span<const model::Window> windows) {
  std::vector<int64_t> counts(log.item_count());
  for (const int32_t item : log.items) ++counts[item];
  for (const model::Window& window : windows) --counts[target_of(window, log)];

  std::vector<int32_t> order(counts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int32_t item) { return counts[item]; });
  std::vector<int32_t> places(order.size());
  for (int32_t place = 0; place < std::ssize(order); ++place) places[order[place]] = place + 1;
  return places;
}

Evaluation with_model(Evaluation evaluation, const model::Model& model,
                      const data::Interactions& log, const Split& split) {
  const model::Events events(model.device(), log.items, log.times);
  model::Retriever retriever(model);
  evaluation.model =
      metrics_of(retriever.target_ranks(events, split.test, evaluation.protocol.removed),
                 evaluation.protocol.users);
  return evaluation;
}

}  // namespace

Metrics metrics_of(std::span<const int32_t> ranks, int64_t users) {
  Metrics sums;
  for (const int32_t rank : ranks) {
    if (rank == model::kMissed) continue;
    sums.mrr += 1.0 / rank;
    if (rank > kCutoffs.back()) continue;
    const double gain = 1 / std::log2(rank + 1.0);
    for (size_t cutoff = 0; cutoff < kCutoffs.size(); ++cutoff) {
      if (rank > kCutoffs[cutoff]) continue;
      sums.hit_rate[cutoff] += 1;
      sums.ndcg[cutoff] += gain;
    }
  }
  const auto count = static_cast<double>(users);
  for (double& sum : sums.hit_rate) sum /= count;
  for (double& sum : sums.ndcg) sum /= count;
  sums.mrr /= count;
  return sums;
}

std::vector<int32_t> most_popular_ranks(const data::Interactions& log,
                                        std::span<const model::Window> windows,
                                        model::Removed removed) {
  const std::vector<int32_t> places = popularity_places(log, windows);
  std::vector<const model::Window*> last_removed_from(places.size());  // counts a repeat once
  std::vector<int32_t> ranks;
  for (const model::Window& window : windows) {
    const int32_t place = places[target_of(window, log)];
    int32_t rank = place;
    if (removed == model::Removed::kInputItems) {
      for (const int32_t item : inputs_of(window, log)) {
        if (places[item] < place && last_removed_from[item] != &window) --rank;
        last_removed_from[item] = &window;
      }
      if (repeats_an_input(window, log)) rank = model::kMissed;
    }
    ranks.push_back(rank);
  }
  return ranks;
}

Evaluation evaluate_baseline(const data::Interactions& log, const Split& split,
                             const Config& config, std::optional<UnknownItems> unknown) {
  const Protocol protocol{
      .users = std::ssize(split.test) + (unknown ? unknown->users : 0),
      .dropped_users = split.dropped_users,
      .items = log.item_count(),
      .max_history = config.model.max_history,
      .removed = config.removed,
      .repeated_targets = std::ranges::count_if(
          split.test, [&](const model::Window& window) { return repeats_an_input(window, log); }),
      .reads_target_time = config.model.time_bias == model::TimeBias::kNextEvent,
      .unknown = unknown};
  return {protocol,
          metrics_of(most_popular_ranks(log, split.test, config.removed), protocol.users)};
}

Evaluation evaluate(const model::Model& model, const Config& config,
                    const data::Interactions& log) {
  const Split split = leave_last_out(log, config.model.max_history);
  return with_model(evaluate_baseline(log, split, config), model, log, split);
}

Evaluation evaluate_on_other_log(const model::Model& model, const Config& config,
                                 const data::IdMap& catalogue, const data::Interactions& log) {
  if (config.model.time_bias != model::TimeBias::kNone && !log.has_times()) {
    throw InputError(
        "the model was trained with a time bias, and this log has no times; name their column "
        "with --columns time=NAME");
  }
  const KnownPart known = restrict_to(catalogue, log);
  Split split = leave_last_out(known.log, config.model.max_history);
  if (split.test.empty()) {
    throw InputError(
        fmt::format("nothing to test: no user's last event and an earlier one are both of items "
                    "that the model knows ({} of the log's {} items are unknown to it)",
                    known.unknown.items, log.item_count()));
  }
  split.dropped_users = log.user_count() - std::ssize(split.test) - known.unknown.users;
  return with_model(evaluate_baseline(known.log, split, config, known.unknown), model, known.log,
                    split);
}

}  // namespace hastu::train
