#include "train/ranker.h"

#include <algorithm>

#include "model/divergence.h"
#include "model/scorer.h"
#include "train/ranking_metrics.h"

namespace hastu::train {
namespace {

constexpr int64_t kMostQueryEvents = 1 << 20;

// A log of one user with IDs of its own: the history, some candidates, the history again, and so
// on.
class Query {
 public:
  Query(const model::ModelConfig& config, const data::Interactions& log, int32_t user)
      : config_(config), source_(log), end_(log.offsets[user + 1]) {
    history_ = static_cast<int32_t>(std::min<int64_t>(log.length(user), config.history_room()));
    log_.user_ids.add(log.user_ids[user]);
    log_.offsets.push_back(0);
    log_.tasks = log.tasks;
    if (log.actions) log_.actions = {.name = log.actions->name};
    log_.contexts.reserve(log.contexts.size());
    for (const data::Feature& context : log.contexts) {
      data::Feature& own = log_.contexts.emplace_back(data::Feature{.name = context.name});
      own.values = {own.ids.add(context.ids[context.values[user]])};
    }
  }

  // Adds a window, and returns the candidates that did not fit in it.
  std::span<const std::string> add(std::span<const std::string> candidates) {
    const model::RankingHead& head = *config_.ranking;
    // The candidates of a group would see each other.
    const int room = head.candidate_group == 1 ? std::max(1, head.max_candidates) : 1;
    const auto count = static_cast<int32_t>(std::min<size_t>(room, candidates.size()));
    const int32_t in_history = config_.candidate_is_event() ? count : 0;
    windows_.push_back({.first = log_.event_count(),
                        .length = history_ + in_history,
                        .unscored = history_,
                        .candidates = count - in_history});
    for (int64_t event = end_ - history_; event < end_; ++event) {
      add_event(source_.item_ids[source_.items[event]], event);
    }
    // They have the time of the latest event. Their actions reach no score.
    for (const std::string& item : candidates.first(count)) add_event(item, end_ - 1);
    return candidates.subspan(count);
  }

  const data::Interactions& log() const { return log_; }
  const std::vector<model::Window>& windows() const { return windows_; }

 private:
  void add_event(std::string_view item, int64_t like) {
    ++log_.offsets.back();
    log_.items.push_back(log_.item_ids.add(item));
    log_.labels.push_back(0);
    if (source_.has_times()) log_.times.push_back(source_.times[like]);
    if (const std::optional<data::Feature>& actions = source_.actions) {
      log_.actions->values.push_back(log_.actions->ids.add(actions->ids[actions->values[like]]));
    }
  }

  const model::ModelConfig& config_;
  const data::Interactions& source_;
  int64_t end_;  // of the user's events there
  int32_t history_ = 0;
  data::Interactions log_;
  std::vector<model::Window> windows_;
};

}  // namespace

std::vector<std::string> column_names(const model::RankingHead& head,
                                      const data::Interactions& log) {
  std::vector<std::string> names = task_names(head, log);
  if (!head.multi_class()) return names;
  names.resize(head.widths.back());
  for (size_t label = 0; label < names.size(); ++label) {
    names[label] = "class " + std::to_string(label);
  }
  return names;
}

Ranking rank_candidates(const model::Model& model, const data::Interactions& log, int32_t user,
                        const std::vector<std::string>& candidates) {
  const model::RankingHead& head = *model.config().ranking;
  Ranking ranking{
      .items = candidates, .columns = column_names(head, log), .multi_class = head.multi_class()};
  std::ranges::copy_if(candidates, std::back_inserter(ranking.unknown_items),
                       [&](const std::string& item) { return !log.item_ids.find(item); });

  model::Scorer scorer(model);
  for (std::span<const std::string> left = candidates; !left.empty();) {
    Query query(model.config(), log, user);
    while (!left.empty() && query.log().event_count() < kMostQueryEvents) left = query.add(left);
    const model::Events events(model.device(), query.log());
    const std::vector<float> scores =
        probabilities_of(head, scorer.logits(events, query.windows()));
    ranking.scores.insert(ranking.scores.end(), scores.begin(), scores.end());
  }
  model::check_scores(ranking.scores);
  return ranking;
}

}  // namespace hastu::train
