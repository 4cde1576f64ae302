#include "signals/related.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

namespace hastu::signals {
namespace {

constexpr int64_t kLinkedEvents = 32;  // the latest ones, whose links are followed
constexpr int32_t kSecondSteps = 16;   // the linked items whose own links are followed too

// What an event counts, for each later basket.
constexpr float kSlowDecay = 0.9F;
constexpr float kMiddleDecay = 0.7F;
constexpr float kFastDecay = 0.3F;
constexpr float kLeastWeight = 1e-9F;  // keeps sums clear of denormal numbers, which are slow

// Four sums of a Related, or the weights of a Link, in one register.
using Four = float __attribute__((vector_size(16)));

Four four_at(const void* first) {
  Four four;
  std::memcpy(&four, first, sizeof four);
  return four;
}

Four link_weights(const Link& link) {
  return four_at(reinterpret_cast<const std::byte*>(&link) + offsetof(Link, follows));
}

std::array<Four, 2> link_sums(const Related& related) {
  const std::byte* first =
      reinterpret_cast<const std::byte*>(&related) + offsetof(Related, follows_latest);
  return {four_at(first), four_at(first + sizeof(Four))};
}

void set_link_sums(Related& related, std::array<Four, 2> sums) {
  std::memcpy(reinterpret_cast<std::byte*>(&related) + offsetof(Related, follows_latest), &sums,
              sizeof sums);
}

// Only a list's first cache lines: the hardware prefetcher then takes over.
void prefetch(std::span<const Link> links) {
  constexpr size_t kLinksOfALine = 3;
  for (size_t link = 0; link < std::min(links.size(), 4 * kLinksOfALine); link += kLinksOfALine)
    __builtin_prefetch(&links[link]);
}

Related largest_of(std::span<const Related> all) {
  constexpr float kTiny = 1e-20F;  // they are divisors
  Four first{kTiny, kTiny, kTiny, kTiny}, second = first;
  Related most{.two_links = kTiny};
  for (const Related& each : all) {
    const auto [one, other] = link_sums(each);
    first = one > first ? one : first;
    second = other > second ? other : second;
    most.two_links = std::max(most.two_links, each.two_links);
  }
  set_link_sums(most, {first, second});
  return most;
}

// The user's own items are not wanted.
template <class Strength>
void set_strengths(std::span<const Related> all, Strength strength_of,
                   std::vector<float>& strengths) {
  strengths.resize(all.size());
  std::ranges::transform(all, strengths.begin(), [&](const Related& each) {
    const float strength = strength_of(each);
    return each.own == 0 ? strength : kNotWanted;
  });
}

}  // namespace

PastEvents past_of(const data::Interactions& log, int32_t user, int64_t end, bool baskets) {
  const int64_t length = end - log.offsets[user];
  return {log.items_of(user).first(length), log.times_of(user).first(baskets ? length : 0)};
}

float Relater::add_events(const ItemCounts& counts, PastEvents past) {
  float baskets = 0;
  float slow = 1, middle = 1, fast = 1;
  const int64_t last = std::ssize(past.items) - 1;
  for (const int32_t item : past.items.last(std::min(last + 1, kLinkedEvents)))
    prefetch(counts.links_of(item));
  for (int64_t event = last; event >= 0 && event > last - kOwnEvents; --event) {
    Related& own = sums_[past.items[event]];
    own.own += 1;
    own.own_recent += slow;
    own.own_latest += fast;
    if (event > last - kLinkedEvents) {
      const Four first{fast, fast, slow, fast}, second{middle, middle, slow * slow, 1};
      sums_.add_each(counts.links_of(past.items[event]), [=](Related& linked, const Link& link) {
        // The second four sums grow by follows, precedes, together squared, and 1.
        const Four weights = link_weights(link);
        const Four squared =
            weights * __builtin_shufflevector(weights, Four{1, 1, 1, 1}, 4, 5, 2, 7);
        const auto [one, other] = link_sums(linked);
        set_link_sums(linked, {one + first * weights,
                               other + second * __builtin_shufflevector(squared, Four{1, 1, 1, 1},
                                                                        0, 1, 2, 7)});
      });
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
  set_strengths(
      all, [](const Related& each) { return each.by_rules(); }, strengths_);
  find_strongest(strengths_, kSecondSteps, places_);
  for (const int32_t place : places_) prefetch(counts.links_of(all[place].item));
  for (const int32_t place : places_) {
    const float weight = strengths_[place];
    sums_.add_each(counts.links_of(all[place].item), [weight](Related& linked, const Link& link) {
      linked.two_links += weight * link.ordered();
    });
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
  set_strengths(
      all,
      [=](const Related& each) {
        return each.by_rules() + of_together * each.together + of_two_links * each.two_links;
      },
      strengths_);
  find_strongest(strengths_, kMostLinkedItems, places_);
  // The user's own items, gathered without a branch, and then the strongest of the others.
  chosen_.resize(all.size() + 1);
  size_t count = 0;
  for (int32_t place = 0; place < std::ssize(all); ++place) {
    chosen_[count].place = place;
    count += strengths_[place] == kNotWanted ? 1 : 0;
  }
  for (const int32_t place : places_) chosen_[count++].place = place;
  chosen_.resize(count);
  for (PlacedItem& each : chosen_) each.item = all[each.place].item;
  sort_by_item(chosen_, counts.events.size(), scratch_);

  relations.items.reserve(count);
  relations.related.reserve(count);
  for (const auto [item, place] : chosen_) {
    relations.items.push_back(item);
    relations.related.push_back(all[place]);
  }
  return relations;
}

}  // namespace hastu::signals
