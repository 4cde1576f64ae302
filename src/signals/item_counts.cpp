#include "signals/item_counts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/portable.h"
#include "signals/sparse_sums.h"

namespace hastu::signals {
namespace {

constexpr int64_t kNearEvents = 50;  // on either side
constexpr int kNearBaskets = 10;     // for `follows` and `precedes`

constexpr int64_t kMostLinks = 1 << 23;  // of all items, so that a large catalogue's have fewer
constexpr float kShrinkage = 5;          // added to counts, so that a rare item's links are weak
constexpr int64_t kRecentEvents = 12;    // of a user, in a log without times
constexpr int32_t kItemsOfATask = 64;

// An event, and how far its user's counted events reach on either side, up to kNearEvents.
struct Occurrence {
  int64_t event : 48;
  uint8_t before, after;
};

// The counted events, item by item.
struct Occurrences {
  std::vector<int64_t> offsets;
  std::vector<Occurrence> all;

  Occurrences(const data::Interactions& log, const data::Parts& parts)
      : offsets(log.item_count() + 1) {
    for (const data::UserParts& user : parts.users) {
      for (int64_t event = user.train.begin; event < user.train.end; ++event) {
        ++offsets[log.items[event]];
      }
    }
    std::inclusive_scan(offsets.begin(), offsets.end(), offsets.begin());
    all.resize(offsets.back());
    for (const data::UserParts& user : parts.users) {
      for (int64_t event = user.train.begin; event < user.train.end; ++event) {
        all[--offsets[log.items[event]]] = {
            event, static_cast<uint8_t>(std::min(event - user.train.begin, kNearEvents)),
            static_cast<uint8_t>(std::min(user.train.end - 1 - event, kNearEvents))};
      }
    }
  }

  std::span<const Occurrence> of(int32_t item) const {
    return std::span(all).subspan(offsets[item], offsets[item + 1] - offsets[item]);
  }
};

// An event counts 1 / e for each eighth of the log's span that has passed since. Without times it
// counts less for each later event of its user.
std::vector<float> count_recent(const data::Interactions& log, const data::Parts& parts,
                                const Occurrences& occurrences) {
  std::vector<double> sums(log.item_count());
  if (!log.has_times()) {
    for (const data::UserParts& user : parts.users) {
      double weight = 1;
      const int64_t first = std::max(user.train.begin, user.train.end - kRecentEvents);
      for (int64_t event = user.train.end - 1; event >= first; --event) {
        sums[log.items[event]] += weight;
        weight *= 0.3;
      }
    }
  } else if (!occurrences.all.empty()) {
    std::vector<int64_t> times(occurrences.all.size());
    std::ranges::transform(occurrences.all, times.begin(),
                           [&](Occurrence each) { return log.times[each.event]; });
    const auto percentile = [&](size_t percent) {  // which a stray time does not move
      const auto place = times.begin() + static_cast<int64_t>(times.size() * percent / 100);
      std::ranges::nth_element(times, place);
      return static_cast<double>(*place);
    };
    const double end = percentile(99);
    const double life = std::max((end - percentile(1)) / 8, 1.0);
    for (const Occurrence each : occurrences.all) {
      sums[log.items[each.event]] +=
          std::exp(std::min(static_cast<double>(log.times[each.event]) - end, 0.0) / life);
    }
  }
  return {sums.begin(), sums.end()};
}

// Counts the links of one item at a time.
class Linker {
 public:
  Linker(const data::Interactions& log, bool baskets, const std::vector<float>& events)
      : log_(log), baskets_(baskets), events_(events) {}

  // Appends the strongest links, and returns the item's repeats.
  float link(int32_t item, std::span<const Occurrence> occurrences, std::vector<Link>& links) {
    sums_.clear(events_.size(), 2 * kNearEvents * occurrences.size());
    float repeats = 0;
    for (const Occurrence occurrence : occurrences) {
      repeats += walk(occurrence.event, -1, occurrence.before, &Link::precedes) ? 1 : 0;
      walk(occurrence.event, 1, occurrence.after, &Link::follows);
    }
    const std::span<Link> all = sums_.touched();
    for (Link& link : all) {
      const float own = events_[item] + kShrinkage;
      const float root = std::sqrt(events_[link.item] + kShrinkage);
      link.follows /= own * std::sqrt(root);
      link.precedes /= own * std::sqrt(root);
      link.adjacent /= own * std::sqrt(root);
      link.together /= std::sqrt(own) * root;
    }
    const int64_t most =
        std::clamp<int64_t>(kMostLinks / std::ssize(events_), 2, kMostLinksOfAnItem);
    const auto end = all.begin() + std::min(most, std::ssize(all));
    keep_strongest(all, end);
    links.insert(links.end(), all.begin(), end);
    return repeats;
  }

 private:
  // Over `steps` events in one direction. Returns whether another basket had the same item.
  bool walk(int64_t from, int direction, int steps, float Link::*weight) {
    bool recurs = false;
    int distance = 0;
    for (int64_t event = from + direction; steps-- > 0; event += direction) {
      if (!baskets_ || log_.times[event] != log_.times[event - direction]) ++distance;
      Link& link = sums_[log_.items[event]];
      link.together += 1;
      if (distance > 0 && distance <= kNearBaskets)
        link.*weight += 1 / static_cast<float>(distance);
      if (distance == 1) link.adjacent += direction > 0 ? 1 : 0.5F;
      recurs = recurs || (distance > 0 && link.item == log_.items[from]);
    }
    return recurs;
  }

  // Moves the strongest before `end`. A weight counts relative to the largest of its kind.
  static void keep_strongest(std::span<Link> all, std::span<Link>::iterator end) {
    if (end == all.end()) return;
    float most_ordered = 1e-20F;
    float most_together = 1e-20F;
    for (const Link& link : all) {
      most_ordered = std::max(most_ordered, link.ordered());
      most_together = std::max(most_together, link.together);
    }
    const float share = most_ordered / most_together / 2;
    std::ranges::nth_element(all, end, std::greater(), [share](const Link& link) {
      return link.ordered() + share * link.together;
    });
  }

  const data::Interactions& log_;
  bool baskets_;
  const std::vector<float>& events_;
  SparseSums<Link> sums_;
};

}  // namespace

std::vector<float> count_events(const data::Interactions& log, const data::Parts& parts) {
  std::vector<int64_t> counts(log.item_count());  // a float stops counting at 2^24
  for (const data::UserParts& user : parts.users) {
    for (int64_t event = user.train.begin; event < user.train.end; ++event) {
      ++counts[log.items[event]];
    }
  }
  return {counts.begin(), counts.end()};
}

ItemCounts count_items(const data::Interactions& log, const data::Parts& parts, bool baskets) {
  const int32_t items = log.item_count();
  const Occurrences occurrences(log, parts);
  ItemCounts counts{.events = count_events(log, parts),
                    .recent = count_recent(log, parts, occurrences),
                    .repeats = std::vector<float>(items),
                    .offsets = std::vector<int64_t>(items + 1)};
  std::vector<std::vector<Link>> of_tasks(ceil_div(items, kItemsOfATask));
#pragma omp parallel
  {
    Linker linker(log, baskets, counts.events);
#pragma omp for schedule(dynamic, kItemsOfATask)
    for (int32_t item = 0; item < items; ++item) {
      std::vector<Link>& links = of_tasks[item / kItemsOfATask];
      const int64_t before = std::ssize(links);
      counts.repeats[item] = linker.link(item, occurrences.of(item), links);
      counts.offsets[item + 1] = std::ssize(links) - before;
    }
  }
  std::inclusive_scan(counts.offsets.begin(), counts.offsets.end(), counts.offsets.begin());
  counts.links.reserve(counts.offsets.back());
  for (std::vector<Link>& links : of_tasks) {
    counts.links.insert(counts.links.end(), links.begin(), links.end());
    links = {};
  }
  return counts;
}

}  // namespace hastu::signals
