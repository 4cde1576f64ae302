#include "train/evaluation/evaluation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "train/evaluation/ranking_metrics.h"
#include "train/evaluation/retrieval_metrics.h"

namespace hastu::train {
namespace {

constexpr size_t kProbedWindows = 64;

store::Measurement measure_split(const model::Model& model, const Config& config,
                                 const data::Interactions& log, const Split& split) {
  const model::Events events(model.device(), model.config(), log);
  return Evaluator(model, config, log, events).measure(split);
}

Evaluation evaluate_split(const model::Model& model, const Config& config,
                          const data::Interactions& log, const Split& split) {
  Evaluation evaluation = evaluate_baseline(log, split, config);
  evaluation.model = measure_split(model, config, log, split);
  return evaluation;
}

// An unknown item can be neither read nor retrieved. What it makes unreachable counts as missed.
Evaluation retrieve_known_items(const model::Model& model, const Config& config,
                                const model::Vocabulary& vocabulary, const data::Interactions& log,
                                const Split& whole) {
  UnknownItems unknown = count_unknown(vocabulary.items(), log);
  KnownPart known = restrict_to(vocabulary, log, whole.parts);
  Split split = split_of(known.log, config, std::move(known.parts));
  if (split.test.windows.empty()) {
    throw InputError(
        fmt::format("nothing to test: no user has a held-out event and an earlier one of items "
                    "that the model knows ({} of the log's {} items are unknown to it)",
                    unknown.items, log.item_count()));
  }
  unknown.users = whole.test.users - split.test.users;
  split.test.users = whole.test.users;
  split.test.events = whole.test.events;
  split.validation.events = whole.validation.events;
  split.dropped_users = whole.dropped_users;
  Evaluation evaluation = evaluate_split(model, config, known.log, split);
  evaluation.protocol.unknown = unknown;
  return evaluation;
}

}  // namespace

Evaluation evaluate_baseline(const data::Interactions& log, const Split& split,
                             const Config& config) {
  Protocol protocol{.split = config.split,
                    .users = split.test.users,
                    .events = split.test.events,
                    .validation_events = split.validation.events,
                    .cut_short = split.test.cut_short,
                    .dropped_users = split.dropped_users,
                    .items = log.item_count(),
                    .max_history = config.model.max_history};
  protocol.split.test_from = split.parts.test_from;
  protocol.split.validation_from = split.parts.validation_from;

  if (const std::optional<model::RankingHead>& head = config.model.ranking) {
    protocol.tasks = infer::task_names(*head, log.tasks);
    protocol.classes = head->multi_class() ? head->widths.back() : 0;
    protocol.max_candidates = head->max_candidates;
    protocol.shuffled_labels = config.dataset.shuffle_labels;
    return {protocol, mean_baseline(*head, log, split)};
  }
  protocol.removed = config.removed;
  protocol.reads_target_time = config.model.time_bias == model::TimeBias::kNextEvent;
  std::vector<int32_t> ranks = most_popular_ranks(log, split, model::Removed::kInputItems);
  protocol.repeated_targets = std::ranges::count(ranks, ops::kMissed);
  if (config.removed != model::Removed::kInputItems) {
    ranks = most_popular_ranks(log, split, config.removed);
  }
  return {protocol, metrics_of(ranks, protocol.events, cutoffs_of(config))};
}

Evaluator::Evaluator(const model::Model& model, const Config& config, const data::Interactions& log,
                     const model::Events& events)
    : config_(config), log_(log), events_(events), scorer_(model, log.item_ids) {}

store::Measurement Evaluator::measure(const Split& split) {
  store::Measurement measurement{.test = measure(split.test)};
  if (!split.validation.windows.empty()) measurement.validation = measure(split.validation);
  return measurement;
}

store::Metrics Evaluator::measure(const HeldOut& held_out) {
  if (config_.model.ranking) {
    return metrics_of(*config_.model.ranking, scorer_.logits(events_, held_out.windows),
                      labels_of(log_, held_out.windows));
  }
  return metrics_of(scorer_.target_ranks(events_, held_out.windows, config_.removed),
                    held_out.events, cutoffs_of(config_));
}

bool Evaluator::gives_numbers(std::span<const model::Window> windows) {
  windows = windows.first(std::min(kProbedWindows, windows.size()));
  if (config_.model.ranking) {
    return std::ranges::all_of(scorer_.logits(events_, windows),
                               [](float logit) { return std::isfinite(logit); });
  }
  // With nothing removed, only a score that is not a number gives a miss.
  return std::ranges::count(scorer_.target_ranks(events_, windows, model::Removed::kNothing),
                            ops::kMissed) == 0;
}

Evaluation evaluate(const model::Model& model, const Config& config,
                    const data::Interactions& log) {
  return evaluate_split(model, config, log, split_of(log, config));
}

Evaluation evaluate_on_other_log(const model::Model& model, Config config,
                                 const model::Vocabulary& own, const data::Interactions& other) {
  check_columns(config.model, own, other);
  config.max_eval_batches.reset();
  config.dataset.shuffle_labels = false;
  const Split split = split_of(other, config);
  if (split.test.windows.empty()) {
    throw InputError(fmt::format(
        "nothing to test: the run's split holds out no event of this log's {} users, of whom {} "
        "are too short (a user needs {} events)",
        other.user_count(), split.dropped_users, split_rule(config).fewest_events()));
  }
  if (!config.model.ranking) return retrieve_known_items(model, config, own, other, split);
  Evaluation evaluation = evaluate_baseline(other, split, config);
  evaluation.protocol.unknown = count_unknown(own.items(), other);
  data::Interactions indexed = other;
  model::reindex(own, model::NewIds::kUnknown, indexed);
  evaluation.model = measure_split(model, config, indexed, split);
  return evaluation;
}

}  // namespace hastu::train
