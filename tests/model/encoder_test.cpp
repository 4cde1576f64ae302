// No prediction sees its own label or target: a change to an event reaches the rows that may read
// it, and no earlier one.
#include "model/encoder.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <string>

#include "core/error.h"
#include "core/structs.h"
#include "model/combination_rig.h"
#include "model/feature_rig.h"
#include "model/retrieval_rig.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

constexpr int kEvents = 10;

// One user's window, and what its predictions are made from.
class Observed {
 public:
  Observed(const Device& device, const model::ModelConfig& config)
      : window_(whole_windows(log_, config)[0]),
        model_(device, fitted(config, log_), model::Use::kTraining),
        arena_(device),
        encoder_(arena_, model_, {1, 3 * kEvents, kEvents}, model::Use::kInference),
        placed_(allocate_structs<ops::PlacedWindow>(arena_, 1)) {
    enliven(model_, log_);
  }

  model::Window& window() { return window_; }

  // Expects that `event` makes the first prediction that differs once the log is changed, or the
  // next event that makes one. With kEvents, none differs.
  template <class Change>
  void expect_to_reach(int event, const Change& change) {
    data::Interactions changed = log_;
    change(changed);
    const auto before = predicting_rows(log_), after = predicting_rows(changed);
    const int unchanged = std::ranges::mismatch(before, after).in1 - before.begin();
    const int shielded = std::clamp<int>(event - window_.unscored, 0, std::ssize(before));
    EXPECT_GE(unchanged, shielded);
    if (model_.device().is_cuda()) return;  // where bf16 can round one change's effect away
    EXPECT_EQ(unchanged, shielded);
  }

 private:
  std::vector<std::vector<float>> predicting_rows(const data::Interactions& log) {
    const Device& device = model_.device();
    const model::Events events(device, model_.config(), log);
    std::vector<ops::PlacedWindow> placed;
    const ops::Totals totals = encoder_.place(events, std::span(&window_, 1), placed);
    const auto shape = model::BatchShape::of(1, totals);
    upload(device, placed, placed_);
    encoder_.load(events, placed_, RandomKey(), shape);
    const Tensor out = encoder_.forward(shape);
    const Tensor list(encoder_.batch().predicting_rows, DType::kI32, {totals.predictions});
    std::vector<std::vector<float>> rows;
    for (const int32_t row : download<int32_t>(device, list)) {
      rows.push_back(download_floats(device, out.slice(0, row, 1)));
    }
    return rows;
  }

  data::Interactions log_ = featured_log(45, {kEvents - 1});
  model::Window window_;
  model::Model model_;
  Arena arena_;
  model::Encoder encoder_;
  Tensor placed_;
};

std::map<std::string, model::ModelConfig> both_kinds() {
  std::map<std::string, model::ModelConfig> all = retrieval_combinations();
  all.merge(ranking_combinations());
  all.merge(long_history_combinations());
  return all;
}

void take_next(int32_t& value, const data::IdMap& ids) {
  value = (value + 1) % ids.size();
}

using Foresight = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Foresight, kEachKernel, path_name);

// In retrieval, it is the target of the event before.
TEST_P(Foresight, AnItemFirstReachesItsOwnRow) {
  for (const auto& [name, config] : both_kinds()) {
    Observed observed(device(), config);
    for (int event = 0; event < kEvents; ++event) {
      SCOPED_TRACE(testing::Message() << name << ", event " << event);
      observed.expect_to_reach(event,
                               [&](auto& log) { take_next(log.items[event], log.item_ids); });
    }
  }
}

TEST_P(Foresight, AnActionNeverReachesThePredictionOfItsLabel) {
  for (const auto& [name, config] : both_kinds()) {
    if (!config.schema.has(model::Scope::kEvent)) continue;
    Observed observed(device(), config);
    for (int event = 0; event < kEvents; ++event) {
      SCOPED_TRACE(testing::Message() << name << ", event " << event);
      const int reader = !config.ranking && config.schema.sums() ? event : event + 1;
      observed.expect_to_reach(event < observed.window().length ? reader : kEvents, [&](auto& log) {
        log.labels[event] ^= 7;
        take_next(log.actions->values[event], log.actions->ids);
      });
    }
  }
}

// The event and all after it happen a year later. A candidate's own time is never read.
TEST_P(Foresight, ATimeReachesOneEventBackAtMost) {
  for (const auto& [name, config] : both_kinds()) {
    if (!config.reads_times()) continue;
    Observed observed(device(), config);
    for (int event = 1; event < kEvents; ++event) {
      SCOPED_TRACE(testing::Message() << name << ", event " << event);
      const int reader = config.time_bias == model::TimeBias::kNextEvent ? event - 1 : event;
      observed.expect_to_reach(reader < observed.window().length ? reader : kEvents,
                               [&](auto& log) {
                                 for (int64_t& time : std::span(log.times).subspan(event))
                                   time += 365 * 86'400;
                               });
    }
  }
}

TEST_P(Foresight, AHistoryWithSummedActionsCannotPredictLabels) {
  Observed observed(device(), ranking_combinations().at("ranking with summed actions"));
  --observed.window().unscored;
  EXPECT_THAT([&] { observed.expect_to_reach(kEvents, [](auto&) {}); },
              ::testing::ThrowsMessage<InputError>(::testing::HasSubstr("their answers")));
}

}  // namespace
}  // namespace hastu::test
