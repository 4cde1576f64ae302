#include "train/recommender.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"

namespace hastu::train {
namespace {

using model::TimeBias;

// A larger time is most likely in milliseconds: as seconds it would be past the year 5000.
constexpr int64_t kMaxSeconds = 100'000'000'000;

void check_seconds(const char* option, int64_t time) {
  if (time > -kMaxSeconds && time < kMaxSeconds) return;
  throw InputError(fmt::format("{} takes Unix seconds, and {} is too large", option, time));
}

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

}  // namespace

Recommender::Recommender(const model::Model& model, const data::Interactions& log,
                         const RecommendOptions& options)
    : log_(log),
      options_(options),
      time_bias_(model.config().time_bias),
      usual_gap_(time_bias_ == TimeBias::kNone ? 0 : median_gap(log)),
      retriever_(model) {
  options_.top = std::min(options.top, log.item_count());
  if (!options.query_time) return;
  check_seconds("--query-time", *options.query_time);
  if (time_bias_ != TimeBias::kNextEvent) {
    throw InputError(
        "--query-time would have no effect: only a model trained with "
        "NetworkArgs.time_bias = \"next_event\" reads it");
  }
}

History Recommender::history_of(const std::vector<std::string>& item_ids,
                                const std::vector<int64_t>& times) const {
  if (times.empty() && options_.query_time) {
    throw InputError("--query-time needs the history's own times; give them with --times");
  }
  if (!times.empty() && time_bias_ == TimeBias::kNone) {
    throw InputError("--times would have no effect: the model was trained without a time bias");
  }
  if (!times.empty() && (times.size() != item_ids.size() || !std::ranges::is_sorted(times))) {
    throw InputError(fmt::format("--times needs a time for each of the {} items, oldest first",
                                 item_ids.size()));
  }
  for (const int64_t time : times) check_seconds("--times", time);

  History history;
  for (int64_t event = 0; event < std::ssize(item_ids); ++event) {
    if (const std::optional<int32_t> item = log_.item_ids.find(item_ids[event])) {
      history.items.push_back(*item);
      history.times.push_back(times.empty() ? event * usual_gap_ : times[event]);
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
  std::vector<model::Query> queries;
  for (int32_t user = first; user < first + count; ++user) {
    queries.push_back(query_for(log_.items_of(user), log_.times_of(user)));
  }
  return retriever_.recommend(queries, options_.top);
}

model::Recommendation Recommender::for_history(const History& history) {
  return retriever_.recommend(std::array{query_for(history.items, history.times)}, options_.top)[0];
}

model::Query Recommender::query_for(std::span<const int32_t> items,
                                    std::span<const int64_t> times) const {
  model::Query query{.items = items, .times = times};
  if (!options_.include_seen) query.excluded = items;
  if (time_bias_ == TimeBias::kNextEvent) {
    query.query_time =
        std::max(times.back(), options_.query_time.value_or(times.back() + usual_gap_));
  }
  return query;
}

}  // namespace hastu::train
