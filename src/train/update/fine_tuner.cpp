#include "train/update/fine_tuner.h"

#include <algorithm>
#include <utility>

#include "core/random.h"
#include "train/shuffle.h"

namespace hastu::train {
namespace {

constexpr int kPasses = 3;
constexpr int64_t kStepsOfAPass = 16;  // or more, if the run's own batches are smaller
constexpr int64_t kNewEventsPerReplayed = 2;
constexpr int64_t kLeastBatch = 32;
constexpr int kPassesOfAnUpdate = 1000;  // at most, so that no two updates draw alike

HeldOut windows_of(const Run& run, Parts parts) {
  Config config = run.config;
  config.max_eval_batches.reset();
  return split_of(run.log, config, std::move(parts)).test;
}

}  // namespace

HeldOut windows_over(const Run& run, std::span<const Stamp> events) {
  Parts parts{.users = std::vector<data::UserParts>(run.log.user_count())};
  for (const Stamp stamp : events) {
    if (run.config.model.ranking && run.log.labels[stamp.event] == model::kUnknown) continue;
    EventRange& own = parts.users[stamp.user].test;
    own = {own.size() == 0 ? stamp.event : std::min(own.begin, stamp.event),
           std::max(own.end, stamp.event + 1)};
  }
  return windows_of(run, std::move(parts));
}

FineTuner::FineTuner(const Device& device, Run& run, int32_t old_items,
                     std::span<const Stamp> posted)
    : run_(run),
      model_(device, run.config.model, model::Use::kTraining),
      events_(device, run.config.model, run.log),
      passes_(static_cast<int>(run.state.updates % kPassesOfAnUpdate + 1) * kPassesOfAnUpdate),
      learner_(learner_for(posted)) {
  const Inheritance inheritance = *std::exchange(run.inheritance, {});
  model_.import_weights(inheritance.weights, inheritance.growth);
  model_.import_tables(inheritance.tables(/*mesh=*/nullptr));
  if (inheritance.optimizer) learner_.import_state(*inheritance.optimizer, inheritance.growth);
  // A new item's row starts from zeros, as a server had it. Not in retrieval without features,
  // where the row is the item's whole vector, and a zero vector has no cosine.
  const model::Feature& item = run.config.model.schema.item();
  if (!item.is_dynamic() && (item.attributes || run.config.model.ranking) &&
      item.values > old_items)
    device.zero(model_.own_item_rows().master.slice(0, old_items, item.values - old_items));
  model_.compose_items();
}

Learner FineTuner::learner_for(std::span<const Stamp> posted) {
  const HeldOut own = windows_over(run_, posted);
  model::StepConfig step = run_.config.step;
  step.batch_size = static_cast<int>(std::min(
      std::max(std::ssize(own.windows) / kStepsOfAPass, kLeastBatch), run_.config.whole_batch()));
  // Mixed negatives count their targets first, and there may be none.
  if (own.windows.empty() && step.negatives_from == model::Negatives::kMixed) {
    step.negatives_from = model::Negatives::kCatalogue;
    step.negatives = 1;
  }
  return {model_, events_, step, with_replay(own)};
}

// Adds windows over the latest events that the run had learnt, of users who are drawn at random.
std::vector<model::Window> FineTuner::with_replay(const HeldOut& own) const {
  const RandomKey key = RandomKey(run_.config.model.seed).child(passes_);
  Parts parts{.users = std::vector<data::UserParts>(run_.log.user_count())};
  int64_t left = own.events / kNewEventsPerReplayed;
  for (int32_t draw = 0; left > 0 && draw < run_.log.user_count(); ++draw) {
    const auto user = static_cast<int32_t>(key.bits(draw) % run_.log.user_count());
    const int64_t end = run_.log.offsets[user] + run_.learnt_events[user];
    const int64_t count =
        std::min<int64_t>({run_.learnt_events[user], run_.config.model.max_history, left});
    parts.users[user].test = {end - count, end};
    left -= count;
  }
  std::vector<model::Window> windows = windows_of(run_, std::move(parts)).windows;
  windows.insert(windows.end(), own.windows.begin(), own.windows.end());
  return windows;
}

// The rate falls from pass to pass. Adam's steps are as long for a few windows as for many, and far
// noisier, so events that do not fill one of the run's batches get a lower rate.
bool FineTuner::learn(std::span<const Stamp> events) {
  const HeldOut own = windows_over(run_, events);
  const float share_of_a_batch =
      static_cast<float>(own.windows.size()) / static_cast<float>(run_.config.whole_batch());
  const float rate = run_.config.step.learning_rate * std::min(share_of_a_batch, 1.0F);
  for (int pass = 0; pass < kPasses && !own.windows.empty(); ++pass, ++passes_) {
    learner_.begin_epoch(passes_, shuffled(with_replay(own), run_.config.model.seed, passes_));
    learner_.set_learning_rate(rate * static_cast<float>(kPasses - pass) / kPasses);
    while (learner_.steps_left() > 0) learner_.queue_step();
    if (learner_.progress().diverged_at) return false;
  }
  model_.compose_items();
  return learner_.is_finite();
}

}  // namespace hastu::train
