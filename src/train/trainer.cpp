#include "train/trainer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.h"
#include "train/json.h"
#include "train/report.h"

namespace hastu::train {
namespace {

// Steps are queued in bursts, and the host waits for the device only between them.
constexpr double kBurstSeconds = 0.1;
constexpr double kFirstCheckpointSeconds = 1;
constexpr size_t kProbedUsers = 64;

bool all_finite(const model::NamedArrays& arrays) {
  return std::ranges::all_of(arrays, [](const auto& entry) {
    return std::ranges::all_of(entry.second.values,
                               [](float value) { return std::isfinite(value); });
  });
}

bool is_multiple(int epoch, int interval) {
  return interval > 0 && epoch % interval == 0;
}

Split split_for_training(const Run& run) {
  Split split = leave_last_out(run.log, run.config.model.max_history);
  if (split.train.empty()) {
    throw InputError(fmt::format(
        "nothing to train on: none of the log's {} users has the 3 events that training needs; "
        "check the columns with `hastu data stats`",
        run.log.user_count()));
  }
  return split;
}

// Memory is planned for a full batch, and no batch is larger than an epoch.
model::StepConfig step_for(model::StepConfig step, const Split& split) {
  step.batch_size = static_cast<int>(std::min<int64_t>(step.batch_size, std::ssize(split.train)));
  return step;
}

class Trainer {
 public:
  Trainer(const Device& device, Run& run, RunFolder& folder, ProgressBar& bar)
      : run_(run),
        config_(run.config),
        state_(run.state),
        folder_(folder),
        bar_(bar),
        split_(split_for_training(run)),
        evaluation_(evaluate_baseline(run.log, split_, config_)),
        model_(device, config_.model, model::Use::kTraining),
        events_(device, run.log.items, run.log.times),
        learner_(model_, events_, step_for(config_.step, split_)),
        retriever_(model_) {
    if (run.checkpoint.weights.empty()) return;
    if (state_.current.windows >= std::ssize(split_.train)) {
      throw InputError("the checkpoint is damaged: its position is past the end of an epoch");
    }
    model_.import_weights(std::exchange(run.checkpoint.weights, {}));
    learner_.import_state(std::exchange(run.checkpoint.optimizer, {}));
    saved_position_ = state_.position();
  }

  TrainingResult train(const std::function<bool()>& should_stop) {
    introduce();
    starting_epochs_ = epochs_done();
    since_start_.restart();
    since_save_.restart();

    if (!finished()) advance();  // an old run is kept until the new one has shown that it can step
    folder_.begin_training();
    if (!saved_position_.empty()) folder_.restart_epoch_log(state_);
    while (!finished()) {
      if (should_stop()) return save();
      if (checkpoint_due()) save();
      advance();
    }
    if (!state_.finished.back().test) {  // it was resumed with no epochs left to do
      evaluate();
      folder_.restart_epoch_log(state_);
    }
    return save();
  }

 private:
  bool finished() const { return state_.epochs() >= config_.epochs; }

  void introduce() {
    bar_.note(fmt::format(
        "{} events, {} items; {} users to train on, {} to test, {} dropped for having one event",
        run_.log.event_count(), run_.log.item_count(), split_.train.size(), split_.test.size(),
        split_.dropped_users));
    if (!run_.log.has_times()) bar_.note("the log has no times, so the model has no time bias");
    bar_.note(fmt::format("training {} parameters on {}", model_.parameter_count(),
                          model_.device().description()));
  }

  void advance() {
    if (learner_.steps_left() == 0) begin_epoch();
    run_burst();
    if (learner_.steps_left() == 0) finish_epoch();
    show_progress();
  }

  // Goes on from the middle of the epoch if some of it is done.
  void begin_epoch() {
    const Stopwatch watch;
    const std::vector<model::Window> order =
        config_.shuffle ? shuffled(split_.train, config_.model.seed, state_.epochs())
                        : split_.train;
    learner_.begin_epoch(state_.epochs(), std::span(order).subspan(state_.current.windows));
    state_.current.train_seconds += watch.seconds();
    at_begin_ = state_.current;
  }

  void run_burst() {
    const Stopwatch watch;
    const int64_t steps = std::min(steps_per_burst_, learner_.steps_left());
    for (int64_t step = 0; step < steps; ++step) learner_.queue_step();
    const model::Progress progress = learner_.progress();
    const double seconds = watch.seconds();
    if (progress.diverged_at) {
      diverged(fmt::format("the loss is not finite at step {}", *progress.diverged_at));
    }

    EpochRecord& epoch = state_.current;
    const int64_t windows =
        std::min(steps * config_.step.batch_size, std::ssize(split_.train) - epoch.windows);
    epoch.windows += windows;
    epoch.tokens = at_begin_.tokens + progress.tokens;
    epoch.loss_sum = at_begin_.loss_sum + progress.loss_sum;
    epoch.train_seconds += seconds;

    const double full_steps = static_cast<double>(windows) / config_.step.batch_size;
    steps_per_burst_ = std::max<int64_t>(1, std::llround(kBurstSeconds * full_steps / seconds));
  }

  void finish_epoch() {
    state_.finished.push_back(std::exchange(state_.current, {}));
    if (finished() || is_multiple(state_.epochs(), config_.epochs_between_evaluations)) evaluate();
    folder_.extend_epoch_log(state_);
  }

  void evaluate() {
    const Stopwatch watch;
    EpochRecord& epoch = state_.finished.back();
    epoch.test = metrics_of(retriever_.target_ranks(events_, split_.test, config_.removed),
                            evaluation_.protocol.users);
    epoch.eval_seconds = watch.seconds();
  }

  double epochs_done() const {
    return state_.epochs() +
           static_cast<double>(state_.current.windows) / static_cast<double>(split_.train.size());
  }

  void show_progress() {
    const bool mid_epoch = state_.current.windows > 0;
    const EpochRecord& epoch = mid_epoch ? state_.current : state_.finished.back();
    const std::optional<Metrics> test = state_.latest_test();
    const double seconds_an_epoch = since_start_.seconds() / (epochs_done() - starting_epochs_);
    bar_.show({.epoch = state_.epochs() + (mid_epoch ? 1 : 0),
               .epochs = config_.epochs,
               .fraction = epochs_done() / config_.epochs,
               .loss = epoch.loss(),
               .tokens_per_second = static_cast<double>(epoch.tokens) / epoch.train_seconds,
               .seconds_left = (config_.epochs - epochs_done()) * seconds_an_epoch,
               .ndcg_at_10 = test ? std::optional(test->ndcg[0]) : std::nullopt});
  }

  // The first epoch is saved, and the interval doubles from a second up to the configured one, so
  // that a young run cannot lose most of its work either.
  bool checkpoint_due() const {
    const bool epoch_ended = state_.current.windows == 0;
    if (epoch_ended && (state_.epochs() == 1 ||
                        is_multiple(state_.epochs(), config_.epochs_between_checkpoints))) {
      return true;
    }
    const double early_interval = std::max(kFirstCheckpointSeconds, since_start_.seconds() / 2);
    return since_save_.seconds() >=
           std::min<double>(early_interval, config_.seconds_between_checkpoints);
  }

  // No loss has tested the latest update yet, and finite weights can still overflow in use. With
  // nothing removed, only a score that is not a number gives a miss.
  bool scores_are_numbers() {
    const auto probed = std::span(split_.test).first(std::min(kProbedUsers, split_.test.size()));
    return std::ranges::count(retriever_.target_ranks(events_, probed, model::Removed::kNothing),
                              model::kMissed) == 0;
  }

  TrainingResult save() {
    model::Checkpoint checkpoint{.weights = model_.export_weights(),
                                 .optimizer = learner_.export_state()};
    if (!all_finite(checkpoint.weights) || !all_finite(checkpoint.optimizer.second_moments) ||
        !scores_are_numbers()) {
      diverged(fmt::format("the weights, gradients or scores are not finite after step {}",
                           checkpoint.optimizer.steps));
    }
    folder_.save(run_, std::move(checkpoint));
    saved_position_ = state_.position();

    evaluation_.model = state_.latest_test();
    const std::string json = metrics_json(run_, evaluation_, model_);
    folder_.save_reports(json, report_html(folder_.path().string(), run_, evaluation_, model_));
    since_save_.restart();
    return {finished(), evaluation_, json};
  }

  [[noreturn]] void diverged(const std::string& symptom) const {
    const std::string kept =
        saved_position_.empty()
            ? "No checkpoint had been written yet"
            : fmt::format("{} keeps the last good checkpoint, from {}; --resume takes a new rate",
                          folder_.path().string(), saved_position_);
    throw Error(
        fmt::format("training diverged: {}. Lower OptimizerArgs.learning_rate (now {}), or raise "
                    "RetrievalArgs.temperature (now {}). {}",
                    symptom, config_.step.learning_rate, config_.model.temperature, kept));
  }

  const Run& run_;
  const Config& config_;
  TrainerState& state_;
  RunFolder& folder_;
  ProgressBar& bar_;

  const Split split_;
  Evaluation evaluation_;
  model::Model model_;
  const model::Events events_;
  model::Learner learner_;
  model::Retriever retriever_;

  EpochRecord at_begin_;  // what the learner's progress adds to
  int64_t steps_per_burst_ = 1;
  double starting_epochs_ = 0;
  Stopwatch since_start_;
  Stopwatch since_save_;
  std::string saved_position_;  // of the checkpoint in the folder, if there is one
};

}  // namespace

TrainingResult train(const Device& device, Run& run, RunFolder& folder, ProgressBar& bar,
                     const std::function<bool()>& should_stop) {
  try {
    return Trainer(device, run, folder, bar).train(should_stop);
  } catch (const OutOfMemory& error) {
    const Config& config = run.config;
    throw OutOfMemory(fmt::format(
        "{}. Lower TrainerArgs.train_batch_size (now {}), DatasetArgs.max_sequence_length ({}), "
        "NetworkArgs.hidden_size ({}), NetworkArgs.num_layers ({}) or "
        "NetworkArgs.num_attention_heads ({}) with --set{}",
        error.what(), config.step.batch_size, config.model.max_history, config.model.width,
        config.model.layers, config.model.heads,
        config.step.loss == model::Loss::kFullSoftmax
            ? ", or use RetrievalArgs.loss=sampled_softmax"
            : ""));
  }
}

}  // namespace hastu::train
