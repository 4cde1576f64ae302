#include "infer/score/label_head.h"

#include <algorithm>
#include <memory>

#include "core/error.h"
#include "infer/responder.h"
#include "infer/window_scorer.h"
#include "model/combination_rig.h"
#include "model/feature_rig.h"
#include "model/plain_rig.h"
#include "model/retrieval_rig.h"
#include "support/fixtures.h"

namespace hastu::infer {
namespace {

using namespace model;
using namespace test;

class Scoring : public OnDevice {
 protected:
  std::vector<float> logits(const Model& model, const data::Interactions& log,
                            const std::vector<Window>& windows) const {
    return WindowScorer(model, log.item_ids).logits(Events(device(), model.config(), log), windows);
  }
  static std::vector<float> plain(const Model& model, const data::Interactions& log,
                                  const std::vector<Window>& windows) {
    std::vector<float> all;
    for (const Window& window : windows) {
      std::ranges::copy(plain_logits(model, log, window), std::back_inserter(all));
    }
    return all;
  }
  double tolerance() const { return device().is_cuda() ? 0.03 : 2e-5; }  // of the largest logit
};
INSTANTIATE_TEST_SUITE_P(, Scoring, kEachKernel, path_name);

TEST_P(Scoring, MatchesThePlainFormulas) {
  for (const char* recipe : {"candidates", "classes", "bare"}) {
    for (const Precision precision : {Precision::kBfloat16, Precision::kFloat16}) {
      ModelConfig config = feature_recipes().at(recipe);
      config.precision = precision;
      Model model(device(), config, Use::kTraining);
      enliven(model, featured_log(30, {40, 40}));
      const data::Interactions log = featured_log(45, {9, 1, 70, 33});  // some IDs are unknown
      const std::vector<Window> windows = whole_windows(log, config);
      const std::vector<float> expected = plain(model, log, windows);
      const auto tables = model.export_tables();
      EXPECT_LE(max_difference(logits(model, log, windows), expected),
                tolerance() * max_abs(expected))
          << recipe;
      EXPECT_TRUE(model.export_tables() == tables) << "scoring changes no table";
    }
  }
}

TEST_P(Scoring, AnyStorageAndTheTimeBiasMatchThePlainFormulas) {
  for (const auto& [name, config] : ranking_combinations()) {
    data::Interactions log = featured_log(45, {9, 1, 70, 33});
    Model model(device(), fitted(config, log), Use::kTraining);
    enliven(model, log);
    log.items[2] = log.items.back() = log.actions->values[4] = kUnknown;
    for (data::Feature& context : log.contexts) context.values[2] = kUnknown;
    const std::vector<Window> windows = whole_windows(log, config);
    const std::vector<float> expected = plain(model, log, windows);
    EXPECT_LE(max_difference(logits(model, log, windows), expected),
              tolerance() * max_abs(expected))
        << name;
  }
}

TEST_P(Scoring, AnswersWithAnyStorageMatchThePlainFormulas) {
  const data::Interactions log = featured_log(45, {9, 1, 70});
  for (const auto& [name, config] : ranking_combinations()) {
    auto model = std::make_unique<Model>(device(), fitted(config, log), Use::kTraining);
    enliven(*model, log);
    Responder responder({std::move(model), vocabulary_of(log)}, {});
    for (Window window : whole_windows(log, config)) {
      window.unscored = window.length;
      const std::vector<float> expected = plain_logits(*responder.trained().model, log, window);
      const std::vector requests{request_for(config, log, window)};
      EXPECT_LE(max_difference(responder.answer(Action::kRank, requests)[0].scores,
                               probabilities_of(*config.ranking, expected)),
                tolerance() * max_abs(expected))
          << name << ", user " << window.sample;
    }
  }
}

TEST_P(Scoring, NoLabelReachesItsOwnScore) {
  for (const char* recipe : {"candidates", "classes"}) {
    const ModelConfig config = feature_recipes().at(recipe);
    const data::Interactions log = featured_log(45, {14});
    const std::vector<Window> windows = whole_windows(log, config);
    Model model(device(), config, Use::kTraining);
    enliven(model, log);
    const std::vector<float> before = logits(model, log, windows);
    const int outputs = config.ranking->widths.back();

    for (int event = windows[0].unscored; event < log.event_count(); ++event) {
      data::Interactions changed = log;
      changed.labels[event] ^= 7;
      int32_t& action = changed.actions->values[event];
      action = (action + 1) % log.actions->ids.size();
      const std::vector<float> after = logits(model, changed, windows);
      const auto unchanged = std::ranges::mismatch(before, after).in1 - before.begin();
      // A history event's action may reach the next prediction, and a candidate's none.
      const int64_t shielded = event < windows[0].length ? event - windows[0].unscored + 1
                                                         : std::ssize(before) / outputs;
      EXPECT_GE(unchanged / outputs, shielded) << recipe << ", event " << event;
      if (device().is_cuda()) continue;  // where bf16 can round one action's effect away
      EXPECT_EQ(unchanged / outputs, shielded) << recipe << ", event " << event;
    }
  }
}

TEST_P(Scoring, ACandidateDoesNotDependOnItsCompany) {
  const ModelConfig config = feature_recipes().at("candidates");
  const data::Interactions log = featured_log(45, {100, 14});
  const std::vector<Window> windows = whole_windows(log, config);
  Model model(device(), config, Use::kTraining);
  enliven(model, log);
  const std::vector<float> together = logits(model, log, windows);

  data::Interactions moved = log;
  Window alone = windows[1];
  alone.candidates = 1;
  moved.items[alone.first + alone.length] = log.items.back();
  EXPECT_LE(max_difference(logits(model, moved, {alone}), {together.end() - 3, together.end()}),
            tolerance() * max_abs(together));
}

TEST(WindowScorer, RefusesWhatItCannotScore) {
  const ModelConfig config = feature_recipes().at("candidates");
  const Model model(Device::cpu(), config, Use::kInference);
  data::Interactions log = featured_log(45, {20});
  WindowScorer scorer(model, log.item_ids);
  const Events events(Device::cpu(), config, log);
  for (const Window window : {Window{0, 5, 0, 4, 1},  // the contexts would leak
                              {0, 5, 0, 5, 0},
                              {0, 5, 0, 5, 6},
                              {0, 5, 1, 5, 1},
                              {15, 5, 0, 5, 2}}) {
    EXPECT_THROW(scorer.logits(events, std::span(&window, 1)), InputError);
  }
  const std::vector<Window> windows = whole_windows(log, config);
  EXPECT_THROW(target_ranks(scorer, events, log, {}), InputError);
  const Model retrieval(Device::cpu(), fitted(feature_recipes().at("retrieval"), log),
                        Use::kInference);
  WindowScorer headless(retrieval, log.item_ids);
  EXPECT_THROW(headless.logits(events, windows), InputError);
  log.actions.reset();
  EXPECT_THROW(Events(Device::cpu(), config, log), InputError);
}

}  // namespace
}  // namespace hastu::infer
