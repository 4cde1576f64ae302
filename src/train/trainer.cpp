#include "train/trainer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/text.h"
#include "train/advice.h"
#include "train/json.h"
#include "train/protocol_text.h"
#include "train/ranks.h"
#include "train/report.h"
#include "train/schedule.h"
#include "train/shuffle.h"
#include "train/text.h"

namespace hastu::train {
namespace {

// Steps are queued in bursts, and the host waits for the device only between them.
constexpr double kBurstSeconds = 0.1;

bool all_finite(const model::Checkpoint& checkpoint) {
  const auto finite = [](const std::vector<float>& values) {
    return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
  };
  const auto array_is_finite = [&](const auto& entry) { return finite(entry.second.values); };
  return std::ranges::all_of(checkpoint.weights, array_is_finite) &&
         std::ranges::all_of(checkpoint.optimizer.second_moments, array_is_finite) &&
         std::ranges::all_of(checkpoint.tables,
                             [&](const auto& entry) { return finite(entry.second.rows); });
}

Split split_for_training(const Run& run) {
  Split split = split_of(run.log, run.config);
  check_split(split, run.log, run.config);
  return split;
}

// Memory is planned for a full batch, and no batch is larger than an epoch.
model::StepConfig step_for(const Config& config, const Split& split) {
  model::StepConfig step = config.step;
  step.batch_size = static_cast<int>(std::min(config.whole_batch(), std::ssize(split.train)));
  return step;
}

class Trainer {
 public:
  Trainer(const Device& device, Run& run, RunFolder& folder, ProgressBar& bar,
          const parallel::Mesh* mesh)
      : run_(run),
        config_(run.config),
        state_(run.state),
        folder_(folder),
        bar_(bar),
        split_(split_for_training(run)),
        schedule_(config_, state_, std::ssize(split_.train)),
        baseline_(evaluate_baseline(run.log, split_, config_)),
        model_(device, config_.model, model::Use::kTraining, mesh),
        events_(device, run.log),
        learner_(model_, events_, step_for(config_, split_)),
        evaluator_(model_, config_, run.log, events_) {
    if (!run.checkpoint.weights.empty()) restore(run.checkpoint);
  }

  TrainingResult train(const std::function<bool()>& should_stop) {
    bar_.note(describe(run_.log, split_, config_));
    bar_.note(fmt::format("training {} parameters on {}", model_.parameter_count(),
                          describe(model_.device(), model_.mesh())));
    starting_step_ = state_.steps;
    since_start_.restart();
    since_save_.restart();

    // A kill may have come between a checkpoint and its second name.
    if (stored_step_ && state_.at_best()) folder_.keep_as_best();
    // An old run is kept until the new one has shown that it can step.
    if (!schedule_.finished()) advance();
    folder_.begin_training();
    if (stored_step_) folder_.restart_logs(state_);
    while (!schedule_.finished()) {
      if (on_any_rank(should_stop())) return save();
      if (on_any_rank(schedule_.save_due(since_start_.seconds(), since_save_.seconds()))) save();
      advance();
    }
    if (!state_.latest || state_.latest->step != state_.steps) {  // resumed with no steps to take
      evaluate();
      folder_.restart_logs(state_);
    }
    return save();
  }

 private:
  // What depends on a clock or a signal has to be agreed.
  bool on_any_rank(bool holds) const {
    return model_.mesh() != nullptr ? model_.mesh()->world.any(holds) : holds;
  }
  int64_t of_first_rank(int64_t value) const {
    return model_.mesh() != nullptr ? model_.mesh()->world.broadcast(value) : value;
  }

  void restore(model::Checkpoint& checkpoint) {
    if (state_.current.windows >= std::ssize(split_.train)) {
      throw InputError("the checkpoint is damaged: its position is past the end of an epoch");
    }
    try {
      model_.import_weights(std::exchange(checkpoint.weights, {}));
      model_.import_tables(std::exchange(checkpoint.tables, {}));
      learner_.import_state(std::exchange(checkpoint.optimizer, {}));
    } catch (const InputError& error) {
      throw InputError("the checkpoint does not fit these settings and this log: {}",
                       error.message());
    }
    if (!checkpoint.log_fingerprint.empty()) note_stored();
  }

  void advance() {
    if (learner_.steps_left() == 0) begin_epoch();
    run_burst();
    if (learner_.steps_left() == 0) {
      state_.current.tables = table_counts();
      state_.finished.push_back(std::exchange(state_.current, {}));
    }
    const bool evaluates = schedule_.evaluation_due();
    if (evaluates) evaluate();
    if (schedule_.counts_in_steps() && (evaluates || schedule_.log_due())) {
      bar_.note(describe(state_.current_interval, config_));
      state_.intervals.push_back(std::exchange(state_.current_interval, {}));
    }
    folder_.extend_logs(state_);
    show_progress();
  }

  // Goes on from the middle of the epoch if some of it is done.
  void begin_epoch() {
    const Stopwatch watch;
    const std::vector<model::Window> order =
        config_.shuffle ? shuffled(split_.train, config_.model.seed, state_.epochs())
                        : split_.train;
    learner_.begin_epoch(state_.epochs(), std::span(order).subspan(state_.current.windows));
    learner_.set_learning_rate(schedule_.learning_rate());
    progress_ = {};
    add_work({.step = state_.steps, .train_seconds = watch.seconds()});
  }

  void run_burst() {
    const Stopwatch watch;
    const int64_t steps =
        std::min({steps_per_burst_, learner_.steps_left(), schedule_.free_steps()});
    for (int64_t step = 0; step < steps; ++step) learner_.queue_step();
    const model::Progress before = std::exchange(progress_, learner_.progress());
    const double seconds = watch.seconds();
    if (progress_.diverged_at) {
      diverged(fmt::format("the loss is not finite at step {}", *progress_.diverged_at));
    }

    const int64_t windows =
        std::min(steps * config_.whole_batch(), std::ssize(split_.train) - state_.current.windows);
    state_.steps += steps;
    add_work({.step = state_.steps,
              .windows = windows,
              .tokens = progress_.tokens - before.tokens,
              .loss_sum = progress_.loss_sum - before.loss_sum,
              .train_seconds = seconds});

    const double full_steps =
        static_cast<double>(windows) / static_cast<double>(config_.whole_batch());
    steps_per_burst_ =
        of_first_rank(std::max<int64_t>(1, std::llround(kBurstSeconds * full_steps / seconds)));
  }

  void add_work(const Record& work) {
    state_.current.add_work(work);
    if (schedule_.counts_in_steps()) state_.current_interval.add_work(work);
  }

  void evaluate() {
    const Stopwatch watch;
    const Measurement measurement = evaluator_.measure(split_);
    const double seconds = watch.seconds();
    state_.add_evaluation(measurement, seconds, config_.stopping_metric);
    if (state_.current_interval.windows > 0) {
      state_.current_interval.measurement = measurement;
      state_.current_interval.eval_seconds += seconds;
    }
  }

  // Warns, once, of each table that has overflowed.
  TableCounts table_counts() {
    TableCounts tables = model_.table_counts();
    for (const auto& [name, counts] : tables) {
      if (counts.overflowed > 0 && warned_tables_.insert(name).second) {
        bar_.note(overflow_warning(name, counts));
      }
    }
    return tables;
  }

  void show_progress() {
    const Record& epoch = state_.current.windows > 0 ? state_.current : state_.finished.back();
    const auto steps = static_cast<double>(state_.steps);
    const auto last_step = static_cast<double>(schedule_.last_step());
    const double seconds_a_step =
        since_start_.seconds() / static_cast<double>(state_.steps - starting_step_);
    bar_.show({.epoch = state_.epochs_begun(),
               .epochs = schedule_.epochs(),
               .fraction = steps / last_step,
               .loss = epoch.loss(),
               .tokens_per_second = epoch.tokens_per_second(),
               .seconds_left = (last_step - steps) * seconds_a_step,
               .unit = unit_of_work(config_),
               .metric = state_.latest ? headline(state_.latest->measurement, config_) : ""});
  }

  TrainingResult save() {
    // A benchmark's tables can have tens of GB, and nothing in them is worth keeping.
    if (!config_.dataset.benchmark || schedule_.checkpoint_asked_for()) store_model();

    Summary summary{.run = run_,
                    .evaluation = baseline_,
                    .last_step = schedule_.last_step(),
                    .finished = schedule_.finished(),
                    .stopped_early = schedule_.stopped_early(),
                    .tables = table_counts(),
                    .parameters = model_.parameter_count(),
                    .device = describe(model_.device(), model_.mesh()),
                    .device_memory_bytes = model_.device().used_bytes()};
    if (state_.latest) summary.evaluation.model = state_.latest->measurement;
    const std::string json = metrics_json(summary);
    folder_.save_reports(state_, json, report_html(folder_.path().string(), summary));
    since_save_.restart();
    return {.finished = summary.finished,
            .stored = stored_step_ == state_.steps,
            .text = to_text(summary),
            .metrics_json = json};
  }

  void store_model() {
    model::Checkpoint checkpoint{.weights = model_.export_weights(),
                                 .tables = model_.export_tables(),
                                 .optimizer = learner_.export_state()};
    // No loss has tested the latest update yet, and finite weights can still overflow in use.
    if (!all_finite(checkpoint) || !evaluator_.gives_numbers(split_.test.windows)) {
      diverged(fmt::format("the weights, gradients or scores are not finite after step {}",
                           state_.steps));
    }
    folder_.save(run_, std::move(checkpoint));
    if (state_.at_best()) folder_.keep_as_best();
    note_stored();
  }

  void note_stored() {
    stored_step_ = state_.steps;
    stored_position_ = state_.position();
  }

  [[noreturn]] void diverged(const std::string& symptom) const {
    throw divergence(
        symptom, config_,
        stored_step_ ? Message("{} keeps the last good checkpoint, from {}; {} takes a new rate",
                               folder_.path().string(), stored_position_, switch_on("resume"))
                     : "No checkpoint had been written yet");
  }

  const Run& run_;
  const Config& config_;
  TrainerState& state_;
  RunFolder& folder_;
  ProgressBar& bar_;

  const Split split_;
  const Schedule schedule_;
  const Evaluation baseline_;
  model::Model model_;
  const model::Events events_;
  model::Learner learner_;
  Evaluator evaluator_;

  model::Progress progress_;  // the learner's, after the latest burst
  int64_t steps_per_burst_ = 1;
  int64_t starting_step_ = 0;
  Stopwatch since_start_;
  Stopwatch since_save_;
  std::optional<int64_t> stored_step_;  // of this run's checkpoint in the folder, if it has one
  std::string stored_position_;
  std::set<std::string> warned_tables_;
};

}  // namespace

TrainingResult train(const Device& device, Run& run, RunFolder& folder, ProgressBar& bar,
                     const std::function<bool()>& should_stop, const parallel::Mesh* mesh) {
  try {
    return Trainer(device, run, folder, bar, mesh).train(should_stop);
  } catch (const OutOfMemory& error) {
    throw with_advice(error, run.config);
  }
}

}  // namespace hastu::train
