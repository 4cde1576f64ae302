#include "train/evaluation/candidate_lists.h"

#include <algorithm>
#include <string>
#include <utility>

#include "model/vocabulary.h"
#include "train/evaluation/retrieval_metrics.h"
#include "train/other_log.h"

namespace hastu::train {
namespace {

constexpr size_t kListsAtOnce = 4096;  // which bounds the memory of their relations
constexpr float kSunkenPrior = -100;   // keeps a new item out of a search's results

// A log with a user for each prediction: the latest events that the model can read, and a target.
class KnownHistories {
 public:
  KnownHistories(const data::Interactions& from, const model::ModelConfig& config,
                 std::span<const float> events)
      : from_(from), config_(config), events_(events), log_(empty_like(from)) {
    predictions_.log = &log_;
  }

  void add(const infer::Prediction& prediction) {
    std::vector<int64_t> read;
    for (int64_t event = prediction.end - 1;
         event >= from_.offsets[prediction.user] && std::ssize(read) < config_.max_history;
         --event) {
      if (events_[from_.items[event]] > 0) read.push_back(event);
    }
    const int64_t first = log_.event_count();
    std::ranges::reverse(read);
    for (const int64_t event : read) copy_event(from_, event, log_);
    if (read.empty()) {
      copy_event(from_, prediction.end - 1, log_);
      log_.items.back() = model::kUnknown;
    }
    const auto length = static_cast<int32_t>(std::ssize(log_.items) - first);
    copy_event(from_, prediction.end, log_);
    const int32_t user = log_.user_count();
    end_user(from_, prediction.user, std::to_string(user), log_);
    predictions_.windows.push_back({first, length, user, length - 1});
    predictions_.all.push_back({.window = user, .user = user, .end = first + length});
  }

  const infer::Predictions& predictions() const { return predictions_; }

 private:
  const data::Interactions& from_;
  const model::ModelConfig& config_;
  std::span<const float> events_;
  data::Interactions log_;
  infer::Predictions predictions_;
};

// A model with features offers items that have no event, so the trending ones have to beat those
// too. They are only negatives, and never targets, since HSTU may have learnt from their later
// events.
bool has_new_negatives(const Config& config) {
  return config.model.schema.item().attributes != nullptr;
}

std::vector<float> priors_of(const Knowledge& knowledge, const Config& config) {
  std::vector<float> priors = knowledge.signals != nullptr
                                  ? knowledge.signals->priors()
                                  : std::vector<float>(knowledge.events.size());
  if (has_new_negatives(config)) return priors;
  for (size_t item = 0; item < priors.size(); ++item) {
    if (knowledge.events[item] == 0) priors[item] = kSunkenPrior;
  }
  return priors;
}

std::vector<int32_t> sorted_items(std::span<const int32_t> items) {
  std::vector<int32_t> sorted(items.begin(), items.end());
  std::ranges::sort(sorted);
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
  return sorted;
}

// What is scored one by one for a prediction.
struct Shortlist {
  signals::Relations relations;
  std::vector<int32_t> removed;
};

// Sets the candidates' items and scores. `scored.listed` has the scores of the items in `listed`.
void fill_in(const Knowledge& knowledge, const Config& config, const Shortlist& shortlist,
             std::span<const int32_t> listed, infer::ListedScores scored,
             CandidateList& candidates) {
  for (size_t place = 0; place < listed.size(); ++place) {
    if (knowledge.events[listed[place]] == 0) scored.listed[place] = 0;
    if (std::ranges::binary_search(shortlist.removed, listed[place]))
      scored.listed[place] = ops::kRemovedScore;
  }
  if (knowledge.signals != nullptr)
    knowledge.signals->add_terms(shortlist.relations, listed, scored.listed);

  candidates.items = candidates.trending.items;
  for (size_t place = 0; place < listed.size(); ++place) {
    if (std::ranges::binary_search(candidates.trending.items, listed[place]))
      candidates.scores.push_back(std::exchange(scored.listed[place], ops::kRemovedScore));
  }
  std::vector<ops::ScoredItem> rest;
  for (size_t place = 0; place < scored.others.items.size(); ++place) {
    if (has_new_negatives(config) || knowledge.events[scored.others.items[place]] > 0)
      rest.push_back(ops::ScoredItem::of(scored.others.values[place], scored.others.items[place]));
  }
  infer::merge_candidates(listed, scored.listed, infer::WindowScorer::kMostTop, rest);
  const infer::Scores best = infer::scores_of(rest);
  candidates.items.insert(candidates.items.end(), best.items.begin(), best.items.end());
  candidates.scores.insert(candidates.scores.end(), best.values.begin(), best.values.end());
}

void score_candidates(infer::WindowScorer& scorer, const Config& config,
                      const infer::Predictions& predictions,
                      std::span<const infer::Prediction> some, const Knowledge& knowledge,
                      std::span<CandidateList> lists) {
  std::vector<Shortlist> shortlists(some.size());
  std::vector<std::vector<int32_t>> listed_items(some.size());
#pragma omp parallel
  {
    signals::Relater relater;
#pragma omp for schedule(dynamic, 16)
    for (size_t index = 0; index < some.size(); ++index) {
      const signals::PastEvents past = predictions.past_of(some[index]);
      auto& [relations, removed] = shortlists[index];
      signals::Trending& trending = lists[index].trending;
      if (knowledge.signals != nullptr) relations = relater(knowledge.signals->counts, past);
      if (knowledge.signals != nullptr && knowledge.of_trends != nullptr)
        signals::prepare_blend(*knowledge.of_trends, knowledge.signals->counts, past.items.back(),
                               trending);
      if (!config.model.offers_seen) removed = sorted_items(past.items);
      std::vector<int32_t> all = trending.items;
      all.insert(all.end(), relations.items.begin(), relations.items.end());
      all.insert(all.end(), removed.begin(), removed.end());
      listed_items[index] = sorted_items(all);
    }
  }
  KnownHistories known(*predictions.log, config.model, knowledge.events);
  for (const infer::Prediction& prediction : some) known.add(prediction);
  const model::Events events(scorer.device(), config.model, *known.predictions().log);
  std::vector<infer::ListedScores> scored =
      scorer.score_lists(events, known.predictions(), model::Removed::kNothing,
                         priors_of(knowledge, config), listed_items);
#pragma omp parallel for schedule(dynamic, 16)
  for (size_t index = 0; index < some.size(); ++index) {
    CandidateList& candidates = lists[index];
    fill_in(knowledge, config, shortlists[index], listed_items[index], std::move(scored[index]),
            candidates);
    candidates.wanted = some[index].wanted;
    for (int32_t place = 0; place < std::ssize(candidates.items); ++place) {
      const bool is_negative = place >= std::ssize(candidates.trending.items) &&
                               knowledge.events[candidates.items[place]] == 0;
      if (candidates.scores[place] != ops::kRemovedScore && !is_negative &&
          std::ranges::binary_search(predictions.targets_of(some[index]), candidates.items[place]))
        candidates.targets.push_back(place);
    }
  }
}

signals::Choice choice_of(const CandidateList& candidates) {
  using signals::kLanes;
  signals::Choice choice;
  for (int32_t place = 0; place < std::ssize(candidates.items); ++place) {
    if (candidates.scores[place] == ops::kRemovedScore) continue;
    if (std::ranges::binary_search(candidates.targets, place))
      choice.targets.push_back(choice.size());
    const float score = signals::kScoreScale * candidates.scores[place];
    if (place >= std::ssize(candidates.trending.items)) {
      choice.others.push_back({score, 0});
      continue;
    }
    const int lane = choice.combined++ % kLanes;
    if (lane == 0) choice.blocks.emplace_back();
    for (int input = 0; input < signals::kInputs; ++input)
      choice.blocks.back()[input][lane] =
          candidates.trending.blocks[place / kLanes][input][place % kLanes];
    choice.blocks.back()[0][lane] = score;
  }
  return choice;
}

}  // namespace

std::vector<CandidateList> candidate_lists_of(infer::WindowScorer& scorer, const Config& config,
                                              const infer::Predictions& predictions,
                                              std::vector<signals::Trending> trending,
                                              const Knowledge& knowledge) {
  std::vector<CandidateList> lists(predictions.all.size());
  for (size_t index = 0; index < trending.size(); ++index)
    lists[index].trending = std::move(trending[index]);
  for (size_t first = 0; first < lists.size(); first += kListsAtOnce) {
    const size_t count = std::min(kListsAtOnce, lists.size() - first);
    score_candidates(scorer, config, predictions, std::span(predictions.all).subspan(first, count),
                     knowledge, std::span(lists).subspan(first, count));
  }
  return lists;
}

double ndcg_of(const CandidateList& candidates, const signals::Combiner* blend) {
  std::vector<float> scores = candidates.scores;
  if (blend != nullptr)
    signals::add_trend_terms(*blend, candidates.trending, candidates.trending.items, scores);
  std::vector<int32_t> ranks;
  for (const int32_t target : candidates.targets) {
    const auto is_not_beaten = [&](float score) { return !(scores[target] > score); };
    ranks.push_back(static_cast<int32_t>(std::ranges::count_if(scores, is_not_beaten)));
  }
  return figures_of({.wanted = candidates.wanted}, ranks, kListLength).ndcg;
}

std::vector<signals::Choice> choices_of(std::span<const CandidateList> lists) {
  std::vector<signals::Choice> choices;
  for (const CandidateList& candidates : lists) {
    if (!candidates.targets.empty()) choices.push_back(choice_of(candidates));
  }
  return choices;
}

}  // namespace hastu::train
