#include "train/evaluation/evaluation.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/random.h"
#include "data/datasets/synthetic.h"
#include "data/log/log.h"
#include "train/evaluation/baselines.h"
#include "train/evaluation/ranking_metrics.h"
#include "train/evaluation/retrieval_metrics.h"
#include "train/training_fixture.h"

namespace hastu::train {
namespace {

using store::Metrics;
using ::testing::ElementsAre;

TEST(Metrics, FollowTheirDefinitions) {
  infer::Predictions predictions;
  for (int64_t index = 0; index < 5; ++index)
    predictions.all.push_back({.first_target = index, .targets = 1, .wanted = 1});
  const Metrics metrics =
      metrics_of(predictions, std::array{1, 10, 11, 201, ops::kMissed}, 8,
                 cutoffs_of(config_with({"RetrievalArgs.eval_metrics=['HR@1']"})));
  EXPECT_EQ(metrics.at.at(1).hit_rate, 1.0 / 8);
  EXPECT_EQ(metrics.at.at(10).hit_rate, 2.0 / 8);
  EXPECT_EQ(metrics.at.at(200).hit_rate, 3.0 / 8);
  EXPECT_DOUBLE_EQ(metrics.at.at(10).ndcg, (1 + 1 / std::log2(11.0)) / 8);
  EXPECT_DOUBLE_EQ(metrics.mrr, (1 + 1.0 / 10 + 1.0 / 11 + 1.0 / 201) / 8);
}

TEST(Metrics, OfABasketAreOverAllOfItsItems) {
  const infer::Predictions predictions{.all = {{.targets = 3, .wanted = 4}}};  // one is unknown
  const Metrics metrics = metrics_of(predictions, std::array{3, 20, 2}, 1, {2, 10});
  const auto gain = [](double rank) { return 1 / std::log2(rank + 1); };
  EXPECT_DOUBLE_EQ(metrics.at.at(2).ndcg, gain(2) / (gain(1) + gain(2)));
  EXPECT_DOUBLE_EQ(metrics.at.at(10).ndcg,
                   (gain(2) + gain(3)) / (gain(1) + gain(2) + gain(3) + gain(4)));
  EXPECT_EQ(metrics.at.at(10).hit_rate, 1);
  EXPECT_EQ(metrics.at.at(10).recall, 0.5);
  EXPECT_EQ(metrics.mrr, 0.5);
}

std::vector<infer::Ranks> baselines_of(const data::Interactions& log, const Split& split,
                                       model::Removed removed) {
  return baseline_ranks(infer::predictions_of(log, split.test.windows, false), removed,
                        signals::count_items(log, split.parts, false));
}

std::vector<int32_t> most_popular_ranks(const data::Interactions& log, const Split& split,
                                        model::Removed removed) {
  return baselines_of(log, split, removed)[0].of_targets;
}

TEST(Details, FollowTheirDefinitions) {
  const data::Interactions log = log_of({"aaaaaab", "ac"});
  const infer::Predictions predictions =
      infer::predictions_of(log, split_of(log, {}).test.windows, false);
  infer::Ranks ranks{{1, 11}, std::vector(2 * kListLength, ops::kNoItem)};
  ranks.best[0] = 1;
  ranks.best[kListLength] = 0;
  const Details details = details_of(predictions, ranks, std::array{7.0F, 0.0F, 0.0F});
  EXPECT_DOUBLE_EQ(details.ndcg_error, std::sqrt(0.5) / 2);
  EXPECT_DOUBLE_EQ(details.coverage, 2.0 / 3);
  EXPECT_DOUBLE_EQ(details.novelty, (std::log2(10.0 / 1) + std::log2(10.0 / 8)) / 2);
  EXPECT_THAT(details.by_history[0], ::testing::FieldsAre(1, 1, 0));
  EXPECT_THAT(details.by_history[1], ::testing::FieldsAre(5, 1, 1));
  EXPECT_THAT(details.by_popularity[0], ::testing::FieldsAre(0, 2, 0.5));
}

TEST(Baselines, EachFindsWhatItIsFor) {
  const data::Interactions log = log_of({"pppppppq", "xyq", "xyq", "axy", "ooo"});
  const std::vector<infer::Ranks> ranks =
      baselines_of(log, split_of(log, {}), model::Removed::kNothing);
  const auto first_for = [&](int baseline, size_t user) {
    return log.item_ids[ranks[baseline].best[user * kListLength]];
  };
  EXPECT_EQ(first_for(0, 3), "p");
  EXPECT_EQ(first_for(1, 4), "o");
  EXPECT_EQ(first_for(2, 3), "y");
  EXPECT_EQ(ranks[2].of_targets[3], 1);
  EXPECT_NE(first_for(3, 3), "p");
}

TEST(Baselines, ARankIsThePlaceInTheList) {
  const data::Interactions log = data::synthetic_log({.users = 200, .items = 60, .mean_length = 8});
  const Split split = split_of(log, {});
  for (const infer::Ranks& ranks : baselines_of(log, split, model::Removed::kHistory)) {
    for (int32_t user = 0; user < log.user_count(); ++user) {
      const auto best = std::span(ranks.best).subspan(size_t{1} * user * kListLength, kListLength);
      const auto place = std::ranges::find(best, log.items_of(user).back()) - best.begin();
      EXPECT_EQ(std::min(ranks.of_targets[user], kListLength + 1), place + 1);
    }
  }
}

TEST(Baselines, DoNotDependOnTheModelsHistoryInStages) {
  const data::Interactions log =
      data::synthetic_log({.users = 100, .items = 60, .mean_length = 20});
  const auto most_popular = [&](const std::string& history) {
    const Config config =
        config_with({"TrainerArgs.recipe=auto", "DatasetArgs.max_history_seqlen=" + history});
    return evaluate_baseline(log, split_of(log, config), config).baselines[0].metrics;
  };
  EXPECT_EQ(most_popular("2"), most_popular("50"));
}

TEST(MostPopular, FollowsTheSeenItemPolicyAndIgnoresTargets) {
  const data::Interactions log = log_of({"aaac", "bbc", "dc", "aba"});  // a 4, b 3, d 1, c 0
  const Split split = split_of(log, {});
  EXPECT_THAT(most_popular_ranks(log, split, model::Removed::kNothing), ElementsAre(4, 4, 4, 1));
  EXPECT_THAT(most_popular_ranks(log, split, model::Removed::kInputItems),
              ElementsAre(3, 3, 3, ops::kMissed));
  EXPECT_EQ(evaluate_baseline(log, split, {}).protocol.repeated_targets, 1);
}

TEST(MostPopular, RemovesOnlyWhatCameBeforeEachTarget) {
  const data::Interactions log = log_of({"aaabbc", "cdbda"});
  const Split split = split_of(log, config_with({"DatasetArgs.split=by_users"}));
  EXPECT_THAT(most_popular_ranks(log, split, model::Removed::kInputItems),
              ElementsAre(3, 2, ops::kMissed, 1));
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
    const Metrics metrics = evaluate_baseline(log, split_of(log, {}), {}).baselines[0].metrics;
    EXPECT_NEAR(metrics.at.at(10).hit_rate, hit_rate, 2e-4) << file;
    EXPECT_NEAR(metrics.at.at(10).ndcg, ndcg, 2e-4) << file;
  }
}

TEST(Auc, IsTheShareOfPairsInOrder) {
  EXPECT_EQ(exact_auc({0.9, 0.2}, {0.8, 0.1}), 0.75);
  const RandomKey key(1);
  std::vector<double> positives(70), negatives(90);
  for (size_t index = 0; index < positives.size(); ++index) positives[index] = key.below(index, 12);
  for (size_t index = 0; index < negatives.size(); ++index)
    negatives[index] = key.below(99 + index, 9);
  double wins = 0;
  for (const double positive : positives) {
    for (const double negative : negatives)
      wins += positive > negative ? 1 : positive == negative ? 0.5 : 0;
  }
  EXPECT_DOUBLE_EQ(*exact_auc(positives, negatives), wins / (70 * 90));
}

TEST(Auc, ConstantOrNanScoresEarnNothing) {
  EXPECT_EQ(exact_auc({3, 3}, {3, 3, 3}), 0.5);
  EXPECT_EQ(exact_auc({NAN, NAN}, {NAN}), 0);
  EXPECT_EQ(exact_auc({1, 1}, {NAN, 0}), 0.5);
  EXPECT_EQ(exact_auc({NAN, 1}, {0, 0}), 0.5);
}

TEST(Auc, IsUndefinedForATaskWithOneClass) {
  const model::RankingHead head{.widths = {2}, .tasks = 2};
  // As probabilities, the first task's scores would both round to 1.
  const Metrics metrics = metrics_of(head, std::array{60.0F, 0.0F, 50.0F, 0.0F}, std::array{3, 2});
  EXPECT_THAT(metrics.auc, ElementsAre(1.0, std::nullopt));
  EXPECT_EQ(metrics.value_of({config::Metric::Kind::kAuc}), 1.0);
  EXPECT_DOUBLE_EQ(*metrics.log_loss[0], 25);
  EXPECT_DOUBLE_EQ(*metrics.log_loss[1], std::log(2.0));
}

TEST(Auc, OfClassesIsTheMeanOfOneAgainstTheRestOnTheSoftmax) {
  const model::RankingHead head{.widths = {3}, .tasks = 1};
  const std::array probabilities{0.7F, 0.2F, 0.1F, 0.2F, 0.5F, 0.3F, 0.3F, 0.1F, 0.6F};
  std::vector<float> logits(9);
  for (size_t index = 0; index < 9; ++index) {  // a row's shift changes no softmax
    logits[index] = std::log(probabilities[index]) + (index >= 6 ? 5.0F : 0.0F);
  }
  const Metrics metrics = metrics_of(head, logits, std::array{0, 1, 1});
  EXPECT_THAT(metrics.auc, ElementsAre((1 + 0.5) / 2));  // class 2 never occurs
  EXPECT_NEAR(*metrics.log_loss[0], -std::log(0.7 * 0.5 * 0.1) / 3, 1e-6);
  EXPECT_LT(test::max_difference(infer::probabilities_of(head, logits),
                                 {probabilities.begin(), probabilities.end()}),
            1e-6);
  EXPECT_THROW(metrics_of(head, logits, std::array{0, 1, 3}), InputError);
}

TEST(MeanBaseline, ReadsTrainingLabelsAlone) {
  const auto baseline_of = [](const std::vector<std::string>& histories) {
    const train::Run run = ranking_run({"DatasetArgs.max_num_candidates=2"}, log_of(histories));
    return evaluate_baseline(run.log, split_of(run.log, run.config), run.config)
        .baselines[0]
        .metrics;
  };
  EXPECT_THAT(baseline_of({"AbXy", "AbXy"}).auc, ElementsAre(0.5));  // x and y are only held out
  EXPECT_THAT(baseline_of({"AbAb", "AbAb"}).auc, ElementsAre(1.0));  // by the item
  EXPECT_THAT(baseline_of({"ABXY", "cdxy"}).auc, ElementsAre(1.0));  // by the user
  // The mean of a is (2 + 5 * 0.5) / (2 + 5), and those of the users are 0.5.
  EXPECT_DOUBLE_EQ(*baseline_of({"AbAb", "AbAb"}).log_loss[0], -std::log(4.5 / 7));
}

using Evaluate = test::OnDevice;
INSTANTIATE_TEST_SUITE_P(, Evaluate, test::kEachDevice, test::path_name);

void fill_weights(model::Model& model, float constant) {
  model::Arrays weights = model.export_weights();
  for (auto& [name, array] : weights) {
    array = model::Array::of(array.shape, std::vector(array.collect().size(), constant));
  }
  model.import_weights(weights);
}

Evaluation evaluation_of(const model::Model& model, const Config& config,
                         const data::Interactions& log) {
  const model::Events events(model.device(), config.model, log);
  return Evaluator(model, config, log, events).evaluate(split_of(log, config));
}

TEST_P(Evaluate, ConstantOrNanScoresEarnNothing) {
  const data::Interactions log = data::synthetic_log({.users = 100, .mean_length = 10});
  const Config config = config::fit({}, model::vocabulary_of(log));
  model::Model retrieving(device(), config.model, model::Use::kInference);
  const train::Run run = ranking_run();
  model::Model ranking(device(), run.config.model, model::Use::kInference);
  for (const float constant : {0.0F, NAN}) {
    fill_weights(retrieving, constant);
    EXPECT_EQ(evaluation_of(retrieving, config, log).model->test.at.at(50).hit_rate, 0) << constant;
    fill_weights(ranking, constant);
    const double auc = std::isnan(constant) ? 0 : 0.5;
    EXPECT_THAT(evaluation_of(ranking, run.config, run.log).model->test.auc, ElementsAre(auc, auc));
  }
}

TEST_P(Evaluate, AnotherLogIsMatchedByIdAndItsUnknownItemsAreCounted) {
  const data::Interactions own = log_of({"abcd", "dcba"});
  const model::Vocabulary vocabulary = model::vocabulary_of(own);
  const Config config = config::fit({}, vocabulary);
  const model::Model model(device(), config.model, model::Use::kInference);
  const auto evaluate_on = [&](const std::vector<std::string>& histories) {
    return evaluate_on_other_log(model, {}, config, vocabulary, log_of(histories), {}).value();
  };
  EXPECT_EQ(evaluate_on({"dxcba", "abycd"}).model, evaluation_of(model, config, own).model);

  const Evaluation evaluation = evaluate_on({"axb", "abx", "ya", "a", "x"});
  EXPECT_EQ(evaluation.protocol.users, 3);
  EXPECT_EQ(evaluation.protocol.dropped_users, 2);
  EXPECT_THAT(*evaluation.protocol.unknown, ::testing::FieldsAre(2, 4, 2));
  EXPECT_DOUBLE_EQ(evaluation.model->test.at.at(10).hit_rate, 1.0 / 3);
  EXPECT_THROW(evaluate_on({"xyz"}), InputError);
}

}  // namespace
}  // namespace hastu::train
