#include "train/evaluation/evaluation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "data/baskets.h"
#include "train/evaluation/baselines.h"
#include "train/evaluation/combining.h"
#include "train/evaluation/ranking_metrics.h"
#include "train/stages.h"

namespace hastu::train {
namespace {

constexpr size_t kProbedWindows = 64;
constexpr size_t kExamples = 5;
constexpr size_t kItemsOfAnExample = 8;  // of its history, and of those wanted

infer::Predictions predictions_in(const HeldOut& held_out, const data::Interactions& log,
                                  const Config& config) {
  infer::Predictions predictions =
      infer::predictions_of(log, held_out.windows, config.model.baskets, config.model.event_types);
  for (infer::Prediction& prediction : predictions.all) {
    const auto unknown = held_out.unknown_targets.find(prediction.end);
    if (unknown != held_out.unknown_targets.end()) prediction.wanted += unknown->second;
  }
  return predictions;
}

Protocol protocol_of(const data::Interactions& log, const Split& split, const Config& config) {
  Protocol protocol{.split = config.split,
                    .users = split.test.users,
                    .events = split.test.events,
                    .validation_events = split.validation.events,
                    .cut_short = split.test.cut_short,
                    .dropped_users = split.dropped_users,
                    .items = log.item_count(),
                    .max_history = config.model.max_history,
                    .baskets = config.model.baskets,
                    .spares_short_users = split_rule(config).spares_short_users,
                    .target_actions = config.model.event_types.targets,
                    .learnt_events = split.parts.learnt_events};
  protocol.split.test_from = split.parts.test_from;
  protocol.split.validation_from = split.parts.validation_from;
  if (const std::optional<model::RankingHead>& head = config.model.ranking) {
    protocol.tasks = infer::task_names(*head, log.tasks);
    protocol.classes = head->multi_class() ? head->widths.back() : 0;
    protocol.max_candidates = head->max_candidates;
    protocol.shuffled_labels = config.dataset.shuffle_labels;
  } else {
    protocol.removed = config.removed;
    protocol.reads_target_time = config.model.time_bias == model::TimeBias::kNextEvent;
  }
  return protocol;
}

// The targets that are removed as seen; or if nothing is removed, those among the input items.
int64_t count_repeated_targets(const infer::Predictions& predictions, model::Removed removed) {
  if (removed == model::Removed::kNothing) removed = model::Removed::kInputItems;
  int64_t count = 0;
#pragma omp parallel for reduction(+ : count)
  for (const infer::Prediction& prediction : predictions.all) {
    const ops::ItemRun run = predictions.removed_by(prediction, removed);
    const auto items = std::span(predictions.log->items).subspan(run.first, run.count);
    for (const int32_t target : predictions.targets_of(prediction))
      count += std::ranges::count(items, target) > 0 ? 1 : 0;
  }
  return count;
}

// Evenly spread, so that they are not chosen by how well they went.
std::vector<Example> examples_of(const infer::Predictions& predictions, const infer::Ranks& ranks) {
  const auto spelt = [&](std::span<const int32_t> items, size_t most) {
    std::vector<std::string> ids;
    for (const int32_t item : items.last(std::min(items.size(), most))) {
      if (item != ops::kNoItem) ids.emplace_back(predictions.log->item_ids[item]);
    }
    return ids;
  };
  std::vector<Example> examples;
  const size_t count = std::min(kExamples, predictions.all.size());
  while (examples.size() < count) {
    const size_t index = examples.size() * predictions.all.size() / count;
    const infer::Prediction& prediction = predictions.all[index];
    examples.push_back(
        {spelt(predictions.past_of(prediction).items, kItemsOfAnExample),
         spelt(predictions.targets_of(prediction), kItemsOfAnExample),
         spelt(std::span(ranks.best).subspan(index * kListLength, kListLength), kListLength)});
  }
  return examples;
}

Evaluation evaluate_split(const model::Model& model, const signals::Signals& signals,
                          const Config& config, const data::Interactions& log, const Split& split,
                          std::optional<int32_t> first_new_item = {}) {
  const model::Events events(model.device(), config.model, log);
  Evaluator evaluator(model, config, log, events);
  evaluator.first_new_item = first_new_item;
  return evaluator.evaluate(split, signals);
}

// An unknown item can be neither read nor retrieved. What it makes unreachable counts as missed.
Evaluation retrieve_known_items(const model::Model& model, const signals::Signals& signals,
                                const Config& config, const model::Vocabulary& vocabulary,
                                const data::Interactions& log, const Split& whole) {
  UnknownItems unknown = count_unknown(vocabulary.items(), log);
  KnownPart known = restrict_to(vocabulary, log, whole.parts);
  if (config.model.baskets) data::order_baskets(known.log);
  Split split = split_of(known.log, config, std::move(known.parts));
  if (split.test.windows.empty()) {
    throw InputError(
        fmt::format("nothing to test: no user has a held-out event and an earlier one of items "
                    "that the model knows ({} of the log's {} items are unknown to it)",
                    unknown.items, log.item_count()));
  }
  unknown.users = whole.test.users - split.test.users;
  for (const auto& [part, of_whole] :
       {std::pair(&split.test, &whole.test), {&split.validation, &whole.validation}}) {
    part->users = of_whole->users;
    part->events = of_whole->events;
    part->predictions = of_whole->predictions;
    if (config.model.baskets) part->unknown_targets = known.unknown_of_baskets;
  }
  split.dropped_users = whole.dropped_users;
  Evaluation evaluation = evaluate_split(model, signals, config, known.log, split,
                                         config.model.schema.item().trained_values());
  evaluation.protocol.unknown = unknown;
  return evaluation;
}

}  // namespace

Evaluation evaluate_baseline(const data::Interactions& log, const Split& split,
                             const Config& config) {
  Evaluation evaluation{protocol_of(log, split, config)};
  if (split.test.windows.empty()) return evaluation;
  if (config.model.ranking) {
    evaluation.baselines = {
        {"user_and_item_means", mean_baseline(*config.model.ranking, log, split)}};
    return evaluation;
  }
  const infer::Predictions predictions = predictions_in(split.test, log, config);
  const signals::ItemCounts counts{.events = signals::count_events(log, split.parts)};
  evaluation.protocol.repeated_targets = count_repeated_targets(predictions, config.removed);
  const infer::Ranks ranks = baseline_ranks(predictions, config.removed, counts)[0];
  evaluation.baselines = {
      {kBaselineNames[0],
       metrics_of(predictions, ranks.of_targets, split.test.predictions, cutoffs_of(config))}};
  return evaluation;
}

Evaluator::Evaluator(const model::Model& model, const Config& config, const data::Interactions& log,
                     const model::Events& events)
    : config_(config),
      log_(log),
      events_(events),
      scorer_(model, log.item_ids, *cutoffs_of(config).rbegin()) {}

store::Metrics Evaluator::measure(const HeldOut& held_out) {
  if (held_out.windows.empty()) return {};
  if (config_.model.ranking) {
    return metrics_of(*config_.model.ranking, scorer_.logits(events_, held_out.windows),
                      labels_of(log_, held_out.windows));
  }
  const infer::Predictions predictions = predictions_in(held_out, log_, config_);
  const infer::Ranks ranks = scorer_.rank(events_, predictions, config_.removed);
  return metrics_of(predictions, ranks.of_targets, held_out.predictions, cutoffs_of(config_));
}

store::Metrics Evaluator::measure_and_keep(const HeldOut& test) {
  if (config_.model.ranking || test.windows.empty()) return measure(test);
  const infer::Predictions predictions = predictions_in(test, log_, config_);
  kept_ranks_ = scorer_.rank(events_, predictions, config_.removed, nullptr, kListLength);
  return metrics_of(predictions, kept_ranks_->of_targets, test.predictions, cutoffs_of(config_));
}

Evaluation Evaluator::evaluate(const Split& split, const signals::Signals& signals,
                               const signals::ItemCounts* counts) {
  if (config_.model.ranking) {
    Evaluation evaluation = evaluate_baseline(log_, split, config_);
    measure_ranking(split, signals, evaluation);
    return evaluation;
  }
  Evaluation evaluation{protocol_of(log_, split, config_)};
  evaluation.model = {.validation = validate(split)};
  if (split.test.windows.empty()) return evaluation;
  if (counts != nullptr) {
    compare_retrieval(split.test, signals, *counts, evaluation);
  } else {
    compare_retrieval(split.test, signals,
                      signals::count_items(log_, split.parts, config_.model.baskets), evaluation);
  }
  return evaluation;
}

std::optional<store::Metrics> Evaluator::validate(const Split& split) {
  return split.validation.windows.empty() ? std::nullopt : std::optional(measure(split.validation));
}

void Evaluator::measure_ranking(const Split& split, const signals::Signals& signals,
                                Evaluation& evaluation) {
  evaluation.model = {.validation = validate(split)};
  const std::span<const model::Window> windows = split.test.windows;
  if (windows.empty()) return;
  const std::vector<int32_t> labels = labels_of(log_, windows);
  std::vector<float> logits = scorer_.logits(events_, windows);
  if (signals.of_labels) {
    evaluation.hstu_alone = {"hstu_alone", metrics_of(*config_.model.ranking, logits, labels)};
    add_signals(*signals.of_labels, config_, log_, windows, logits);
  }
  evaluation.model->test = metrics_of(*config_.model.ranking, logits, labels);
}

void Evaluator::compare_retrieval(const HeldOut& test, const signals::Signals& signals,
                                  const signals::ItemCounts& counts, Evaluation& evaluation) {
  const infer::Predictions predictions = predictions_in(test, log_, config_);
  const auto contender = [&](const char* name, const infer::Ranks& ranks) {
    return Contender{
        name, metrics_of(predictions, ranks.of_targets, test.predictions, cutoffs_of(config_)),
        details_of(predictions, ranks, counts.events)};
  };
  evaluation.protocol.repeated_targets = count_repeated_targets(predictions, config_.removed);
  for (const infer::Ranks& ranks : baseline_ranks(predictions, config_.removed, counts)) {
    evaluation.baselines.push_back(contender(kBaselineNames[evaluation.baselines.size()], ranks));
  }

  if (!kept_ranks_) measure_and_keep(test);
  infer::Ranks ranks = *std::exchange(kept_ranks_, {});
  if (signals.of_items) {
    evaluation.hstu_alone = contender("hstu_alone", ranks);
    ranks = scorer_.rank(events_, predictions, config_.removed, &*signals.of_items, kListLength);
  }
  Contender own = contender("", ranks);
  evaluation.model->test = std::move(own.metrics);
  evaluation.details = std::move(own.details);
  evaluation.examples = examples_of(predictions, ranks);
  if (!config_.model.schema.item().attributes) return;

  infer::ItemSet new_items(log_.item_count());
  for (int32_t item = 0; item < log_.item_count(); ++item) {
    if (first_new_item ? item >= *first_new_item : counts.events[item] == 0) new_items.insert(item);
  }
  evaluation.new_items =
      measure_new_items(scorer_, events_, predictions, config_.removed,
                        signals.of_items ? &*signals.of_items : nullptr, std::move(new_items));
}

bool Evaluator::gives_numbers(std::span<const model::Window> windows) {
  windows = windows.first(std::min(kProbedWindows, windows.size()));
  if (config_.model.ranking) {
    return std::ranges::all_of(scorer_.logits(events_, windows),
                               [](float logit) { return std::isfinite(logit); });
  }
  std::vector<model::Window> last_events(windows.begin(), windows.end());
  for (model::Window& window : last_events) window.unscored = window.length - 1;
  // With nothing removed, only a score that is not a number gives a miss.
  const infer::Ranks ranks = scorer_.rank(events_, infer::predictions_of(log_, last_events, false),
                                          model::Removed::kNothing);
  return std::ranges::count(ranks.of_targets, ops::kMissed) == 0;
}

Evaluation evaluate(const store::StoredModel& stored, const Device& device) {
  const data::Interactions log = stored.read_log();
  const Split split =
      split_of(log, stored.config,
               parts_in(stored.state.stage, log, stored.config, stored.learnt_events(log)));
  if (split.test.windows.empty()) {
    throw InputError(
        "nothing to test: the model has learnt from all of the run's events; give newer ones with "
        "{}",
        option("data"));
  }
  return evaluate_split(*stored.load(device), stored.signals(), stored.config, log, split);
}

std::optional<Evaluation> evaluate_on_other_log(const model::Model& model,
                                                const signals::Signals& signals, Config config,
                                                const model::Vocabulary& own,
                                                const data::Interactions& other,
                                                std::span<const int64_t> learnt_events) {
  check_columns(config.model, own, other);
  config.max_eval_batches.reset();
  config.dataset.shuffle_labels = false;
  const Split split = split_of(other, config, parts_in(Stage::kOnly, other, config, learnt_events));
  if (split.test.windows.empty()) {
    if (split.parts.learnt_events > 0) return std::nullopt;
    throw InputError(fmt::format(
        "nothing to test: the run's split holds out no event of this log's {} users, of whom {} "
        "are too short (a user needs {} events)",
        other.user_count(), split.dropped_users, split_rule(config).fewest_events()));
  }
  if (!config.model.ranking) return retrieve_known_items(model, signals, config, own, other, split);
  data::Interactions indexed = other;
  model::reindex(own, model::NewIds::kUnknown, indexed);
  if (config.model.baskets) data::order_baskets(indexed);
  const model::Events events(model.device(), config.model, indexed);
  Evaluator evaluator(model, config, indexed, events);
  // The baseline reads `other`, in which the unknown items are still distinct.
  Evaluation evaluation = evaluate_baseline(other, split, config);
  evaluator.measure_ranking(split, signals, evaluation);
  evaluation.protocol.unknown = count_unknown(own.items(), other);
  return evaluation;
}

}  // namespace hastu::train
