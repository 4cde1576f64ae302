#include "train/evaluation/backtest.h"

#include <algorithm>

#include "train/evaluation/candidate_lists.h"
#include "train/evaluation/timeline.h"
#include "train/stages.h"

namespace hastu::train {
namespace {

constexpr int64_t kMostReplayedEvents = 400'000;
constexpr int64_t kMostOfTraining = 16'000, kMostOfValidation = 4'000, kMostOfTest = 4'000;

// A fifth of the log; or half of a small one, which has few held-out events.
int64_t replayed_events(const data::Interactions& log) {
  const int64_t events = log.event_count();
  return std::clamp(events / 5, std::min<int64_t>(events / 2, 20'000), kMostReplayedEvents);
}

Parts before(int64_t time, const data::Interactions& log, Parts parts) {
  for (data::UserParts& own : parts.users) {
    while (own.train.size() > 0 && log.times[own.train.end - 1] >= time) --own.train.end;
  }
  return parts;
}

std::vector<Stamp> those_in(EventRange data::UserParts::*part, const Parts& parts,
                            std::span<const Stamp> events) {
  std::vector<Stamp> found;
  std::ranges::copy_if(events, std::back_inserter(found), [&](Stamp stamp) {
    const EventRange range = parts.users[stamp.user].*part;
    return stamp.event >= range.begin && stamp.event < range.end;
  });
  return found;
}

void append(const infer::Predictions& more, infer::Predictions& to) {
  for (infer::Prediction prediction : more.all) {
    prediction.first_target += std::ssize(to.targets);
    to.all.push_back(prediction);
  }
  to.targets.insert(to.targets.end(), more.targets.begin(), more.targets.end());
}

signals::Choice choice_among_trending(signals::Trending trending,
                                      std::span<const int32_t> targets) {
  signals::Choice choice{std::move(trending.blocks), static_cast<int32_t>(trending.items.size())};
  for (int32_t place = 0; place < choice.combined; ++place) {
    if (std::ranges::binary_search(targets, trending.items[place])) choice.targets.push_back(place);
  }
  return choice;
}

LiveFigures figures_on(std::span<const CandidateList> lists, const signals::Combiner& blend) {
  LiveFigures figures{.predictions = std::ssize(lists)};
  for (const CandidateList& candidates : lists) {
    figures.with_trends += ndcg_of(candidates, &blend) / static_cast<double>(lists.size());
    figures.without_trends += ndcg_of(candidates, nullptr) / static_cast<double>(lists.size());
  }
  return figures;
}

}  // namespace

Backtest run_backtest(infer::WindowScorer& scorer, const Config& config,
                      const data::Interactions& log, const Split& split,
                      const signals::Combiner& combiner) {
  const int64_t count = replayed_events(log);
  const std::vector<Stamp> timeline =
      timeline_of(log, parts_in(Stage::kFinal, log, config, {}), count + kEventsOfTrends);
  const int64_t start = timeline[timeline.size() - std::max<int64_t>(count, 1)].time;
  const std::span<const Stamp> stretch(std::ranges::lower_bound(timeline, start, {}, &Stamp::time),
                                       timeline.end());
  const auto predictions_in_part = [&](EventRange data::UserParts::*part, int64_t most) {
    return predictions_at(log, config, those_in(part, split.parts, stretch), most);
  };

  // One pass over the timeline serves the validation events, the test's, and then the others.
  infer::Predictions held_out =
      predictions_in_part(&data::UserParts::validation, kMostOfValidation);
  const size_t validated = held_out.all.size();
  append(predictions_in_part(&data::UserParts::test, kMostOfTest), held_out);
  infer::Predictions all = held_out;
  append(predictions_in_part(&data::UserParts::train, kMostOfTraining), all);
  std::vector<signals::Trending> trending =
      read_trends({span_of(log), timeline.front().time}, timeline, all);

  std::vector<signals::Choice> choices;
  for (size_t index = held_out.all.size(); index < all.all.size(); ++index)
    choices.push_back(
        choice_among_trending(std::move(trending[index]), all.targets_of(all.all[index])));
  const std::optional<signals::Combiner> of_trends = signals::fit_to_choices(choices);
  if (!of_trends) return {};
  choices = {};
  trending.resize(held_out.all.size());

  const signals::ItemSignals stale{
      signals::count_items(log, before(start, log, split.parts), config.model.baskets), combiner};
  const std::vector<CandidateList> lists = candidate_lists_of(
      scorer, config, held_out, std::move(trending), {stale.counts.events, &stale, &*of_trends});
  Backtest backtest;
  if (const auto blend = signals::fit_to_choices(choices_of(std::span(lists).first(validated)))) {
    backtest.tested = {*of_trends, *blend};
    if (lists.size() > validated)
      backtest.figures = figures_on(std::span(lists).subspan(validated), *blend);
  }
  if (!config.refit) return backtest;
  if (const auto blend = signals::fit_to_choices(choices_of(lists)))
    backtest.final = {*of_trends, *blend};
  return backtest;
}

}  // namespace hastu::train
