// Training and using models that have dynamic tables.
#include <gmock/gmock.h>

#include <algorithm>

#include "core/error.h"
#include "data/log/log.h"
#include "infer/responder.h"
#include "infer/score/label_head.h"
#include "train/evaluation/ranking_metrics.h"
#include "train/training_fixture.h"

namespace hastu::train {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Ids = std::vector<std::string>;

// The users that are tested were never trained on, so their traits can only be read from their
// histories. With a tenth of the labels flipped, the best possible AUC is 0.9.
TEST_F(Training, RankingLearnsFromItemsAndFromHistories) {
  train_in("run", ranking_run({"TrainerArgs.num_epochs=10", "DatasetArgs.split=by_users",
                               "DatasetArgs.test_fraction=0.4"},
                              labelled_log(200)));
  EXPECT_THAT(latest_test("run").auc, Each(::testing::Gt(0.82)));
}

// The standard error of an AUC from 1,200 events is 0.017.
TEST_F(Training, WithShuffledLabelsAucIsAHalf) {
  const Result result =
      train_in("run", ranking_run({"TrainerArgs.num_epochs=4", "DatasetArgs.shuffle_labels=True"},
                                  labelled_log(300)));
  for (const std::optional<double> auc : latest_test("run").auc) EXPECT_NEAR(*auc, 0.5, 0.05);
  EXPECT_THAT(result.text, HasSubstr("shuffled"));
  check_same_log(load("run"), labelled_log(300), "same.csv");
}

TEST_F(Training, HeldOutEventsDoNotReachTraining) {
  const Overrides validated{"DatasetArgs.validation=True"};
  data::Interactions edited = labelled_log();
  for (int32_t user = 1; user <= edited.user_count(); ++user) {
    for (int64_t event = edited.offsets[user] - 8; event < edited.offsets[user]; ++event) {
      edited.labels[event] ^= 3;
      edited.items[event] = edited.actions->values[event] = 0;
    }
  }
  train_in("original", ranking_run(validated));
  train_in("edited", ranking_run(validated, edited));
  expect_same_model("original", "edited");
  EXPECT_NE(latest_test("original"), latest_test("edited"));
}

TEST_F(Training, RankingResumesExactlyThroughEvictions) {
  for (const std::string eviction : {"lru", "lfu"}) {
    const Overrides tight{"item/DynamicEmbeddingArgs.item_vocab_size_or_capacity=32",
                          "DynamicEmbeddingArgs.evict_strategy=" + eviction,
                          "TrainerArgs.train_batch_size=2"};
    train_in(eviction, ranking_run(tight, labelled_log(8)));
    EXPECT_GT(load(eviction).state.finished.back().tables.at("item").evicted, 0);
    EXPECT_EQ(train_step_by_step("broken-" + eviction, ranking_run(tight, labelled_log(8))), 8);
    expect_same_model(eviction, "broken-" + eviction);
    EXPECT_EQ(latest_test(eviction), latest_test("broken-" + eviction));
  }
}

TEST_F(Training, AnOverflowingTableIsReported) {
  train_in("run", ranking_run({"item/DynamicEmbeddingArgs.item_vocab_size_or_capacity=8"}));
  EXPECT_THAT(notes_, HasSubstr("the table 'item' overflowed"));
  EXPECT_THAT(read_text(scratch_ / "run/report.html", 1 << 20), HasSubstr("got no row"));
}

TEST_F(Training, SeveralTasksTrainOnKuaiRand) {
  const auto path = test::test_data("data/kuairand/subset.tsv.xz");
  if (!path) GTEST_SKIP() << "HASTU_TEST_DATA is not set";
  const data::ReadOptions options{.columns = "time=time_ms,label=label+is_click+long_view",
                                  .needs_labels = true};
  train_in("run", ranking_run({"TrainerArgs.num_epochs=4", "DatasetArgs.max_history_seqlen=30"},
                              data::read_log(*path, options).interactions));
  EXPECT_THAT(latest_test("run").auc,
              ::testing::AllOf(::testing::SizeIs(3), Each(::testing::Gt(0.6))));
}

infer::Responder responder_of(const store::StoredModel& stored, data::Interactions log) {
  return {{stored.load(Device::cpu()), stored.vocabulary, std::move(log)}, {.batch = 8, .top = 3}};
}

Answer answer_to(infer::Responder& responder, const Request& request) {
  const bool ranks = !request.candidates.empty();
  return responder.answer(ranks ? infer::Action::kRank : infer::Action::kRecommend,
                          {&request, 1})[0];
}

class Ranker : public Training, public ::testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(
    , Ranker,
    ::testing::Values("DatasetArgs.max_num_candidates=4", "DatasetArgs.max_num_candidates=0",
                      "NetworkArgs.target_group_size=2", "NetworkArgs.use_time_encoding=True",
                      "NetworkArgs.time_bias=own_event", "NetworkArgs.embeddings=dense",
                      "RankingArgs.loss_on_history=False"));

TEST_P(Ranker, AgreesWithEvaluationInAnyOrderAndCompany) {
  train_in("run", ranking_run({GetParam()}));
  const train::Run run = load("run");
  const auto model = stored("run").load(Device::cpu());

  // The first test event of the last user, as a candidate after the events before it.
  const model::Window window = split_of(run.log, run.config).test.windows.back();
  const int64_t event = ranked_by(window).begin;
  data::Interactions before = run.log;
  before.offsets.back() = event;
  data::Interactions same_time = run.log;
  std::fill(same_time.times.begin() + event, same_time.times.end(), run.log.times[event - 1]);
  std::vector<float> expected = infer::probabilities_of(
      *run.config.model.ranking,
      infer::WindowScorer(*model, run.log.item_ids)
          .logits(model::Events(Device::cpu(), run.config.model, same_time), {&window, 1}));
  expected.resize(2);

  infer::Responder responder = responder_of(stored("run"), before);
  const auto rank = [&](const Ids& candidates) {
    const std::string user(run.log.user_ids[window.sample]);
    return answer_to(responder, {.user = user, .candidates = candidates});
  };
  const auto scores_among = [&](const Ids& candidates, size_t place) {
    const std::vector<float> scores = rank(candidates).scores;
    EXPECT_EQ(scores.size(), 2 * candidates.size());
    return std::vector{scores.at(2 * place), scores.at(2 * place + 1)};
  };
  const std::string item(run.log.item_ids[run.log.items[event]]);
  EXPECT_LT(test::max_difference(scores_among({item}, 0), expected), 1e-5);
  const Ids crowd{"item1", "new", "item2", "item3", "item4", item, "item5"};
  EXPECT_LT(test::max_difference(scores_among(crowd, 5), expected), 1e-5);
  EXPECT_LT(test::max_difference(scores_among(crowd, 1), scores_among({"other"}, 0)), 1e-5);
  EXPECT_GT(test::max_difference(scores_among(crowd, 0), scores_among(crowd, 2)), 1e-4);
  EXPECT_THAT(rank(crowd).unknown_items, ElementsAre("new"));
}

TEST_F(Training, RetrievalWithFeaturesResumesAndRecommends) {
  const auto fresh = [] {
    return new_run(config_with(kSmallRetrieval + Overrides{"NetworkArgs.embeddings=dynamic",
                                                           "DatasetArgs.split=by_users",
                                                           "TrainerArgs.num_epochs=1"}),
                   labelled_log(), {});
  };
  train_in("unbroken", fresh());
  train_step_by_step("broken", fresh());
  expect_same_model("unbroken", "broken");

  const train::Run run = load("unbroken");
  const auto model = stored("unbroken").load(Device::cpu());
  EXPECT_EQ(evaluate_on_other_log(*model, {}, run.config, run.vocabulary, run.log, {})->model->test,
            latest_test("unbroken"));
  infer::Responder responder = responder_of(stored("unbroken"), run.log);
  std::vector<Request> requests;
  for (const char* user : {"0", "1", "2", "3", "4"}) requests.push_back({.user = user, .top = 3});
  const Answer alone = answer_to(responder, requests[4]);
  EXPECT_EQ(responder.answer(infer::Action::kRecommend, requests)[4].items, alone.items);
  const auto scores_after = [&](const Ids& actions) {
    const History history{.items = {"item1", "item2"}, .actions = actions};
    return answer_to(responder, {.history = history, .top = 3}).scores;
  };
  EXPECT_NE(scores_after({"0", "1"}), scores_after({}));
  EXPECT_EQ(scores_after({"0.0", "1,00"}), scores_after({"0", "1"}));
  EXPECT_THROW(scores_after({"0", "unheard-of"}), InputError);
}

}  // namespace
}  // namespace hastu::train
