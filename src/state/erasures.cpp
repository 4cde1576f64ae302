#include "state/erasures.h"

#include <algorithm>

namespace hastu::state {

void Erasures::add(const Erasure& erasure) {
  int64_t& until = until_.try_emplace(erasure.user_key, erasure.until).first->second;
  until = std::max(until, erasure.until);
}

void Erasures::add(const Erasures& others) {
  for (const auto& [user_key, until] : others.until_) add(Erasure{user_key, until});
}

std::optional<int64_t> Erasures::until(std::string_view user) const {
  if (until_.empty()) return std::nullopt;
  const auto found = until_.find(key_of_user(user));
  return found == until_.end() ? std::nullopt : std::optional(found->second);
}

int64_t Erasures::hidden_events(const data::Interactions& log, int32_t user) const {
  const std::optional<int64_t> last = until(log.user_ids[user]);
  if (!last) return 0;
  if (!log.has_times()) return log.length(user);
  const std::span<const int64_t> times = log.times_of(user);
  return std::ranges::upper_bound(times, *last) - times.begin();
}

Erasures Erasures::missing_from(const data::Interactions& log) const {
  Erasures missing = *this;
  for (int32_t user = 0; user < log.user_count(); ++user) {
    if (hidden_events(log, user) > 0) missing.until_.erase(key_of_user(log.user_ids[user]));
  }
  return missing;
}

int64_t Erasures::remove_from(data::Interactions& log, std::vector<int64_t>* counts) const {
  if (empty()) return 0;
  std::vector<bool> keeps_event(log.event_count(), true);
  std::vector<bool> keeps_user(log.user_count());
  data::IdMap user_ids;
  std::vector<int64_t> offsets{0};
  for (int32_t user = 0; user < log.user_count(); ++user) {
    const int64_t hidden = hidden_events(log, user);
    std::fill_n(keeps_event.begin() + log.offsets[user], hidden, false);
    if (counts != nullptr) (*counts)[user] = std::max<int64_t>((*counts)[user] - hidden, 0);
    keeps_user[user] = hidden < log.length(user);
    if (!keeps_user[user]) continue;
    user_ids.add(log.user_ids[user]);
    offsets.push_back(offsets.back() + log.length(user) - hidden);
  }
  const int64_t removed = log.event_count() - offsets.back();
  const auto filter = [](auto& values, const std::vector<bool>& keeps) {
    size_t kept = 0;
    for (size_t index = 0; index < values.size(); ++index) {
      if (keeps[index]) values[kept++] = values[index];
    }
    values.resize(kept);
  };
  filter(log.items, keeps_event);
  filter(log.times, keeps_event);
  filter(log.labels, keeps_event);
  if (log.actions) filter(log.actions->values, keeps_event);
  for (data::Feature& detail : log.details) filter(detail.values, keeps_event);
  for (data::Feature& context : log.contexts) filter(context.values, keeps_user);
  if (counts != nullptr) filter(*counts, keeps_user);
  log.user_ids = std::move(user_ids);
  log.offsets = std::move(offsets);
  return removed;
}

}  // namespace hastu::state
