#include "train/update/lesson.h"

#include <algorithm>
#include <utility>

#include "core/random.h"
#include "train/shuffle.h"

namespace hastu::train {
namespace {

constexpr int kPassesOfALesson = 3;
constexpr int64_t kStepsOfAPass = 16;      // or more, if the run's own batches are smaller
constexpr int64_t kEventsOfAReminder = 2;  // new ones, for each earlier event that a pass has
constexpr int64_t kLeastBatch = 32;
constexpr int kPassesOfAnUpdate = 1000;  // at most, so that no two updates draw alike

model::StepConfig step_of_lessons(const Run& run, int64_t windows) {
  model::StepConfig step = run.config.step;
  step.batch_size = static_cast<int>(
      std::min(std::max(windows / kStepsOfAPass, kLeastBatch), run.config.whole_batch()));
  return step;
}

Config with_all_windows(Config config) {
  config.max_eval_batches.reset();
  return config;
}

std::vector<model::Window> windows_of(const Run& run, Parts parts) {
  return split_of(run.log, with_all_windows(run.config), std::move(parts)).test.windows;
}

}  // namespace

std::vector<model::Window> windows_over(const Run& run, std::span<const Stamp> events) {
  Parts parts{.users = std::vector<data::UserParts>(run.log.user_count())};
  for (const Stamp stamp : events) {
    EventRange& own = parts.users[stamp.user].test;
    own = {own.size() == 0 ? stamp.event : std::min(own.begin, stamp.event),
           std::max(own.end, stamp.event + 1)};
  }
  return windows_of(run, std::move(parts));
}

Pupil::Pupil(const Device& device, Run& run, std::span<const model::Window> windows)
    : run_(run),
      model_(device, run.config.model, model::Use::kTraining),
      events_(device, run.config.model, run.log),
      learner_(model_, events_, step_of_lessons(run, std::ssize(windows)), windows),
      passes_(static_cast<int>(run.state.updates % kPassesOfAnUpdate + 1) * kPassesOfAnUpdate) {
  const Inheritance inheritance = *std::exchange(run.inheritance, {});
  model_.import_weights(inheritance.weights, inheritance.growth);
  model_.import_tables(inheritance.tables);
  if (inheritance.optimizer) learner_.import_state(*inheritance.optimizer, inheritance.growth);
  model_.compose_items();
}

// The latest events that the run had learnt, of users who are drawn at random.
std::vector<model::Window> Pupil::reminders(int64_t predictions) {
  const RandomKey key = RandomKey(run_.config.model.seed).child(passes_);
  Parts parts{.users = std::vector<data::UserParts>(run_.log.user_count())};
  for (int32_t draw = 0; predictions > 0 && draw < run_.log.user_count(); ++draw) {
    const auto user = static_cast<int32_t>(key.bits(draw) % run_.log.user_count());
    const int64_t end = run_.log.offsets[user] + run_.learnt_events[user];
    const int64_t count =
        std::min<int64_t>({run_.learnt_events[user], run_.config.model.max_history, predictions});
    parts.users[user].test = {end - count, end};
    predictions -= count;
  }
  return windows_of(run_, std::move(parts));
}

// The rate falls from pass to pass.
bool Pupil::learn(std::span<const Stamp> events) {
  const std::vector<model::Window> own = windows_over(run_, events);
  for (int pass = 0; pass < kPassesOfALesson && !own.empty(); ++pass, ++passes_) {
    std::vector<model::Window> windows = reminders(std::ssize(events) / kEventsOfAReminder);
    windows.insert(windows.end(), own.begin(), own.end());
    learner_.begin_epoch(passes_, shuffled(std::move(windows), run_.config.model.seed, passes_));
    learner_.set_learning_rate(run_.config.step.learning_rate *
                               static_cast<float>(kPassesOfALesson - pass) / kPassesOfALesson);
    while (learner_.steps_left() > 0) learner_.queue_step();
    if (learner_.progress().diverged_at) return false;
  }
  model_.compose_items();
  const model::Parameters& parameters = model_.parameters();
  return parameters.all_finite(parameters.flat().master) &&
         parameters.all_finite(learner_.second_moments());
}

}  // namespace hastu::train
