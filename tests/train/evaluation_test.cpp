#include "train/evaluation.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "data/log.h"
#include "data/synthetic.h"
#include "support/fixtures.h"

namespace hastu::train {
namespace {

using ::testing::ElementsAre;

// One user a string, one item a letter.
data::Interactions log_of(const std::vector<std::string>& histories) {
  data::Interactions log;
  for (const std::string& history : histories) {
    log.user_ids.add(std::to_string(log.user_count()));
    for (const char& item : history) log.items.push_back(log.item_ids.add({&item, 1}));
    log.offsets.push_back(std::ssize(log.items));
  }
  return log;
}

// "inputs>target" for each window.
std::vector<std::string> spell(const std::vector<model::Window>& windows,
                               const data::Interactions& log) {
  std::vector<std::string> texts;
  for (const model::Window& window : windows) {
    std::string& text = texts.emplace_back();
    for (int32_t event = 0; event <= window.length; ++event) {
      if (event == window.length) text += '>';
      text += log.item_ids[log.items[window.first + event]];
    }
  }
  return texts;
}

TEST(Split, HoldsOutTheLastEventAndCountsShortUsers) {
  const data::Interactions log = log_of({"12345", "6", "78", "abcdefgh"});
  const Split split = leave_last_out(log, 4);
  EXPECT_THAT(spell(split.train, log), ElementsAre("123>4", "cdef>g"));
  EXPECT_THAT(spell(split.test, log), ElementsAre("1234>5", "7>8", "defg>h"));
  EXPECT_EQ(split.dropped_users, 1);
}

TEST(Split, EachEpochHasAPermutationOfItsOwn) {
  const data::Interactions log = data::synthetic_log({.users = 50});
  const std::vector<model::Window> windows = leave_last_out(log, 4).train;
  const auto order = [&](uint64_t seed, int epoch) {
    return spell(shuffled(windows, seed, epoch), log);
  };
  EXPECT_TRUE(std::ranges::is_permutation(order(1, 0), spell(windows, log)));
  EXPECT_EQ(order(1, 3), order(1, 3));
  EXPECT_NE(order(1, 3), order(1, 4));
  EXPECT_NE(order(1, 3), order(2, 3));
}

TEST(Metrics, FollowTheirDefinitions) {
  const Metrics metrics = metrics_of(std::array{1, 10, 11, 201, model::kMissed}, 8);
  EXPECT_THAT(metrics.hit_rate, ElementsAre(2.0 / 8, 3.0 / 8, 3.0 / 8));
  EXPECT_DOUBLE_EQ(metrics.ndcg[0], (1 + 1 / std::log2(11.0)) / 8);
  EXPECT_DOUBLE_EQ(metrics.mrr, (1 + 1.0 / 10 + 1.0 / 11 + 1.0 / 201) / 8);
}

TEST(MostPopular, FollowsTheSeenItemPolicyAndIgnoresTargets) {
  const data::Interactions log = log_of({"aaac", "bbc", "dc", "aba"});  // a 4, b 3, d 1, c 0
  const Split split = leave_last_out(log, 10);
  EXPECT_THAT(most_popular_ranks(log, split.test, model::Removed::kNothing),
              ElementsAre(4, 4, 4, 1));
  EXPECT_THAT(most_popular_ranks(log, split.test, model::Removed::kInputItems),
              ElementsAre(3, 3, 3, model::kMissed));
  EXPECT_EQ(evaluate_baseline(log, split, {}).protocol.repeated_targets, 1);
}

// The expected values come from a separate implementation. It orders equally popular items in
// another way, which may move a few users.
TEST(MostPopular, MatchesKnownValuesOnPublicLogs) {
  for (const auto& [file, hit_rate, ndcg] :
       {std::tuple("data/ml-100k/u.data.xz", 0.0753, 0.0406),
        std::tuple("data/ml-1m/reference_order.csv.xz", 0.0311, 0.0150),
        std::tuple("data/amazon-beauty/train_timed.tsv.xz", 0.0170, 0.0085)}) {
    const auto path = test::test_data(file);
    if (!path) GTEST_SKIP() << "HASTU_TEST_DATA is not set";
    const data::Interactions log = data::read_log(*path).interactions;
    const Metrics metrics = evaluate_baseline(log, leave_last_out(log, 200), {}).most_popular;
    EXPECT_NEAR(metrics.hit_rate[0], hit_rate, 2e-4) << file;
    EXPECT_NEAR(metrics.ndcg[0], ndcg, 2e-4) << file;
  }
}

using Evaluate = test::OnDevice;
INSTANTIATE_TEST_SUITE_P(, Evaluate, test::kEachDevice, test::path_name);

TEST_P(Evaluate, ConstantOrNanScoresEarnNothing) {
  const data::Interactions log = data::synthetic_log({.users = 100, .mean_length = 10});
  const Config config = fit_to_log({}, log.item_count(), true);
  model::Model model(device(), config.model, model::Use::kInference);
  for (const float constant : {0.0F, NAN}) {
    model::NamedArrays weights = model.export_weights();
    for (auto& [name, array] : weights) std::ranges::fill(array.values, constant);
    model.import_weights(weights);
    EXPECT_EQ(evaluate(model, config, log).model->hit_rate[1], 0) << constant;
  }
}

TEST_P(Evaluate, AnotherLogIsMatchedByIdAndItsUnknownItemsAreCounted) {
  const data::Interactions own = log_of({"abcd", "dcba"});
  const Config config = fit_to_log({}, own.item_count(), false);
  const model::Model model(device(), config.model, model::Use::kInference);
  const auto evaluate_on = [&](const std::vector<std::string>& histories) {
    return evaluate_on_other_log(model, config, own.item_ids, log_of(histories));
  };
  EXPECT_EQ(evaluate_on({"dxcba", "abycd"}).model, evaluate(model, config, own).model);

  const Evaluation evaluation = evaluate_on({"axb", "abx", "ya", "a", "x"});
  EXPECT_EQ(evaluation.protocol.users, 3);
  EXPECT_EQ(evaluation.protocol.dropped_users, 2);
  EXPECT_THAT(*evaluation.protocol.unknown, ::testing::FieldsAre(2, 4, 2));
  EXPECT_DOUBLE_EQ(evaluation.model->hit_rate[0], 1.0 / 3);
  EXPECT_THROW(evaluate_on({"xyz"}), InputError);
}

}  // namespace
}  // namespace hastu::train
