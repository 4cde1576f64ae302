// The score with counted signals is the same however it is asked for.
#include <gmock/gmock.h>

#include <algorithm>
#include <bit>

#include "data/datasets/synthetic.h"
#include "infer/responder.h"
#include "model/combination_rig.h"
#include "model/retrieval_rig.h"
#include "support/fixtures.h"

namespace hastu::infer {
namespace {

// A model with initial weights, and a combiner with random ones, which moves scores both ways.
class WithSignals : public test::OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (IsSkipped()) return;
    data::Parts parts;
    for (int32_t user = 0; user < log_.user_count(); ++user) {
      parts.users.push_back({.train = {log_.offsets[user], log_.offsets[user + 1] - 1}});
      const auto length = static_cast<int32_t>(log_.length(user) - 1);
      windows_.push_back({log_.offsets[user], length, user, length - 1});
    }
    signals::FlatCombiner weights{};
    for (size_t index = 0; index < weights.size(); ++index)
      weights[index] = RandomKey(2).uniform(index) - 0.5F;
    auto combiner = std::bit_cast<signals::Combiner>(weights);
    combiner.ceilings.fill(3);
    const model::ModelConfig config{
        .schema = test::dense_items(log_.item_count()), .width = 16, .head_dim = 16};
    responder_.emplace(
        Trained{.model = std::make_unique<model::Model>(device(), config, model::Use::kInference),
                .vocabulary = model::vocabulary_of(log_),
                .signals = {.of_items = {{signals::count_items(log_, parts, false), combiner}}}},
        Limits{.batch = 16, .top = log_.item_count()});
  }

  std::vector<Answer> ask(Action action, const std::function<void(Request&)>& adjust) {
    std::vector<Request> requests;
    for (const model::Window& window : windows_) {
      adjust(requests.emplace_back(
          test::request_for(responder_->trained().model->config(), log_, window)));
    }
    return responder_->answer(action, requests);
  }

  float rounding() const { return device().is_cuda() ? 5e-3F : 1e-5F; }

  data::Interactions log_ = data::synthetic_log({.users = 150, .items = 900, .mean_length = 10});
  std::vector<model::Window> windows_;
  std::optional<Responder> responder_;
};
INSTANTIATE_TEST_SUITE_P(, WithSignals, test::kEachDevice, test::path_name);

TEST_P(WithSignals, TheTopIsTheBestOfAllCandidates) {
  const std::vector<Answer> ranked = ask(Action::kRank, [&](Request& request) {
    for (int32_t item = 0; item < log_.item_count(); ++item)
      request.candidates.emplace_back(log_.item_ids[item]);
    request.candidates.emplace_back("unknown");
  });
  for (const int top : {10, 200}) {  // a GPU has a kernel for each
    const std::vector<Answer> best = ask(Action::kRecommend, [&](Request& request) {
      request.top = top;
      request.include_seen = true;
      request.exclude = {request.history.items.back()};
    });
    for (const model::Window& window : windows_) {
      const Answer& answer = best[window.sample];
      std::vector<float> scores = ranked[window.sample].scores;
      EXPECT_EQ(scores.back(), ops::kUnknownItemScore);
      ASSERT_EQ(std::ssize(answer.items), top);
      for (int place = 0; place < top; ++place) {
        EXPECT_NEAR(answer.scores[place], scores[*log_.item_ids.find(answer.items[place])],
                    rounding());
      }
      scores.erase(scores.begin() + log_.items[window.first + window.length - 1]);
      std::ranges::sort(scores, std::greater());
      EXPECT_LE(test::max_difference(answer.scores, {scores.begin(), scores.begin() + top}),
                rounding());
      EXPECT_TRUE(scores.front() < 1 && scores[scores.size() - 2] > -1);
    }
  }
}

TEST_P(WithSignals, ARankIsThePlaceInTheRecommendation) {
  const Trained& trained = responder_->trained();
  const model::Events events(device(), trained.model->config(), log_);
  WindowScorer scorer(*trained.model, log_.item_ids, /*depth=*/log_.item_count());
  const Predictions predictions = predictions_of(log_, windows_, false);
  const Ranks ranks =
      scorer.rank(events, predictions, model::Removed::kHistory, &*trained.signals.of_items, 1);
  EXPECT_NE(ranks.of_targets,
            scorer.rank(events, predictions, model::Removed::kHistory).of_targets);
  const std::vector<Answer> answers = ask(Action::kRecommend, [&](Request& request) {
    request.top = log_.item_count();
    request.include_seen = false;
  });
  for (int32_t user = 0; user < log_.user_count(); ++user) {
    const Answer& answer = answers[user];
    const auto score_of = [&](int32_t item) {
      return answer.scores.at(std::ranges::find(answer.items, log_.item_ids[item]) -
                              answer.items.begin());
    };
    EXPECT_NEAR(score_of(ranks.best[user]), answer.scores[0], rounding());
    if (ranks.of_targets[user] == ops::kMissed) continue;
    EXPECT_NEAR(score_of(predictions.targets[user]), answer.scores.at(ranks.of_targets[user] - 1),
                rounding());
  }
}

TEST_P(WithSignals, AnEvaluationCanBeInterrupted) {
  const model::Model& model = *responder_->trained().model;
  const model::Events events(device(), model.config(), log_);
  WindowScorer scorer(model, log_.item_ids);
  scorer.stop_when([] { return true; });
  EXPECT_THROW(test::target_ranks(scorer, events, log_, windows_), Interrupted);
  scorer.stop_when({});
  EXPECT_EQ(test::target_ranks(scorer, events, log_, windows_).size(), windows_.size());
}

}  // namespace
}  // namespace hastu::infer
