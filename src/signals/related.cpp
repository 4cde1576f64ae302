#include "signals/related.h"

#include <algorithm>
#include <bit>

namespace hastu::signals {
namespace {

constexpr int64_t kLinkedEvents = 32;  // the latest ones, whose links are followed
constexpr int64_t kSecondSteps = 16;   // the linked items whose own links are followed too

// What an event counts, for each later basket.
constexpr float kSlowDecay = 0.9F;
constexpr float kMiddleDecay = 0.7F;
constexpr float kFastDecay = 0.3F;
constexpr float kLeastWeight = 1e-9F;  // keeps sums clear of denormal numbers, which are slow

Related largest_of(std::span<const Related> all) {
  constexpr float kTiny = 1e-20F;  // they are divisors
  Related most{0, 0, 0, 0, kTiny, kTiny, kTiny, kTiny, kTiny, kTiny, 0, 0, kTiny};
  for (const Related& each : all) {
    most.follows_latest = std::max(most.follows_latest, each.follows_latest);
    most.precedes_latest = std::max(most.precedes_latest, each.precedes_latest);
    most.adjacent = std::max(most.adjacent, each.adjacent);
    most.follows = std::max(most.follows, each.follows);
    most.precedes = std::max(most.precedes, each.precedes);
    most.together = std::max(most.together, each.together);
    most.two_links = std::max(most.two_links, each.two_links);
  }
  return most;
}

// A key sorts by `order`, and its lower half is a place among the touched items.
uint64_t key_of(uint32_t order, size_t place) {
  return uint64_t{order} << 32 | place;
}

// The keys of the `count` strongest that are not the user's own, in no order. No strength is
// negative.
template <class Strength>
void find_strongest(std::span<const Related> all, int64_t count, Strength strength_of,
                    std::vector<uint64_t>& keys) {
  keys.resize(all.size());
  size_t linked = 0;
  for (size_t place = 0; place < all.size(); ++place) {
    keys[linked] = key_of(std::bit_cast<uint32_t>(strength_of(all[place])), place);
    linked += all[place].own == 0 ? 1 : 0;
  }
  keys.resize(linked);
  if (std::ssize(keys) <= count) return;
  std::ranges::nth_element(keys, keys.begin() + count, std::greater());
  keys.resize(count);
}

}  // namespace

PastEvents past_of(const data::Interactions& log, int32_t user, int64_t end, bool baskets) {
  const int64_t length = end - log.offsets[user];
  return {log.items_of(user).first(length), log.times_of(user).first(baskets ? length : 0)};
}

const Related* Relations::find(int32_t item) const {
  const auto found = std::ranges::lower_bound(related, item, {}, &Related::item);
  return found != related.end() && found->item == item ? &*found : nullptr;
}

float Relater::add_events(const ItemCounts& counts, PastEvents past) {
  float baskets = 0;
  float slow = 1, middle = 1, fast = 1;
  const int64_t last = std::ssize(past.items) - 1;
  for (int64_t event = last; event >= 0 && event > last - kOwnEvents; --event) {
    Related& own = sums_[past.items[event]];
    own.own += 1;
    own.own_recent += slow;
    own.own_latest += fast;
    if (event > last - kLinkedEvents) {
      for (const Link link : counts.links_of(past.items[event])) {
        Related& linked = sums_[link.item];
        linked.follows_latest += fast * link.follows;
        linked.precedes_latest += fast * link.precedes;
        linked.adjacent += fast * link.adjacent;
        linked.follows += middle * link.follows;
        linked.precedes += middle * link.precedes;
        linked.together += slow * link.together;
        linked.together_squares += slow * link.together * slow * link.together;
        linked.links += 1;
      }
    }
    if (event > 0 && !past.times.empty() && past.times[event - 1] == past.times[event]) continue;
    baskets += 1;
    slow = std::max(slow * kSlowDecay, kLeastWeight);
    middle = std::max(middle * kMiddleDecay, kLeastWeight);
    fast = std::max(fast * kFastDecay, kLeastWeight);
  }
  return baskets;
}

void Relater::add_second_links(const ItemCounts& counts) {
  const std::span<const Related> all = sums_.touched();
  find_strongest(
      all, kSecondSteps, [](const Related& each) { return each.by_rules(); }, keys_);
  for (const uint64_t key : keys_) {
    const Related& between = all[static_cast<uint32_t>(key)];
    const float weight = between.by_rules();
    for (const Link& link : counts.links_of(between.item)) {
      sums_[link.item].two_links += weight * (link.follows + link.precedes / 2);
    }
  }
}

Relations Relater::operator()(const ItemCounts& counts, PastEvents past) {
  sums_.clear(counts.events.size(),
              kOwnEvents + (kLinkedEvents + kSecondSteps) * kMostLinksOfAnItem);
  Relations relations{.baskets = add_events(counts, past)};
  add_second_links(counts);

  const std::span<const Related> all = sums_.touched();
  const Related& most = relations.largest = largest_of(all);
  const float of_together = most.by_rules() / most.together / 2;
  const float of_two_links = most.by_rules() / most.two_links / 4;
  find_strongest(
      all, kMostLinkedItems,
      [=](const Related& each) {
        return each.by_rules() + of_together * each.together + of_two_links * each.two_links;
      },
      keys_);
  for (uint64_t& key : keys_)
    key = key_of(all[static_cast<uint32_t>(key)].item, static_cast<uint32_t>(key));
  for (size_t place = 0; place < all.size(); ++place) {
    if (all[place].own > 0) keys_.push_back(key_of(all[place].item, place));
  }
  std::ranges::sort(keys_);
  relations.related.reserve(keys_.size());
  for (const uint64_t key : keys_) relations.related.push_back(all[static_cast<uint32_t>(key)]);
  for (const Related& each : relations.related) relations.items.push_back(each.item);
  return relations;
}

}  // namespace hastu::signals
