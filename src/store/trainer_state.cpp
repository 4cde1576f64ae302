#include "store/trainer_state.h"

#include <fmt/format.h>

namespace hastu::store {
namespace {

std::optional<double> validation_figure(const Measurement& measurement, const Metric& metric) {
  return measurement.validation ? measurement.validation->value_of(metric) : std::nullopt;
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
  if (current.windows == 0) return fmt::format("the end of epoch {}", epochs());
  return fmt::format("step {}, in epoch {}", steps, epochs_begun());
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
  if (!figure) return;
  if (!best || figure > validation_figure(best->measurement, metric)) {
    best = latest;
    evaluations_since_best = 0;
  } else {
    ++evaluations_since_best;
  }
}

}  // namespace hastu::store
