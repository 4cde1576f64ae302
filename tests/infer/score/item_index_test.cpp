// A retrieval model's scores, in evaluation and in answers.
#include "infer/score/item_index.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <numeric>
#include <string>

#include "core/error.h"
#include "infer/responder.h"
#include "infer/trained.h"
#include "infer/window_scorer.h"
#include "model/combination_rig.h"
#include "model/feature_rig.h"
#include "model/plain_rig.h"
#include "model/retrieval_rig.h"
#include "support/fixtures.h"

namespace hastu::infer {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;
using namespace model;
using namespace test;

// One model, asked in both ways about one log.
struct Asked {
  Asked(std::unique_ptr<Model> owned, data::Interactions from, int top = 0)
      : log(std::move(from)),
        model(*owned),
        events(model.device(), model.config(), log),
        scorer(model, log.item_ids),
        responder({std::move(owned), vocabulary_of(log)},
                  {.batch = 32, .top = top > 0 ? top : log.item_count()}) {}

  std::vector<int32_t> ranks(const std::vector<Window>& windows, Removed removed) {
    return target_ranks(scorer, events, log, windows, removed);
  }
  Request request(const Window& window) const { return request_for(model.config(), log, window); }
  Answer recommend(const Request& request) {
    return responder.answer(Action::kRecommend, std::span(&request, 1))[0];
  }
  std::vector<Answer> recommend(
      const std::vector<Window>& windows,
      const std::function<void(Request&)>& adjust = [](Request&) {}) {
    std::vector<Request> requests;
    for (const Window& window : windows) adjust(requests.emplace_back(request(window)));
    return responder.answer(Action::kRecommend, requests);
  }

  std::vector<float> by_item(const Answer& everything) const {
    std::vector<float> scores(everything.items.size());
    for (size_t at = 0; at < scores.size(); ++at) {
      scores.at(log.item_ids.find(everything.items[at]).value_or(-1)) = everything.scores[at];
    }
    return scores;
  }

  data::Interactions log;
  const Model& model;
  Events events;
  WindowScorer scorer;
  Responder responder;
};

class ItemRanks : public OnDevice {
 protected:
  std::unique_ptr<Model> model_with(const ModelConfig& config, const NamedArrays& weights) const {
    auto model = std::make_unique<Model>(device(), config, Use::kInference);
    model->import_weights(streamed(weights));
    return model;
  }
  Asked lively(const ModelConfig& config, const TinyLog& log) const {
    return {model_with(config, lively_weights(config)),
            log.interactions(config.schema.item().values)};
  }
  double score_error() const { return device().is_cuda() ? 0.01 : 1e-5; }

  // Allows any order among the scores within `error` of the target's.
  static void expect_rank(int32_t rank, std::span<const float> scores, float target, double error) {
    const auto above = [&](double bar) {
      return std::ranges::count_if(scores, [&](float score) { return score >= bar; });
    };
    EXPECT_GE(rank, error > 0 ? above(target + error) + 1 : above(target));
    EXPECT_LE(rank, above(target - error));
  }
};
INSTANTIATE_TEST_SUITE_P(, ItemRanks, kEachKernel, path_name);

TEST_P(ItemRanks, ScoresFollowThePapersFormulas) {
  for (const TimeBias time_bias : {TimeBias::kOwnEvent, TimeBias::kNextEvent}) {
    ModelConfig config = smooth_config();
    config.time_bias = time_bias;
    const TinyLog log = random_log(45, {70, 1, 9});
    Asked asked = lively(config, log);
    const std::vector<Answer> found = asked.recommend(log.windows);
    for (const Window& window : log.tests()) {
      const Answer& answer = found.at(window.sample);
      EXPECT_TRUE(std::ranges::is_sorted(answer.scores, std::greater<>()));
      EXPECT_LE(max_difference(asked.by_item(answer), plain_scores(asked.model, asked.log, window)),
                score_error())
          << "user " << window.sample;
    }
  }
}

TEST_P(ItemRanks, AnySchemaFollowsThePlainFormulas) {
  const data::Interactions log = featured_log(45, {60, 1, 9});
  for (const auto& [name, config] : retrieval_combinations()) {
    auto model = std::make_unique<Model>(device(), fitted(config, log), Use::kTraining);
    enliven(*model, log);
    Asked asked(std::move(model), log);
    const std::vector<Window> windows = whole_windows(log, config);
    const std::vector<Answer> answers = asked.recommend(windows);
    const auto ranks = asked.ranks(windows, Removed::kNothing);
    ASSERT_EQ(ranks.size(), 70U);
    auto rank = ranks.begin();
    for (const Window& window : windows) {
      SCOPED_TRACE(testing::Message() << name << ", user " << window.sample);
      const std::vector<float> all = plain_scores(asked.model, log, window);
      EXPECT_LE(max_difference(asked.by_item(answers[window.sample]),
                               {all.end() - log.item_count(), all.end()}),
                score_error());
      for (int64_t event = 0; event < window.length; ++event) {
        const auto scores = std::span(all).subspan(event * log.item_count(), log.item_count());
        expect_rank(*rank++, scores, scores[log.items[window.first + event + 1]],
                    2 * score_error());
      }
    }
  }
}

// More users than one batch holds, and then more items than one chunk of scores does.
TEST_P(ItemRanks, AUserAloneOrAmongManyGetsTheSameAnswer) {
  for (const auto& [items, users] : {std::pair{45, 2500}, {1'100'000, 70}}) {
    ModelConfig config = smooth_config();
    config.schema = dense_items(items);
    config.width = 8;
    std::vector<int> lengths(users);
    for (int user = 0; user < users; ++user) lengths[user] = user % 50 == 0 ? 150 : 1 + user % 7;
    const TinyLog log = random_log(items, lengths);
    Asked asked(std::make_unique<Model>(device(), config, Use::kInference), log.interactions(items),
                5);
    const auto five_but_the_last = [](Request& request) {
      request.top = 5;
      request.exclude = {request.history.items.back()};
    };
    const auto ranks = asked.ranks(log.tests(), Removed::kInputItems);
    const auto best = asked.recommend(log.windows, five_but_the_last);
    ASSERT_EQ(std::ssize(ranks), users);
    ASSERT_EQ(std::ssize(best), users);
    for (const int user : {0, 17, 50, users - 1}) {
      SCOPED_TRACE(testing::Message() << "user " << user << " of " << users);
      const std::vector<Window> window{log.tests()[user]};
      EXPECT_NEAR(asked.ranks(window, Removed::kInputItems)[0], ranks[user], score_error() * items);
      const Answer alone = asked.recommend(window, five_but_the_last)[0];
      EXPECT_LE(max_difference(alone.scores, best[user].scores), score_error());
    }
  }
}

// A GPU answers with other kernels than it evaluates with, so there near ties may change places.
TEST_P(ItemRanks, ARankIsThePlaceInTheRecommendation) {
  const TinyLog log = random_log(45, {150, 3, 20, 1, 8, 40});
  Asked asked = lively(smooth_config(), log);
  for (const Removed removed : {Removed::kInputItems, Removed::kNothing}) {
    const auto ranks = asked.ranks(log.tests(), removed);
    const auto answers = asked.recommend(log.windows, [&](Request& request) {
      request.include_seen = removed == Removed::kNothing;
    });
    ASSERT_EQ(ranks.size(), log.windows.size());
    for (const Window& window : log.windows) {
      const Answer& best = answers.at(window.sample);
      const auto target = std::ranges::find(
          best.items, asked.log.item_ids[log.items[window.first + window.length]]);
      if (target == best.items.end()) {
        EXPECT_EQ(ranks[window.sample], ops::kMissed);
      } else {
        expect_rank(ranks[window.sample], best.scores, best.scores[target - best.items.begin()],
                    device().is_cuda() ? score_error() : 0);
      }
    }
    EXPECT_EQ(ranks[0] == ops::kMissed, removed == Removed::kInputItems) << "a target seen before";
  }
}

TEST_P(ItemRanks, OnlyTheLatestEventsAreRead) {
  Asked asked = lively(smooth_config(), random_log(45, {400}));
  const auto best = asked.recommend(std::vector<Window>{{0, 400}, {250, 150}});
  EXPECT_LE(max_difference(asked.by_item(best[0]), asked.by_item(best[1])), score_error());
}

TEST_P(ItemRanks, ConstantOrNanWeightsAreNeverPerfect) {
  const ModelConfig config{.schema = dense_items(2), .time_bias = TimeBias::kNone};
  const TinyLog log = random_log(2, {4, 9});
  NamedArrays weights = lively_weights(config);

  std::ranges::fill(weights["item_embedding.weight"].values, 1.0F);
  Asked constant(model_with(config, weights), log.interactions(2));
  EXPECT_THAT(constant.ranks(log.tests(), Removed::kNothing), Each(2));
  EXPECT_THAT(constant.recommend(log.windows)[0].items, ElementsAre("item0", "item1"));

  weights["layers.1.projection.bias"].values[0] = NAN;
  std::unique_ptr<Model> broken = model_with(config, weights);
  WindowScorer scorer(*broken, constant.log.item_ids);
  EXPECT_THAT(target_ranks(scorer, constant.events, constant.log, log.tests()), Each(ops::kMissed));
  EXPECT_THROW(Responder({std::move(broken), vocabulary_of(constant.log)}, {}), InputError);
}

TEST_P(ItemRanks, AFilterLeavesTheOrderOfTheRest) {
  const TinyLog log = random_log(45, {30});
  Asked asked = lively(smooth_config(), log);
  const Request all{
      .history = asked.request(log.windows[0]).history, .top = 45, .include_seen = true};
  Request thirds = all;
  thirds.only.emplace();
  for (int32_t item = 0; item < 45; item += 3) thirds.only->emplace_back(asked.log.item_ids[item]);
  Answer notes;
  const auto query_for = [&](const Request& request) {
    return asked.responder.translator().query_for(Action::kRecommend, request, nullptr, notes);
  };
  std::vector queries{query_for(all), query_for(thirds)};
  std::vector<Scores> found = asked.responder.score(queries);
  std::erase_if(found[0].items, [](int32_t item) { return item % 3 != 0; });
  EXPECT_EQ(found[1].items, found[0].items);

  const Predictions predictions = predictions_of(asked.log, log.tests(), false);
  const Ranks ranks = asked.scorer.rank(asked.events, predictions, Removed::kNothing, nullptr, 16,
                                        queries[1].allowed);
  EXPECT_EQ(ranks.best.back(), ops::kNoItem);
  EXPECT_THAT(std::span(ranks.best).first(15),
              Each(testing::ResultOf([](int32_t item) { return item % 3; }, 0)));
}

TEST_P(ItemRanks, ScoresAreProductsOfTheVectorsThatCanBeRead) {
  const TinyLog log = random_log(45, {30});
  Asked asked = lively(smooth_config(), log);
  const auto width = static_cast<size_t>(asked.model.config().width);
  const std::vector<float> items = asked.responder.predictor().index()->item_vectors(0, 45);
  Answer notes;
  std::vector queries(3, asked.responder.translator().query_for(
                             Action::kRecommend, asked.request(log.windows[0]), nullptr, notes));
  queries[1] = {.top = 45, .similar_to = 7};
  queries[2].wants_vector = true;
  const std::vector<Scores> found = asked.responder.score(queries);
  EXPECT_EQ(found[1].items.at(0), 7);
  ASSERT_EQ(found[2].values.size(), width);
  for (const int query : {0, 1}) {
    const float* const user = query == 0 ? found[2].values.data() : &items[7 * width];
    for (size_t place = 0; place < found[query].items.size(); ++place) {
      const float* const item = &items[found[query].items[place] * width];
      EXPECT_NEAR(found[query].values[place], std::inner_product(user, user + width, item, 0.0),
                  score_error());
    }
  }
}

TEST_P(ItemRanks, RoundedItemsAnswerAsTheirParameterDoes) {
  if (!device().is_cuda()) GTEST_SKIP() << "the CPU searches the parameter itself";
  const ModelConfig config = smooth_config();
  const TinyLog log = random_log(45, {70, 1, 9});
  NamedArrays weights = lively_weights(config);
  Model rounded(device(), config, Use::kInference, nullptr, Start::kRoundedZeros);
  rounded.import_weights(streamed(weights));
  std::unique_ptr<Model> copy = with_item_rows(rounded, 300);
  EXPECT_EQ(copy->parameter_count(),
            model_with(config, weights)->parameter_count() - int64_t{45} * config.width);

  Responder responder({std::move(copy), vocabulary_of(log.interactions(45))}, {.top = 45});
  Asked plain(model_with(config, weights), log.interactions(45));
  for (const Window& window : log.windows) {
    const Request request = plain.request(window);
    EXPECT_LE(max_difference(plain.by_item(responder.answer(Action::kRecommend, {&request, 1})[0]),
                             plain.by_item(plain.recommend(request))),
              score_error());
  }
  weights["item_embedding.weight"].values[3] = NAN;
  EXPECT_THROW(rounded.import_weights(streamed(weights)), InputError);
}

TEST(Recommending, HonoursExclusionsAndRefusesBadRequests) {
  Asked asked(std::make_unique<Model>(Device::cpu(), ModelConfig{.schema = dense_items(4)},
                                      Use::kInference),
              random_log(4, {3}).interactions(4));
  const History history{.items = {"item0", "item1"}, .times = {5, 6}};
  const auto without = [&](std::vector<std::string> excluded) {
    return asked.recommend(
        {.history = history, .exclude = std::move(excluded), .include_seen = true});
  };
  EXPECT_THAT(without({"item3", "item0", "item3"}).items, UnorderedElementsAre("item1", "item2"));
  EXPECT_TRUE(without({"item0", "item1", "item2", "item3"}).items.empty());
  EXPECT_THAT(without({"item1", "item4"}).unknown_items, ElementsAre("item4"));
  EXPECT_TRUE(asked.responder.answer(Action::kRecommend, {}).empty());
  for (const Request& request : {Request{.history = history, .top = 0}, Request{},
                                 Request{.history = {.items = history.items, .times = {5}}},
                                 Request{.history = {.items = {"item4"}}}}) {
    EXPECT_THROW(asked.recommend(request), Refusal);
  }
}

}  // namespace
}  // namespace hastu::infer
