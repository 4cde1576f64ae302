#include "train/split.h"

#include <algorithm>

#include "data/baskets.h"

namespace hastu::train {
namespace {

using model::Window;

// Makes the windows of one user.
class UserWindows {
 public:
  UserWindows(const data::Interactions& log, int32_t user, const Config& config,
              const data::Targets& targets)
      : log_(log), config_(config), targets_(targets), user_(user), begin_(log.offsets[user]) {}

  // Latest first. No event is predicted twice.
  std::vector<Window> for_training(EventRange events) const {
    std::vector<Window> windows;
    if (!config_.model.ranking) events = up_to_last_target(events);
    while (const std::optional<Window> window = latest_for_training(events)) {
      windows.push_back(*window);
      if (!config_.train_on_older_events) break;
      events.end = window->first + window->unscored + (config_.model.ranking ? 0 : 1);
    }
    return windows;
  }

  std::vector<Window> for_evaluation(EventRange events) const {
    if (!config_.model.ranking)
      return in_history({events.begin - 1, up_to_last_target(events).end - 1});
    return max_candidates() == 0 ? in_history(events) : as_candidates(events);
  }

 private:
  int64_t max_candidates() const { return config_.model.ranking->max_candidates; }

  // Of the last basket only one event stays, to stand for all: the rest would predict nothing.
  EventRange up_to_last_target(EventRange events) const {
    events.end = targets_.counting_back(events.begin, events.end, 1) + 1;
    if (!config_.model.baskets || events.size() == 0) return events;
    return {events.begin, data::basket_at(log_, user_, events.end - 1).begin + 1};
  }

  std::optional<Window> latest_for_training(EventRange events) const {
    if (!config_.model.ranking) {
      return events.size() < 2 ? std::nullopt : std::optional(history_before(events.end - 1));
    }
    if (events.size() == 0) return std::nullopt;
    const auto candidates = static_cast<int32_t>(std::min(
        {max_candidates(), split_rule(config_).last_events(events.size()), events.size() - 1}));
    Window window = history_before(events.end - candidates);
    window.candidates = candidates;
    if (config_.loss_on_history || max_candidates() == 0) return window;
    window.unscored = window.length;
    return candidates == 0 ? std::nullopt : std::optional(window);
  }

  Window history_before(int64_t end) const {
    const auto length =
        static_cast<int32_t>(std::min<int64_t>(end - begin_, config_.model.max_history));
    return {.first = end - length, .length = length, .sample = user_};
  }

  // The history that a server would read for a request at `end`.
  Window answering_before(int64_t end) const {
    const auto length =
        static_cast<int32_t>(config_.model.events_read(end - begin_, config_.model.max_history));
    return {.first = end - length, .length = length, .sample = user_};
  }

  // How many of a window's first events are not scored. A model may treat its latest events apart
  // (see ops::SequenceLayout), and a server predicts from the very last. So in a window that has
  // more than those, only their latter half is scored.
  int32_t read_from_afar(const Window& window) const {
    const ops::SequenceLayout layout = config_.model.layout();
    const int32_t close =
        std::min(layout.late_events, layout.suffix_events > 0 ? layout.suffix_events : INT32_MAX);
    return window.length > close ? window.length - ceil_div(close, 2) : 0;
  }

  // `scored` are history events that predict. Windows overlap, so that each of them reads at least
  // half of a window, or all that there are.
  std::vector<Window> in_history(EventRange scored) const {
    std::vector<Window> windows;
    for (int64_t end = scored.end; end > std::max(scored.begin, begin_);) {
      Window& window = windows.emplace_back(answering_before(end));
      const int32_t read_first =
          std::max(window.first == begin_ ? 0 : window.length / 2, read_from_afar(window));
      window.unscored =
          static_cast<int32_t>(std::max<int64_t>(read_first, scored.begin - window.first));
      end = window.first + window.unscored;
    }
    std::ranges::reverse(windows);
    return windows;
  }

  std::vector<Window> as_candidates(EventRange events) const {
    std::vector<Window> windows;
    for (int64_t first = std::max(events.begin, begin_ + 1); first < events.end;
         first += max_candidates()) {
      Window& window = windows.emplace_back(answering_before(first));
      window.unscored = window.length;
      window.candidates = static_cast<int32_t>(std::min(max_candidates(), events.end - first));
    }
    return windows;
  }

  const data::Interactions& log_;
  const Config& config_;
  const data::Targets& targets_;
  int32_t user_;
  int64_t begin_;  // the user's first event
};

void add_window(const Window& window, const data::Interactions& log, const Config& config,
                const data::Targets& targets, HeldOut& held_out) {
  const bool is_new_user =
      held_out.windows.empty() || held_out.windows.back().sample != window.sample;
  held_out.users += is_new_user ? 1 : 0;
  held_out.windows.push_back(window);
  const bool by_basket = config.model.baskets && !config.model.ranking;
  const EventRange scored = ranked_by(window);
  for (int64_t event = scored.begin; event < scored.end; ++event) {
    if (by_basket && log.times[event + 1] == log.times[event]) continue;
    const EventRange next = by_basket ? data::basket_at(log, window.sample, event + 1)
                                      : EventRange{event + 1, event + 2};
    const int64_t wanted = config.model.ranking ? 1 : targets.count(next.begin, next.end);
    held_out.events += wanted;
    held_out.predictions += wanted > 0 ? 1 : 0;
  }
}

void add_user(std::vector<Window> windows, const data::Interactions& log, const Config& config,
              const data::Targets& targets, HeldOut& held_out) {
  if (const std::optional<int64_t> most = config.max_eval_windows()) {
    const int64_t room = *most - std::ssize(held_out.windows);
    if (std::ssize(windows) > room) {
      held_out.cut_short = true;
      windows.resize(room);
    }
  }
  for (const Window& window : windows) add_window(window, log, config, targets, held_out);
}

}  // namespace

data::SplitRule split_rule(const Config& config) {
  const std::optional<model::RankingHead>& head = config.model.ranking;
  return {.config = config.split,
          .candidates = head ? head->max_candidates : 0,
          .counts_short_users = !head || config.has_stages(),
          .baskets = config.model.baskets,
          .spares_short_users = config.has_stages(),
          .types = config.model.event_types};
}

Split split_of(const data::Interactions& log, const Config& config, Parts parts) {
  Split split{.parts = std::move(parts)};
  const data::Targets targets(config.model.event_types, log);
  for (int32_t user = 0; user < log.user_count(); ++user) {
    const data::UserParts& own = split.parts.users[user];
    const UserWindows windows(log, user, config, targets);
    const std::vector<Window> train = windows.for_training(own.train);
    std::vector<Window> validation = windows.for_evaluation(own.validation);
    std::vector<Window> test = windows.for_evaluation(own.test);
    if (train.empty() && validation.empty() && test.empty()) ++split.dropped_users;
    split.trained_users += train.empty() ? 0 : 1;
    split.train.insert(split.train.end(), train.begin(), train.end());
    add_user(std::move(validation), log, config, targets, split.validation);
    add_user(std::move(test), log, config, targets, split.test);
  }
  return split;
}

HeldOut sample_of(const HeldOut& held_out, int64_t most, const data::Interactions& log,
                  const Config& config) {
  if (held_out.predictions <= most) return held_out;
  HeldOut sample{.cut_short = held_out.cut_short};
  const data::Targets targets(config.model.event_types, log);
  for (int64_t index = 0; index < std::ssize(held_out.windows); ++index) {
    if (index * most % held_out.predictions < most)
      add_window(held_out.windows[index], log, config, targets, sample);
  }
  return sample;
}

}  // namespace hastu::train
