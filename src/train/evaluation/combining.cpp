#include "train/evaluation/combining.h"

#include <algorithm>

#include "train/evaluation/ranking_metrics.h"

namespace hastu::train {
namespace {

using Combiners = std::vector<signals::Combiner>;

// Of each held-out part. They bound the memory, at about 100 bytes each.
constexpr int64_t kMostCandidates = 5'000'000;
constexpr int64_t kMostRankingExamples = 100'000;

bool counts_signals(const Config& config) {
  return config.counted_signals &&
         (!config.model.ranking || config.model.ranking->widths.back() <= signals::kMostOutputs);
}

// Appends those of a window's predictions, from the first of `logits` on. A history event's label
// is predicted from the events before it, and a candidate's from the history.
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
    const int32_t earlier = candidates_.empty() ? 0 : candidates_.back().example + 1;
    std::vector<signals::Candidate> more =
        scorer_.candidates(events_,
                           infer::predictions_of(log_, sample.windows, config_.model.baskets,
                                                 config_.model.event_types),
                           config_.removed, counts);
    for (signals::Candidate& candidate : more) candidate.example += earlier;
    more.insert(more.begin(), candidates_.begin(), candidates_.end());
    candidates_ = std::move(more);
    const std::optional<signals::Combiner> combiner = signals::fit_to_candidates(candidates_);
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
  infer::WindowScorer& scorer_;
  const Config& config_;
  const data::Interactions& log_;
  const model::Events& events_;
  std::vector<signals::Candidate> candidates_;
  std::vector<signals::Inputs> inputs_;
  std::vector<int32_t> labels_;
};

}  // namespace

Verdict test_with_signals(Evaluator& evaluator, const Config& config, const data::Interactions& log,
                          const model::Events& events, const Split& split,
                          const Combiners& inherited) {
  if (!counts_signals(config)) return {.evaluation = evaluator.evaluate(split)};
  Verdict verdict;
  const auto fit_both = [&](const auto& counts) {
    Fitter fitter(evaluator.scorer(), config, log, events);
    Combiners for_test = fitter.fit_with(split.validation, counts);
    if (config.refit) verdict.combiners = fitter.fit_with(split.test, counts);
    if (verdict.combiners.empty()) verdict.combiners = inherited;
    return for_test.empty() ? inherited : for_test;
  };
  if (config.model.ranking) {
    signals::LabelCounts counts = signals::count_labels(config.model, log, split.parts);
    const Combiners combiners = fit_both(counts);
    if (!combiners.empty()) verdict.signals.of_labels = {std::move(counts), combiners};
    verdict.evaluation = evaluator.evaluate(split, verdict.signals);
  } else {
    const signals::ItemCounts counts = signals::count_items(log, split.parts, config.model.baskets);
    const Combiners combiners = fit_both(counts);
    if (!combiners.empty()) verdict.signals.of_items = {counts, combiners.front()};
    verdict.evaluation = evaluator.evaluate(split, verdict.signals, &counts);
  }
  return verdict;
}

signals::Signals count_signals(const Config& config, const data::Interactions& log,
                               const Parts& parts, const Combiners& combiners) {
  if (combiners.empty() || !counts_signals(config)) return {};
  if (config.model.ranking)
    return {.of_labels = {{signals::count_labels(config.model, log, parts), combiners}}};
  return {
      .of_items = {{signals::count_items(log, parts, config.model.baskets), combiners.front()}}};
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
