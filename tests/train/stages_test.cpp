// The auto recipe, on small synthetic logs that each have one thing to learn, or none.
#include "train/stages.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <functional>

#include "core/error.h"
#include "data/datasets/synthetic.h"
#include "infer/responder.h"
#include "train/training_fixture.h"

namespace hastu::train {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

// Narrow, so as to be quick.
const Overrides kNarrow{"TrainerArgs.recipe=auto", "NetworkArgs.hidden_size=16",
                        "NetworkArgs.num_layers=1"};
const Overrides kBrief =
    kNarrow + Overrides{"TrainerArgs.num_epochs=3", "TrainerArgs.train_batch_size=32"};
const Overrides kChoosing = kBrief + Overrides{"TrainerArgs.early_stopping_patience=1"};

// `item_of` gets a key of the user, and the event's number. `basket` events have each time.
data::Interactions drawn_log(int users, int events,
                             const std::function<uint32_t(RandomKey, int)>& item_of,
                             int basket = 1) {
  data::Interactions log;
  for (int user = 0; user < users; ++user) {
    log.user_ids.add(std::to_string(user));
    std::vector<uint32_t> items(events);
    for (int event = 0; event < events; ++event)
      items[event] = item_of(RandomKey(11).child(user), event);
    for (int event = 0; event < events; ++event) {
      if (event % basket == 0) std::sort(&items[event], &items[event] + basket);
      log.items.push_back(log.item_ids.add(std::to_string(items[event])));
      log.times.push_back(int64_t{86400} * (event / basket));
    }
    log.offsets.push_back(std::ssize(log.items));
  }
  return log;
}

data::Interactions episodes() {
  return data::synthetic_log({.users = 90, .items = 60, .mean_length = 9});
}

class Stages : public Training {
 protected:
  static train::Run run_on(data::Interactions log, const Overrides& overrides = kBrief) {
    return new_run(config_with(overrides), std::move(log), {.ties = data::Ties::kBasket});
  }

  Evaluation tested(const std::string& name) {
    return evaluate(stored(name, store::Which::kTested), Device::cpu());
  }

  std::vector<std::string> recommended(const std::string& name, const Request& request) {
    const store::StoredModel model = stored(name);
    infer::Responder responder(
        {model.load(Device::cpu()), model.vocabulary, model.read_histories(), "", model.signals()},
        {.top = 10});
    return responder.answer(infer::Action::kRecommend, {&request, 1})[0].items;
  }
};

TEST_F(Stages, StoppingAfterEveryStepChangesNothing) {
  const Overrides overrides =
      kChoosing + Overrides{"TrainerArgs.num_epochs=2", "TrainerArgs.train_batch_size=64"};
  const Result whole = train_in("unbroken", run_on(episodes(), overrides));
  // Each stage has four steps, and one that ends goes on to the next one's first.
  EXPECT_EQ(train_step_by_step("broken", run_on(episodes(), overrides)), 3 * 4 - 2);
  expect_same_model("unbroken", "broken");
  EXPECT_TRUE(stored("broken").signals().of_items);
  EXPECT_EQ(load("broken").state.past.size(), 2);
  EXPECT_FALSE(fs::exists(scratch_ / "broken/best.safetensors"));
  EXPECT_EQ(train_in("broken", load("broken")).text, whole.text);
}

TEST_F(Stages, RankingResumesAlikeAndBeatsHstuAlone) {
  const Overrides ranking = kBrief + Overrides{"RankingArgs.num_tasks=2"};
  train_in("unbroken", run_on(labelled_log(), ranking));
  train_step_by_step("broken", run_on(labelled_log(), ranking));
  expect_same_model("unbroken", "broken");
  const Evaluation evaluation = tested("broken");
  for (int task = 0; task < 2; ++task) {
    EXPECT_GT(evaluation.model->test.auc[task], 0.8);
    EXPECT_LT(evaluation.model->test.log_loss[task], evaluation.hstu_alone->metrics.log_loss[task]);
  }
}

TEST_F(Stages, NothingOfTheTestedModelDependsOnATestEvent) {
  data::Interactions other = episodes();
  for (int32_t user = 0; user < other.user_count(); ++user)
    other.items[other.offsets[user + 1] - 1] = user % 7;
  const Overrides overrides = kChoosing + Overrides{"RetrievalArgs.eval_remove_seen=True"};
  train_in("one", run_on(episodes(), overrides));
  train_in("other", run_on(other, overrides));
  const auto rows_of = [&](const char* name, store::Which which) {
    return stored(name, which).weights().at("item_embedding.weight").collect();
  };
  EXPECT_EQ(rows_of("one", store::Which::kTested), rows_of("other", store::Which::kTested));
  EXPECT_TRUE(stored("one", store::Which::kTested).signals().of_items);
  EXPECT_TRUE(stored("one", store::Which::kTested).signals() ==
              stored("other", store::Which::kTested).signals());
  EXPECT_NE(rows_of("one", store::Which::kBest), rows_of("other", store::Which::kBest));
}

TEST_F(Stages, ThePapersProtocolTrainsOnNoValidationEvent) {
  const auto trained_events = [](const Overrides& overrides, Stage stage) {
    int64_t events = 0;
    for (const data::UserParts& own :
         split_in(stage, run_on(episodes(), kBrief + overrides)).parts.users)
      events += own.train.size();
    return episodes().event_count() - events;
  };
  EXPECT_EQ(trained_events({}, Stage::kChoosing), 2 * 90);
  EXPECT_EQ(trained_events({}, Stage::kTesting), 90 + 45);
  EXPECT_EQ(trained_events({"NetworkArgs.counted_signals=False"}, Stage::kTesting), 90);
  EXPECT_EQ(trained_events({"DatasetArgs.train_on_validation=False"}, Stage::kTesting), 2 * 90);
  EXPECT_EQ(trained_events({}, Stage::kFinal), 0);
}

TEST_F(Stages, TheModelThatAnswersKnowsWhatOnlyTheLatestEventsHave) {
  const auto item_of = [](RandomKey key, int event) {
    return event == 5 && key.below(99, 5) > 0 ? 1000 : key.below(event, 100);
  };
  train_in("run", run_on(drawn_log(200, 6, item_of), kNarrow));
  EXPECT_EQ(recommended("run", {.history = {.items = {"1", "2", "3", "4", "5"}}})[0], "1000");
  EXPECT_LT(tested("run").model->test.at.at(10).hit_rate, 0.1);
}

TEST_F(Stages, UsersOfTwoEventsAreLearntWithoutATest) {
  const Result result = train_in("run", run_on(log_of({"ab", "ab", "cd", "cd", "ef"}), kNarrow));
  EXPECT_THAT(result.text, HasSubstr("There is no test"));
  EXPECT_EQ(recommended("run", {.history = {.items = {"c"}}})[0], "d");
  EXPECT_THROW(tested("run"), InputError);
}

TEST_F(Stages, RepeatsAreOfferedWhereTheLogHasThem) {
  const auto item_of = [](RandomKey key, int event) {
    return key.child(1).below(event, 10) > 0 ? key.below(key.child(2).below(event, 4), 300)
                                             : key.child(3).below(event, 300);
  };
  const data::Interactions log = drawn_log(100, 16, item_of);
  train_in("repeats", run_on(log));
  EXPECT_GT(tested("repeats").model->test.at.at(10).hit_rate, 0.75);
  const std::string usual(log.item_ids[log.items[0]]);
  EXPECT_THAT(recommended("repeats", {.user = "0"}), Contains(usual));
  EXPECT_THAT(recommended("repeats", {.user = "0", .include_seen = false}), Not(Contains(usual)));

  const auto each_once = [](RandomKey key, int event) { return key.below(0, 30) + event; };
  EXPECT_FALSE(run_on(drawn_log(50, 6, each_once)).config.model.offers_seen);
}

// Three standard errors above chance.
TEST_F(Stages, RandomBasketsInTheOrderOfTheirItemsAreAtChance) {
  const auto item_of = [](RandomKey key, int event) { return key.below(event, 200); };
  const data::Interactions log = drawn_log(150, 24, item_of, 8);
  train_in("baskets", run_on(log));
  const Evaluation evaluation = tested("baskets");
  EXPECT_EQ(evaluation.protocol.events, 150 * 8);
  const double bound = 0.05 + 3 * std::sqrt(0.05 * 0.95 / (150 * 8));
  EXPECT_LT(evaluation.model->test.at.at(10).recall, bound);
  for (const Contender& baseline : evaluation.baselines)
    EXPECT_LT(baseline.metrics.at.at(10).recall, bound) << baseline.name;
}

TEST_F(Stages, ShuffledLabelsAreAtChance) {
  train_in("run", run_on(labelled_log(200), kBrief + Overrides{"RankingArgs.num_tasks=2",
                                                               "DatasetArgs.shuffle_labels=True"}));
  const Evaluation evaluation = tested("run");
  for (const std::optional<double> auc : evaluation.model->test.auc) EXPECT_NEAR(*auc, 0.5, 0.06);
}

TEST_F(Stages, EveryEventIsTrainedOn) {
  const auto predicted = [](const train::Run& run) {
    int64_t events = 0;
    for (const model::Window& window : split_in(Stage::kFinal, run).train)
      events += ranked_by(window).size();
    return events;
  };
  const auto item_of = [](RandomKey key, int event) { return key.below(event, 200); };
  EXPECT_EQ(predicted(run_on(drawn_log(3, 1000, item_of))), 3 * 999);
  const train::Run ranking = run_on(labelled_log(), kBrief + Overrides{"RankingArgs.num_tasks=2"});
  EXPECT_EQ(predicted(ranking), ranking.log.event_count());
  EXPECT_EQ(split_in(Stage::kTesting, ranking).trained_users, 60);
}

TEST_F(Stages, AnotherLengthBeginsThemAgainAndTheOldModelAnswersMeanwhile) {
  train_in("unbroken", run_on(episodes(), kBrief + Overrides{"TrainerArgs.num_epochs=4"}));
  train_in("longer", run_on(episodes(), kChoosing));
  const signals::Signals before = stored("longer").signals();
  EXPECT_FALSE(train_in("longer", load("longer", {"TrainerArgs.num_epochs=4"}), at_once).finished);
  EXPECT_TRUE(stored("longer").signals() == before);
  train_in("longer", load("longer"));
  expect_same_model("unbroken", "longer");
}

TEST_F(Stages, ANewerLogAddsToTheHistoriesAndOnlyItsEventsAreTested) {
  const auto item_of = [](RandomKey key, int event) { return key.below(0, 20) + event; };
  train_in("monday", run_on(drawn_log(90, 6, item_of)));
  const auto go_on = [&](const data::Interactions& log) {
    const store::StoredModel monday = stored("monday");
    return continued_run(monday, monday.config, log, {});
  };
  train_in("tuesday", go_on(drawn_log(10, 7, item_of)));
  EXPECT_EQ(stored("tuesday").read_log().event_count(), 90 * 6 + 10);
  const Evaluation evaluation = tested("tuesday");
  EXPECT_EQ(evaluation.protocol.events, 10);
  EXPECT_EQ(evaluation.protocol.learnt_events, 80);
  EXPECT_TRUE(stored("tuesday").signals().of_items);

  EXPECT_THAT(train_in("same", go_on(drawn_log(90, 6, item_of))).text,
              HasSubstr("There is no test"));

  ASSERT_FALSE(train_in("broken", go_on(drawn_log(10, 7, item_of)), at_once).finished);
  fs::remove_all(scratch_ / "monday");
  train_step_by_step("broken", load("broken"));
  expect_same_model("tuesday", "broken");
}

TEST_F(Stages, TheOrderWithinABasketChangesNoAnswer) {
  const auto item_of = [](RandomKey key, int event) { return key.below(event, 30); };
  train_in("run", run_on(drawn_log(60, 9, item_of, 3)));
  const auto after = [&](std::vector<std::string> items, std::vector<int64_t> times) {
    return recommended("run", {.history = {std::move(items), std::move(times)}});
  };
  EXPECT_EQ(after({"1", "2", "3", "4"}, {5, 9, 9, 9}), after({"1", "4", "2", "3"}, {5, 9, 9, 9}));
  EXPECT_NE(after({"1", "2", "3", "4"}, {}), after({"1", "4", "2", "3"}, {}));
}

TEST_F(Stages, DynamicTablesLearnTheNextBasket) {
  const auto item_of = [](RandomKey key, int event) {
    return (key.below(0, 20) + event / 2) % 20 * 2 + event % 2;
  };
  train_in("run", run_on(drawn_log(100, 10, item_of, 2),
                         kNarrow + Overrides{"NetworkArgs.embeddings=dynamic",
                                             "TrainerArgs.num_epochs=6"}));
  EXPECT_GT(tested("run").hstu_alone->metrics.at.at(10).recall, 0.8);
}

}  // namespace
}  // namespace hastu::train
