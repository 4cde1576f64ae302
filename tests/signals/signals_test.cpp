#include "signals/signals.h"

#include <gmock/gmock.h>
#include <omp.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "data/datasets/synthetic.h"
#include "data/small_logs.h"
#include "signals/simd_log.h"

namespace hastu::signals {
namespace {

using test::log_of;

data::Parts all_but_the_last(const data::Interactions& log, int held_out) {
  data::Parts parts;
  for (int32_t user = 0; user < log.user_count(); ++user) {
    parts.users.push_back({.train = {log.offsets[user], log.offsets[user + 1] - held_out}});
  }
  return parts;
}

Link link_between(const ItemCounts& counts, int32_t from, int32_t to) {
  const auto found = std::ranges::find(counts.links_of(from), to, &Link::item);
  return found == counts.links_of(from).end() ? Link{to} : *found;
}

// Throws if the item is not related.
Related sums_of_item(const Relations& relations, int32_t item) {
  const auto found = std::ranges::find(relations.related, item, &Related::item);
  return relations.related.at(found - relations.related.begin());
}

TEST(ItemCounts, FollowTheirDefinitions) {
  const data::Interactions log = log_of({"abca", "ab"});
  const ItemCounts counts = count_items(log, all_but_the_last(log, 0), false);
  EXPECT_THAT(counts.events, ::testing::ElementsAre(3, 2, 1));
  EXPECT_FLOAT_EQ(counts.recent[1], 0.3F * 0.3F + 1);
  EXPECT_THAT(counts.repeats, ::testing::ElementsAre(1, 0, 0));
  const Link link = link_between(counts, 0, 1);
  EXPECT_FLOAT_EQ(link.follows, 2 / (8 * std::pow(7.0F, 0.25F)));
  EXPECT_FLOAT_EQ(link.precedes, 0.5F / (8 * std::pow(7.0F, 0.25F)));
  EXPECT_FLOAT_EQ(link.together, 3 / std::sqrt(8.0F * 7));
}

TEST(ItemCounts, NothingFollowsWithinABasket) {
  data::Interactions log = log_of({"abc"});
  log.times = {1, 1, 2};
  const ItemCounts counts = count_items(log, all_but_the_last(log, 0), true);
  EXPECT_EQ(link_between(counts, 0, 1).follows, 0);
  EXPECT_GT(link_between(counts, 0, 1).together, 0);
  EXPECT_GT(link_between(counts, 0, 2).follows, 0);
  EXPECT_EQ(link_between(counts, 0, 2), link_between(counts, 1, 2));

  EXPECT_THAT(counts.recent, ::testing::ElementsAre(::testing::FloatEq(std::exp(-1.0F)),
                                                    ::testing::FloatEq(std::exp(-1.0F)), 1));

  const Relations relations = Relater()(counts, past_of(log, 0, 3, true));
  EXPECT_EQ(relations.baskets, 2);
  EXPECT_EQ(sums_of_item(relations, 0).own_latest, sums_of_item(relations, 1).own_latest);
}

TEST(Signals, NoneSeesAHeldOutEvent) {
  const data::Interactions log = test::labelled_log();
  data::Interactions other = log;
  for (int32_t user = 0; user < log.user_count(); ++user) {
    const int64_t last = log.offsets[user + 1] - 1;
    other.items[last] = (log.items[last] + 1) % log.item_count();
    other.labels[last] ^= 3;
    other.actions->values[last] ^= 1;
  }
  const data::Parts parts = all_but_the_last(log, 1);
  EXPECT_TRUE(count_items(log, parts, false) == count_items(other, parts, false));
  const model::ModelConfig config{
      .schema = {.features = {{"item"}, {"reaction", model::Scope::kEvent}}},
      .ranking = {{.widths = {2}, .tasks = 2}}};
  EXPECT_TRUE(count_labels(config, log, parts) == count_labels(config, other, parts));

  const data::Parts all = all_but_the_last(log, 0);
  EXPECT_FALSE(count_items(log, all, false) == count_items(other, all, false));
  EXPECT_FALSE(count_labels(config, log, all) == count_labels(config, other, all));
}

TEST(ItemCounts, KeepABoundedNumberOfLinks) {
  const data::Interactions log =
      data::synthetic_log({.users = 300, .items = 2000, .mean_length = 60});
  const ItemCounts counts = count_items(log, all_but_the_last(log, 0), false);
  size_t most = 0;
  for (int32_t item = 0; item < log.item_count(); ++item)
    most = std::max(most, counts.links_of(item).size());
  EXPECT_EQ(most, 128);
  const Relations relations = Relater()(counts, past_of(log, 0, log.offsets[1], false));
  EXPECT_LE(std::ssize(relations.related), 192 + log.length(0));
  for (const int32_t item : log.items_of(0)) EXPECT_GT(sums_of_item(relations, item).own, 0);
}

TEST(Combiner, HasTheGradientOfFiniteDifferences) {
  const RandomKey key(3);
  FlatCombiner weights{};
  Inputs inputs{};
  for (size_t index = 0; index < weights.size(); ++index)
    weights[index] = key.uniform(index) - 0.5F;
  for (size_t index = 0; index < inputs.size(); ++index)
    inputs[index] = key.child(0).uniform(index);
  Combiner gradient;
  std::bit_cast<Combiner>(weights).backward(inputs, 2, gradient);
  for (size_t index = 0; index < weights.size(); ++index) {
    const auto moved_by = [&](float step) {
      FlatCombiner moved = weights;
      moved[index] += step;
      return std::bit_cast<Combiner>(moved)(inputs);
    };
    EXPECT_NEAR(std::bit_cast<FlatCombiner>(gradient)[index],
                2 * (moved_by(1e-3F) - moved_by(-1e-3F)) / 2e-3F, 2e-3)
        << index;
  }
}

TEST(Combiner, TreatsABlockAsItDoesEachOfItsItems) {
  const RandomKey key(4);
  FlatCombiner weights{};
  for (size_t index = 0; index < weights.size(); ++index)
    weights[index] = key.uniform(index) - 0.5F;
  const auto combiner = std::bit_cast<Combiner>(weights);
  InputBlock block{};
  Lanes derivatives{}, results{};
  Combiner of_each, of_block;
  for (int lane = 0; lane < kLanes; ++lane) {
    Inputs inputs{};
    for (int input = 0; input < kInputs; ++input)
      block[input][lane] = inputs[input] = key.child(lane).uniform(input);
    derivatives[lane] = key.child(lane).uniform(kInputs) - 0.5F;
    results[lane] = combiner(inputs);
    combiner.backward(inputs, derivatives[lane], of_each);
  }
  combiner.backward(block, derivatives, of_block);
  EXPECT_THAT(combiner(block), ::testing::Pointwise(::testing::FloatNear(1e-5F), results));
  EXPECT_THAT(
      std::bit_cast<FlatCombiner>(of_block),
      ::testing::Pointwise(::testing::FloatNear(1e-5F), std::bit_cast<FlatCombiner>(of_each)));
}

TEST(SimdLog, IsTheLogarithm) {
  for (int step = -3000; step <= 3000; ++step) {
    const auto x = static_cast<float>(std::exp(step / 37.0));
    EXPECT_NEAR(simd_log(x), std::log(double{x}), 3e-7 * std::abs(std::log(x)) + 1e-9) << x;
  }
}

TEST(Strongest, AreThoseThatSortingFinds) {
  for (int seed = 0; seed < 200; ++seed) {
    const RandomKey key(seed);
    std::vector<float> strengths(key.bits(0) % 70);
    std::vector<std::pair<float, int32_t>> sorted;
    for (int32_t place = 0; place < std::ssize(strengths); ++place) {
      strengths[place] =
          static_cast<float>(key.bits(place + 2) % 20) - 1;  // with ties and kNotWanted
      if (strengths[place] != kNotWanted) sorted.emplace_back(strengths[place], place);
    }
    const size_t count = 1 + key.bits(1) % 40;
    std::ranges::sort(sorted, std::greater());
    sorted.resize(std::min(sorted.size(), count));
    std::vector<int32_t> wanted, places;
    for (const auto& [strength, place] : sorted) wanted.push_back(place);
    std::ranges::sort(wanted);
    find_strongest(strengths, static_cast<int32_t>(count), places);
    EXPECT_EQ(places, wanted) << seed;
  }
}

// The target is the candidate with the largest third input, and the cosines are noise.
std::vector<Choice> choices_for(int examples) {
  std::vector<Choice> all;
  for (int32_t example = 0; example < examples; ++example) {
    InputBlock block{};
    for (int lane = 0; lane < 6; ++lane) block[0][lane] = RandomKey(5).child(example).uniform(lane);
    block[2][0] = 1;
    all.push_back({.blocks = {block}, .combined = 6, .targets = {0}});
  }
  return all;
}

TEST(Combiner, LearnsWhichSignalCountsAlikeOnAnyNumberOfThreads) {
  const int threads = omp_get_max_threads();
  omp_set_num_threads(1);
  const Combiner combiner = fit_to_choices(choices_for(200)).value();
  omp_set_num_threads(3);
  EXPECT_TRUE(fit_to_choices(choices_for(200)) == combiner);
  omp_set_num_threads(threads);
  EXPECT_GT(combiner(Inputs{0.5F, 0, 1}), combiner(Inputs{0.5F, 0, 0}) + 3);
  EXPECT_FALSE(fit_to_choices(choices_for(5)));
}

}  // namespace
}  // namespace hastu::signals
