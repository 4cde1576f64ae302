#include "train/evaluation/combining.h"

#include <algorithm>

#include "train/evaluation/backtest.h"
#include "train/evaluation/ranking_metrics.h"
#include "train/evaluation/timeline.h"

namespace hastu::train {
namespace {

using Combiners = std::vector<signals::Combiner>;

// Limits on what is gathered from each held-out part. An entry takes about 100 bytes.
constexpr int64_t kMostCandidates = 5'000'000;
constexpr int64_t kMostRankingExamples = 100'000;
constexpr size_t kWindowsAtOnce = 4096;

bool counts_signals(const Config& config) {
  return config.counted_signals &&
         (!config.model.ranking || config.model.ranking->widths.back() <= signals::kMostOutputs);
}

// Appends the combiners' inputs for a window's predictions, whose logits begin `logits`. A history
// event's label is predicted from the events before it, and a candidate's from the history.
void add_window_inputs(const signals::LabelCounts& counts, const Config& config,
                       const data::Interactions& log, const model::Window& window,
                       std::span<const float> logits, std::vector<signals::Inputs>& inputs) {
  const int64_t begin = log.offsets[window.sample];
  const int64_t history_end = window.first + window.length;
  const EventRange scored = ranked_by(window);
  const bool reads_actions = config.model.schema.has(model::Scope::kEvent);
  signals::UserRates user;
  for (int64_t event = scored.begin; event < scored.end; ++event) {
    if (event <= history_end) {
      user = signals::rates_of(counts, log.items_of(window.sample).first(event - begin),
                               reads_actions
                                   ? std::span(log.actions->values).subspan(begin, event - begin)
                                   : std::span<const int32_t>());
    }
    signals::add_inputs(*config.model.ranking, counts, user, log.items[event],
                        logits.subspan((event - scored.begin) * counts.outputs, counts.outputs),
                        inputs);
  }
}

// Gathers examples from held-out events, and fits combiners to all that it has so far.
class Fitter {
 public:
  Fitter(infer::WindowScorer& scorer, const Config& config, const data::Interactions& log,
         const model::Events& events)
      : scorer_(scorer), config_(config), log_(log), events_(events) {}

  Combiners fit_with(const HeldOut& held_out, const signals::ItemCounts& counts) {
    const int64_t own_items =
        config_.model.offers_seen
            ? std::min(log_.event_count() / log_.user_count(), signals::kOwnEvents)
            : 0;
    const int64_t of_an_example =
        own_items + signals::kMostLinkedItems + infer::WindowScorer::kMostTop;
    const HeldOut sample = sample_of(held_out, kMostCandidates / of_an_example, log_, config_);
    for (size_t first = 0; first < sample.windows.size(); first += kWindowsAtOnce) {
      const size_t count = std::min(kWindowsAtOnce, sample.windows.size() - first);
      add_choices(infer::predictions_of(log_, std::span(sample.windows).subspan(first, count),
                                        config_.model.baskets, config_.model.event_types),
                  counts);
    }
    const std::optional<signals::Combiner> combiner = signals::fit_to_choices(choices_);
    return combiner ? Combiners{*combiner} : Combiners();
  }

  Combiners fit_with(const HeldOut& held_out, const signals::LabelCounts& counts) {
    const HeldOut sample = sample_of(held_out, kMostRankingExamples, log_, config_);
    const std::vector<float> logits = scorer_.logits(events_, sample.windows);
    const size_t earlier = inputs_.size();
    for (const model::Window& window : sample.windows) {
      add_window_inputs(counts, config_, log_, window,
                        std::span(logits).subspan(inputs_.size() - earlier), inputs_);
    }
    std::ranges::copy(labels_of(log_, sample.windows), std::back_inserter(labels_));
    return signals::fit_to_labels(*config_.model.ranking, counts, inputs_, labels_);
  }

 private:
  // Adds an example for each prediction: a choice among its related items and HSTU's best others.
  void add_choices(const infer::Predictions& predictions, const signals::ItemCounts& counts) {
    const size_t count = predictions.all.size();
    std::vector<signals::Relations> relations(count);
    std::vector<std::vector<int32_t>> lists(count);
#pragma omp parallel
    {
      signals::Relater relater;
#pragma omp for schedule(dynamic, 16)
      for (size_t index = 0; index < count; ++index) {
        relations[index] = relater(counts, predictions.past_of(predictions.all[index]));
        lists[index] = relations[index].items;
      }
    }
    const auto scores = scorer_.score_lists(events_, predictions, config_.removed, {}, lists);
    const size_t earlier = choices_.size();
    choices_.resize(earlier + count);
#pragma omp parallel for schedule(dynamic, 16)
    for (size_t index = 0; index < count; ++index) {
      const infer::Scores& others = scores[index].others;
      choices_[earlier + index] = signals::choice_among(
          counts, relations[index], scores[index].listed, {others.items, others.values},
          predictions.targets_of(predictions.all[index]));
    }
  }

  infer::WindowScorer& scorer_;
  const Config& config_;
  const data::Interactions& log_;
  const model::Events& events_;
  std::vector<signals::Choice> choices_;
  std::vector<signals::Inputs> inputs_;
  std::vector<int32_t> labels_;
};

signals::ItemSignals item_signals_of(signals::ItemCounts counts, const data::Interactions& log,
                                     const Parts& parts, const Combiners& combiners) {
  signals::ItemSignals signals{std::move(counts), combiners[0]};
  if (combiners.size() > 1 && log.has_times())
    signals.of_trends = {count_trends(log, parts, span_of(log)), combiners[1], combiners[2]};
  return signals;
}

// Puts `fitted` after the related items' combiner. If none were fitted, inherited ones stay.
void set_trend_combiners(const Combiners& fitted, Combiners& all) {
  if (fitted.empty() || all.empty()) return;
  all.resize(1);
  all.insert(all.end(), fitted.begin(), fitted.end());
}

}  // namespace

TestOutcome test_with_signals(Evaluator& evaluator, const Config& config,
                              const data::Interactions& log, const model::Events& events,
                              const Split& split, const Combiners& inherited) {
  if (!counts_signals(config)) return {.evaluation = evaluator.evaluate(split)};
  TestOutcome outcome;
  const auto fit_both = [&](const auto& counts) {
    Fitter fitter(evaluator.scorer(), config, log, events);
    Combiners for_test = fitter.fit_with(split.validation, counts);
    if (config.refit) outcome.combiners = fitter.fit_with(split.test, counts);
    if (outcome.combiners.empty()) outcome.combiners = inherited;
    return for_test.empty() ? inherited : for_test;
  };
  if (config.model.ranking) {
    signals::LabelCounts counts = signals::count_labels(config.model, log, split.parts);
    const Combiners combiners = fit_both(counts);
    if (!combiners.empty()) outcome.signals.of_labels = {std::move(counts), combiners};
    outcome.evaluation = evaluator.evaluate(split, outcome.signals);
  } else {
    signals::ItemCounts counts = signals::count_items(log, split.parts, config.model.baskets);
    Combiners combiners = fit_both(counts);
    Backtest backtest;
    if (!combiners.empty() && log.has_times())
      backtest = run_backtest(evaluator.scorer(), config, log, split, combiners.front());
    set_trend_combiners(backtest.tested, combiners);
    set_trend_combiners(backtest.final, outcome.combiners);
    if (!combiners.empty())
      outcome.signals.of_items = item_signals_of(std::move(counts), log, split.parts, combiners);
    outcome.evaluation =
        evaluator.evaluate(split, outcome.signals,
                           outcome.signals.of_items ? &outcome.signals.of_items->counts : nullptr);
    outcome.evaluation.live = backtest.figures;
  }
  return outcome;
}

signals::Signals count_signals(const Config& config, const data::Interactions& log,
                               const Parts& parts, const Combiners& combiners) {
  if (combiners.empty() || !counts_signals(config)) return {};
  if (config.model.ranking)
    return {.of_labels = {{signals::count_labels(config.model, log, parts), combiners}}};
  return {.of_items = item_signals_of(signals::count_items(log, parts, config.model.baskets), log,
                                      parts, combiners)};
}

void add_signals(const signals::LabelSignals& signals, const Config& config,
                 const data::Interactions& log, std::span<const model::Window> windows,
                 std::vector<float>& logits) {
  std::span<float> left(logits);
  std::vector<signals::Inputs> inputs;
  for (const model::Window& window : windows) {
    inputs.clear();
    add_window_inputs(signals.counts, config, log, window, left, inputs);
    std::ranges::copy(signals.logits(*config.model.ranking, inputs), left.begin());
    left = left.subspan(inputs.size());
  }
}

}  // namespace hastu::train
