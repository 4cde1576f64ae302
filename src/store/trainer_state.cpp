#include "store/trainer_state.h"

#include <fmt/format.h>

namespace hastu::store {
namespace {

// Higher is better.
std::optional<double> validation_figure(const Measurement& measurement, const Metric& metric) {
  const std::optional<double> value =
      measurement.validation ? measurement.validation->value_of(metric) : std::nullopt;
  return value && metric.lower_is_better() ? -*value : value;
}

}  // namespace

void Record::add_work(const Record& work) {
  step = work.step;
  windows += work.windows;
  tokens += work.tokens;
  loss_sum += work.loss_sum;
  train_seconds += work.train_seconds;
}

std::string TrainerState::position() const {
  const std::string of_stage =
      stage == Stage::kOnly ? "" : fmt::format(" of the {} stage", name_of(stage));
  if (current.windows == 0) return fmt::format("the end of epoch {}{}", epochs(), of_stage);
  return fmt::format("step {}, in epoch {}{}", steps, epochs_begun(), of_stage);
}

void TrainerState::begin_stage(Stage next) {
  if (steps > 0) past.push_back({stage, std::move(finished), best});
  stage = next;
  steps = evaluations = evaluations_since_best = 0;
  finished = intervals = {};
  current = current_interval = {};
  latest = best = std::nullopt;
}

void TrainerState::add_evaluation(const Measurement& measurement, double seconds,
                                  const Metric& metric) {
  ++evaluations;
  latest = {.epoch = epochs_begun(), .step = steps, .measurement = measurement};
  if (current.windows > 0) {
    current.eval_seconds += seconds;
  } else {
    finished.back().eval_seconds += seconds;
    finished.back().measurement = measurement;
  }

  const std::optional<double> figure = validation_figure(measurement, metric);
  if (!figure || stage == Stage::kTesting) return;
  if (!best || figure > validation_figure(best->measurement, metric)) {
    best = latest;
    evaluations_since_best = 0;
  } else {
    ++evaluations_since_best;
  }
}

}  // namespace hastu::store
