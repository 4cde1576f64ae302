#include "signals/item_signals.h"

#include <algorithm>
#include <cmath>

#include "core/vectorized.h"
#include "signals/simd_log.h"

namespace hastu::signals {
namespace {

constexpr float kPopularityScale = 0.5F;  // which takes the second input to about 1

float popularity_of(float events) {
  return kPopularityScale * simd_log(1 + events);
}

// Gathers related items lane by lane, and makes the combiner's inputs of them all at once.
class RelatedBlock {
 public:
  RelatedBlock(const ItemCounts& counts, const Relations& relations)
      : counts_(counts), relations_(relations) {}

  int size() const { return size_; }

  void add(const Related& related, float score) {
    const int lane = size_++;
    scores_[lane] = score;
    events_[lane] = counts_.events[related.item];
    recent_[lane] = counts_.recent[related.item];
    repeats_[lane] = counts_.repeats[related.item];
    own_[lane] = related.own;
    own_recent_[lane] = related.own_recent;
    own_latest_[lane] = related.own_latest;
    follows_latest_[lane] = related.follows_latest;
    precedes_latest_[lane] = related.precedes_latest;
    adjacent_[lane] = related.adjacent;
    follows_[lane] = related.follows;
    precedes_[lane] = related.precedes;
    together_[lane] = related.together;
    together_squares_[lane] = related.together_squares;
    links_[lane] = related.links;
    two_links_[lane] = related.two_links;
  }

  // Empties it. A score is the cosine plus `of_popularity` times the item's popularity.
  InputBlock take(float of_popularity) {
    size_ = 0;
    return vectorized([=, this] { return inputs_for(of_popularity); });
  }

 private:
  InputBlock inputs_for(float of_popularity) const {
    const Related& largest = relations_.largest;
    const float length = std::sqrt(std::sqrt(relations_.baskets));
    const float per_basket = 1 / std::max(relations_.baskets, 1.0F);
    InputBlock inputs;
    // A sum is given as its share of the user's largest, and as its size.
    const auto add_sum = [&](const Lanes& sums, float most, int share, int size) {
      const float of_share = 2 / std::sqrt(most);
#pragma omp simd simdlen(kLanes)
      for (int lane = 0; lane < kLanes; ++lane) {
        const float root = std::sqrt(sums[lane]);
        inputs[size][lane] = 2 * std::sqrt(root);
        inputs[share][lane] = of_share * root;
      }
    };
    add_sum(follows_latest_, largest.follows_latest, 9, 10);
    add_sum(precedes_latest_, largest.precedes_latest, 11, 11);  // the share overwrites the size
    add_sum(adjacent_, largest.adjacent, 12, 13);
    add_sum(follows_, largest.follows, 14, 15);
    add_sum(precedes_, largest.precedes, 16, 17);
    add_sum(together_, largest.together, 18, 19);
    add_sum(two_links_, largest.two_links, 20, 21);
#pragma omp simd simdlen(kLanes)
    for (int lane = 0; lane < kLanes; ++lane) {
      const float popularity = popularity_of(events_[lane]);
      // Large if several of the history's items agree on it.
      const float agreement = together_[lane] * together_[lane] - together_squares_[lane];
      inputs[0][lane] = kScoreScale * (scores_[lane] - of_popularity * popularity);
      inputs[1][lane] = popularity;
      inputs[2][lane] = length;
      inputs[3][lane] = simd_log(1 + own_[lane]);
      inputs[4][lane] = std::sqrt(own_recent_[lane]);
      inputs[5][lane] = std::sqrt(own_latest_[lane]);
      inputs[6][lane] = 2 * std::sqrt(own_[lane] * per_basket);
      inputs[7][lane] = 4 * repeats_[lane] / (events_[lane] + 5);
      inputs[8][lane] = 2 + simd_log((1 + recent_[lane]) / (1 + events_[lane]));
      inputs[22][lane] = 2 * std::sqrt(std::sqrt(std::sqrt(agreement > 0 ? agreement : 0)));
      inputs[23][lane] = std::sqrt(links_[lane]) / 2;
    }
    return inputs;
  }

  const ItemCounts& counts_;
  const Relations& relations_;
  int size_ = 0;
  Lanes scores_{}, events_{}, recent_{}, repeats_{}, own_{}, own_recent_{}, own_latest_{};
  Lanes follows_latest_{}, precedes_latest_{}, adjacent_{}, follows_{}, precedes_{}, together_{};
  Lanes together_squares_{}, links_{}, two_links_{};
};

}  // namespace

std::vector<float> ItemSignals::priors() const {
  const float weight = second_weight(combiner) / inverse_temperature(combiner);
  std::vector<float> all(counts.events.size());
  std::ranges::transform(counts.events, all.begin(),
                         [weight](float events) { return weight * popularity_of(events); });
  return all;
}

void ItemSignals::add_terms(const Relations& relations, std::span<const int32_t> items,
                            std::span<float> scores) const {
  const float temperature = 1 / inverse_temperature(combiner);
  const float of_popularity = temperature * second_weight(combiner);
  RelatedBlock block(counts, relations);
  std::array<float*, kLanes> owners{};
  const auto add_block = [&] {
    const int size = block.size();
    const Lanes terms = term_of(combiner, block.take(of_popularity));
    for (int lane = 0; lane < size; ++lane) *owners[lane] += temperature * terms[lane];
  };
  for_each_match(items, relations.related, &Related::item, [&](size_t index, size_t place) {
    if (std::isinf(scores[index])) return;
    owners[block.size()] = &scores[index];
    block.add(relations.related[place], scores[index]);
    if (block.size() == kLanes) add_block();
  });
  if (block.size() > 0) add_block();
}

Trending ItemSignals::trending_for(TimedEvents history, TrendReader& read) const {
  if (!is_live() || history.times.empty()) return {};
  Trending trending = read(of_trends->trends, history);
  prepare_blend(of_trends->combiner, counts, history.items.back(), trending);
  return trending;
}

float squashed(float score) {
  return score / (1 + std::abs(score));
}

Choice choice_among(const ItemCounts& counts, const Relations& relations,
                    std::span<const float> related, Cosines others,
                    std::span<const int32_t> targets) {
  Choice choice;
  const auto note_if_target = [&](int32_t item) {
    if (std::ranges::binary_search(targets, item) && counts.events[item] > 0)
      choice.targets.push_back(choice.size());
  };
  RelatedBlock block(counts, relations);
  for (size_t place = 0; place < related.size(); ++place) {
    if (std::isinf(related[place])) continue;
    note_if_target(relations.related[place].item);
    ++choice.combined;
    block.add(relations.related[place], related[place]);
    if (block.size() == kLanes) choice.blocks.push_back(block.take(0));
  }
  if (block.size() > 0) choice.blocks.push_back(block.take(0));
  for (size_t place = 0; place < others.items.size(); ++place) {
    note_if_target(others.items[place]);
    choice.others.push_back(
        {kScoreScale * others.values[place], popularity_of(counts.events[others.items[place]])});
  }
  return choice.targets.empty() ? Choice() : choice;
}

}  // namespace hastu::signals
