#include "train/recommender.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "data/columns/date.h"
#include "data/log/action_spelling.h"
#include "train/other_log.h"

namespace hastu::train {
namespace {

using model::TimeBias;

constexpr int32_t kUnknown = -1;

void check_seconds(const char* option, int64_t time) {
  if (data::could_be_seconds(time)) return;
  throw InputError(fmt::format("{} takes Unix seconds, and {} is too large", option, time));
}

}  // namespace

int64_t median_gap(const data::Interactions& log) {
  std::vector<int64_t> gaps;
  for (int32_t user = 0; user < log.user_count(); ++user) {
    const std::span<const int64_t> times = log.times_of(user);
    for (size_t event = 1; event < times.size(); ++event) {
      gaps.push_back(times[event] - times[event - 1]);
    }
  }
  if (gaps.empty()) return 0;
  const auto middle = gaps.begin() + std::ssize(gaps) / 2;
  std::ranges::nth_element(gaps, middle);
  return *middle;
}

Recommender::Recommender(const model::Model& model, const data::Interactions& log,
                         const RecommendOptions& options)
    : log_(log),
      options_(options),
      config_(model.config()),
      usual_gap_(config_.reads_times() ? median_gap(log) : 0),
      retriever_(model, log) {
  options_.top = std::min(options.top, log.item_count());
  if (!options.query_time) return;
  check_seconds("--query-time", *options.query_time);
  if (config_.time_bias != TimeBias::kNextEvent) {
    throw InputError(
        "{} would have no effect: only a model trained with NetworkArgs.time_bias = \"next_event\" "
        "reads it",
        option("query_time"));
  }
}

History Recommender::history_of(const std::vector<std::string>& item_ids,
                                const std::vector<int64_t>& times,
                                const std::vector<std::string>& actions) const {
  if (times.empty() && options_.query_time) {
    throw InputError("--query-time needs the history's own times; give them with --times");
  }
  if (!times.empty() && !config_.reads_times()) {
    throw InputError("--times would have no effect: the model was trained without times");
  }
  if (!times.empty() && (times.size() != item_ids.size() || !std::ranges::is_sorted(times))) {
    throw InputError(fmt::format("--times needs a time for each of the {} items, oldest first",
                                 item_ids.size()));
  }
  for (const int64_t time : times) check_seconds("--times", time);

  const std::vector<int32_t> indices = action_indices(actions, item_ids.size());
  History history;
  for (int64_t event = 0; event < std::ssize(item_ids); ++event) {
    if (const std::optional<int32_t> item = log_.item_ids.find(item_ids[event])) {
      history.items.push_back(*item);
      history.times.push_back(times.empty() ? event * usual_gap_ : times[event]);
      if (!indices.empty()) history.actions.push_back(indices[event]);
    } else {
      history.unknown_items.push_back(item_ids[event]);
    }
  }
  if (history.items.empty()) {
    throw InputError(fmt::format(
        "the model knows none of the history's items ({}); spell them as the log does, like '{}'",
        fmt::join(item_ids, ", "), log_.item_ids[0]));
  }
  return history;
}

std::vector<model::Recommendation> Recommender::for_users(int32_t first, int32_t count) {
  const size_t context_count = config_.context_tokens();
  std::vector<int32_t> contexts(count * context_count);
  std::vector<model::Query> queries;
  queries.reserve(count);
  for (int32_t user = first; user < first + count; ++user) {
    model::Query& query = queries.emplace_back(query_for(log_.items_of(user), log_.times_of(user)));
    if (reads_actions(config_)) {
      query.actions =
          std::span(log_.actions->values).subspan(log_.offsets[user], log_.length(user));
    }
    const auto own = std::span(contexts).subspan((user - first) * context_count, context_count);
    for (size_t context = 0; context < context_count; ++context) {
      own[context] = log_.contexts[context].values[user];
    }
    query.contexts = own;
  }
  return retriever_.recommend(queries, options_.top);
}

model::Recommendation Recommender::for_history(const History& history) {
  const std::vector<int32_t> contexts(config_.context_tokens(), kUnknown);
  model::Query query = query_for(history.items, history.times);
  query.actions = history.actions;
  query.contexts = contexts;
  return retriever_.recommend({&query, 1}, options_.top)[0];
}

std::vector<int32_t> Recommender::action_indices(const std::vector<std::string>& actions,
                                                 size_t events) const {
  if (!reads_actions(config_)) {
    if (actions.empty()) return {};
    throw InputError("--actions would have no effect: the model was trained without actions");
  }
  if (!actions.empty() && actions.size() != events) {
    throw InputError(fmt::format("--actions needs an action for each of the {} items", events));
  }
  const data::IdMap& known = log_.actions->ids;
  std::vector<int32_t> indices(events, kUnknown);
  std::ranges::transform(actions, indices.begin(), [&](const std::string& action) {
    if (const std::optional<int32_t> index = data::find_action(known, action)) return *index;
    throw InputError(
        fmt::format("--actions has '{}', and the run's log has no such action; spell "
                    "them as it does, like '{}'",
                    action, known[0]));
  });
  return indices;
}

model::Query Recommender::query_for(std::span<const int32_t> items,
                                    std::span<const int64_t> times) const {
  model::Query query{.items = items, .times = times};
  if (!options_.include_seen) query.excluded = items;
  if (config_.time_bias == TimeBias::kNextEvent) {
    query.query_time =
        std::max(times.back(), options_.query_time.value_or(times.back() + usual_gap_));
  }
  return query;
}

}  // namespace hastu::train
