#include "train/split.h"

#include <algorithm>

namespace hastu::train {
namespace {

using model::Window;

// Makes the windows of one user.
class UserWindows {
 public:
  UserWindows(const data::Interactions& log, int32_t user, const Config& config)
      : config_(config), user_(user), begin_(log.offsets[user]) {}

  // Latest first. No event is predicted twice.
  std::vector<Window> for_training(EventRange events) const {
    std::vector<Window> windows;
    while (const std::optional<Window> window = latest_for_training(events)) {
      windows.push_back(*window);
      if (!config_.train_on_older_events) break;
      events.end = window->first + window->unscored + (config_.model.ranking ? 0 : 1);
    }
    return windows;
  }

  std::vector<Window> for_evaluation(EventRange events) const {
    if (!config_.model.ranking) return in_history({events.begin - 1, events.end - 1});
    return max_candidates() == 0 ? in_history(events) : as_candidates(events);
  }

 private:
  int64_t max_candidates() const { return config_.model.ranking->max_candidates; }

  std::optional<Window> latest_for_training(EventRange events) const {
    if (!config_.model.ranking) {
      return events.size() < 2 ? std::nullopt : std::optional(history_before(events.end - 1));
    }
    if (events.size() == 0) return std::nullopt;
    const auto candidates = static_cast<int32_t>(std::min(max_candidates(), events.size() - 1));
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

  // `scored` are history events that predict. Windows overlap, so that each of them reads at least
  // half of max_history events, or all that there are.
  std::vector<Window> in_history(EventRange scored) const {
    std::vector<Window> windows;
    for (int64_t end = scored.end; end > std::max(scored.begin, begin_);) {
      Window& window = windows.emplace_back(history_before(end));
      const int32_t read_first = window.first == begin_ ? 0 : window.length / 2;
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
      Window& window = windows.emplace_back(history_before(first));
      window.unscored = window.length;
      window.candidates = static_cast<int32_t>(std::min(max_candidates(), events.end - first));
    }
    return windows;
  }

  const Config& config_;
  int32_t user_;
  int64_t begin_;  // the user's first event
};

void add_user(std::vector<Window> windows, const Config& config, HeldOut& held_out) {
  if (const std::optional<int64_t> most = config.max_eval_windows()) {
    const int64_t room = *most - std::ssize(held_out.windows);
    if (std::ssize(windows) > room) {
      held_out.cut_short = true;
      windows.resize(room);
    }
  }
  held_out.users += windows.empty() ? 0 : 1;
  for (const Window& window : windows) held_out.events += ranked_by(window).size();
  held_out.windows.insert(held_out.windows.end(), windows.begin(), windows.end());
}

}  // namespace

data::SplitRule split_rule(const Config& config) {
  const std::optional<model::RankingHead>& head = config.model.ranking;
  return {.config = config.split,
          .candidates = head ? head->max_candidates : 0,
          .counts_short_users = !head};
}

Split split_of(const data::Interactions& log, const Config& config, Parts parts) {
  Split split{.parts = std::move(parts)};
  for (int32_t user = 0; user < log.user_count(); ++user) {
    const data::UserParts& own = split.parts.users[user];
    const UserWindows windows(log, user, config);
    const std::vector<Window> train = windows.for_training(own.train);
    std::vector<Window> validation = windows.for_evaluation(own.validation);
    std::vector<Window> test = windows.for_evaluation(own.test);
    if (train.empty() && validation.empty() && test.empty()) ++split.dropped_users;
    split.trained_users += train.empty() ? 0 : 1;
    split.train.insert(split.train.end(), train.begin(), train.end());
    add_user(std::move(validation), config, split.validation);
    add_user(std::move(test), config, split.test);
  }
  return split;
}

}  // namespace hastu::train
