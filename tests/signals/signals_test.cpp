#include "signals/signals.h"

#include <gmock/gmock.h>
#include <omp.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "data/datasets/synthetic.h"
#include "data/small_logs.h"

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
  EXPECT_EQ(relations.find(0)->own_latest, relations.find(1)->own_latest);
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
  for (const int32_t item : log.items_of(0)) EXPECT_GT(relations.find(item)->own, 0);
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

// The target is the candidate with the largest third input, and the cosines are noise.
std::vector<Candidate> candidates_for(int examples) {
  std::vector<Candidate> all;
  for (int32_t example = 0; example < examples; ++example) {
    const RandomKey key = RandomKey(5).child(example);
    for (int index = 0; index < 6; ++index) {
      all.push_back({{key.uniform(index), 0, index == 0 ? 1.0F : 0.0F}, example, true, index == 0});
    }
  }
  return all;
}

TEST(Combiner, LearnsWhichSignalCountsAlikeOnAnyNumberOfThreads) {
  const int threads = omp_get_max_threads();
  omp_set_num_threads(1);
  const Combiner combiner = fit_to_candidates(candidates_for(200)).value();
  omp_set_num_threads(3);
  EXPECT_TRUE(fit_to_candidates(candidates_for(200)) == combiner);
  omp_set_num_threads(threads);
  EXPECT_GT(combiner({0.5F, 0, 1}), combiner({0.5F, 0, 0}) + 3);
  EXPECT_FALSE(fit_to_candidates(candidates_for(5)));
}

}  // namespace
}  // namespace hastu::signals
