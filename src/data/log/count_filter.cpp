#include "data/log/count_filter.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

namespace hastu::data {
namespace {

// The users or the items: each one's partners, one for each event, and how many of those remain.
class Side {
 public:
  Side(std::span<const int64_t> offsets, std::span<const int32_t> partners, int64_t minimum)
      : offsets_(offsets),
        partners_(partners),
        minimum_(std::max<int64_t>(minimum, 1)),
        remaining_(offsets.size() - 1) {
    for (int32_t index = 0; index < std::ssize(remaining_); ++index) {
      remaining_[index] = offsets[index + 1] - offsets[index];
      if (!keeps(index)) leaving_.push_back(index);
    }
  }

  bool keeps(int32_t index) const { return remaining_[index] >= minimum_; }
  bool is_settled() const { return leaving_.empty(); }

  // Takes the events of those that leave away from their partners, some of which then leave too.
  void withdraw_from(Side& other) {
    for (const int32_t index : leaving_) {
      for (int64_t event = offsets_[index]; event < offsets_[index + 1]; ++event) {
        const int32_t partner = partners_[event];
        if (other.remaining_[partner]-- == other.minimum_) other.leaving_.push_back(partner);
      }
    }
    leaving_.clear();
  }

 private:
  std::span<const int64_t> offsets_;
  std::span<const int32_t> partners_;
  int64_t minimum_;
  std::vector<int64_t> remaining_;
  std::vector<int32_t> leaving_;  // below the minimum, and not yet withdrawn
};

struct UsersByItem {
  std::vector<int64_t> offsets;
  std::vector<int32_t> users;
};

UsersByItem group_by_item(const Interactions& log) {
  UsersByItem grouped{std::vector<int64_t>(log.item_count() + size_t{1}),
                      std::vector<int32_t>(log.items.size())};
  for (const int32_t item : log.items) ++grouped.offsets[item];
  std::partial_sum(grouped.offsets.begin(), grouped.offsets.end(), grouped.offsets.begin());
  for (int32_t user = 0; user < log.user_count(); ++user) {
    for (const int32_t item : log.items_of(user)) grouped.users[--grouped.offsets[item]] = user;
  }
  return grouped;
}

}  // namespace

void keep_frequent(Interactions& log, Extras& extras, MinimumCounts minimum) {
  const UsersByItem by_item = group_by_item(log);
  Side users(log.offsets, log.items, minimum.user_events);
  Side items(by_item.offsets, by_item.users, minimum.item_events);
  while (!users.is_settled() || !items.is_settled()) {
    users.withdraw_from(items);
    items.withdraw_from(users);
  }

  Interactions kept;
  std::vector<int32_t> new_index(log.item_count());
  for (int32_t item = 0; item < log.item_count(); ++item) {
    if (items.keeps(item)) new_index[item] = kept.item_ids.add(log.item_ids[item]);
  }
  int64_t size = 0;  // the events move forward in place
  for (int32_t user = 0; user < log.user_count(); ++user) {
    if (!users.keeps(user)) continue;
    for (int64_t event = log.offsets[user]; event < log.offsets[user + 1]; ++event) {
      if (!items.keeps(log.items[event])) continue;
      if (log.has_times()) log.times[size] = log.times[event];
      for (std::vector<int32_t>& column : extras) column[size] = column[event];
      log.items[size++] = new_index[log.items[event]];
    }
    kept.user_ids.add(log.user_ids[user]);
    kept.offsets.push_back(size);
  }
  log.items.resize(size);
  if (log.has_times()) log.times.resize(size);
  for (std::vector<int32_t>& column : extras) column.resize(size);
  kept.items = std::move(log.items);
  kept.times = std::move(log.times);
  log = std::move(kept);
}

}  // namespace hastu::data
