#include "train/trainer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/stop_signals.h"
#include "core/stopwatch.h"
#include "train/advice.h"
#include "train/distributed.h"
#include "train/evaluation/combining.h"
#include "train/saver.h"
#include "train/schedule.h"
#include "train/shuffle.h"
#include "train/stages.h"

namespace hastu::train {
namespace {

// Steps are queued in bursts, and the host waits for the device only between them.
constexpr double kBurstSeconds = 0.1;

bool all_finite(const model::Snapshots& tables) {
  return std::ranges::all_of(tables, [](const auto& table) {
    return std::ranges::all_of(table.second.rows, [](float value) { return std::isfinite(value); });
  });
}

// New rows of a table that has grown need their initial values.
model::Start start_of(const Run& run) {
  const bool has_all = run.inheritance && run.inheritance->growth == model::Growth::kRefused;
  return has_all ? model::Start::kZeros : model::Start::kInitialValues;
}

// Memory is planned for a full batch, and no batch is larger than an epoch.
model::StepConfig step_for(const Config& config, const Split& split) {
  model::StepConfig step = config.step;
  step.batch_size = static_cast<int>(std::min(config.whole_batch(), std::ssize(split.train)));
  return step;
}

std::vector<uint8_t> untrained_items(const data::Interactions& log, const Parts& parts) {
  std::vector<uint8_t> is_untrained(log.item_count(), 1);
  for (const data::UserParts& own : parts.users) {
    for (int64_t event = own.train.begin; event < own.train.end; ++event) {
      is_untrained[log.items[event]] = 0;
    }
  }
  return is_untrained;
}

// What lasts from one stage to the next.
struct RunContext {
  Run& run;
  store::RunFolder& folder;
  Observer& observer;
  const parallel::Mesh* mesh;

  bool has_begun = false;
  std::vector<signals::Combiner> inherited;  // from the run that this one goes on from
  std::optional<TestOutcome> test_outcome;   // of the testing stage
};

// Trains the stage that the run is in.
class Trainer {
 public:
  Trainer(const Device& device, RunContext& context)
      : context_(context),
        run_(context.run),
        config_(config_in_stage(run_)),
        state_(run_.state),
        folder_(context.folder),
        observer_(context.observer),
        split_(checked_split(run_)),
        schedule_(config_, state_, std::ssize(split_.train)),
        evaluation_(context.test_outcome ? context.test_outcome->evaluation
                                         : evaluate_baseline(run_.log, split_, config_)),
        model_(device, config_.model, model::Use::kTraining, context.mesh, start_of(run_)),
        events_(device, config_.model, run_.log),
        learner_(model_, events_, step_for(config_, split_), split_.train),
        evaluator_(model_, config_, run_.log, events_),
        saver_(run_, model_, learner_, folder_) {
    if (run_.inheritance) restore(*std::exchange(run_.inheritance, {}));
    if (model_.item_tower() != nullptr && !state_.inherits_catalogue) {
      model_.mark_new_items(untrained_items(run_.log, split_.parts));
    }
    // On a mesh an evaluation cannot be interrupted: the ranks would have to agree at every batch.
    if (context.mesh == nullptr) evaluator_.scorer().stop_when(stop_requested);
  }

  // Nothing if the stage is over, and another is to follow.
  std::optional<TrainingResult> train(const std::function<bool()>& should_stop) {
    begin();
    bool is_over = false;
    try {
      if (state_.steps > 0) after_steps();  // which a stop may have cut short
      while (!schedule_.finished()) {
        advance();
        if (schedule_.finished() || on_any_rank(should_stop())) break;
        save_if_due();
      }
      if (schedule_.finished()) conclude();
      is_over = schedule_.finished();
    } catch (const infer::Interrupted&) {  // NOLINT(bugprone-empty-catch): it is saved as it stands
    }
    evaluator_.scorer().stop_when({});
    return finish(is_over);
  }

 private:
  // The ranks have to agree on any decision that depends on a clock or a signal.
  bool on_any_rank(bool holds) const {
    return model_.mesh() != nullptr ? model_.mesh()->world.any(holds) : holds;
  }
  int64_t of_first_rank(int64_t value) const {
    return model_.mesh() != nullptr ? model_.mesh()->world.broadcast(value) : value;
  }

  void begin() {
    observer_.began(config_, split_, model_.parameter_count(),
                    describe(model_.device(), model_.mesh()));
    starting_step_ = state_.steps;
    since_start_.restart();
    since_save_.restart();
    if (!std::exchange(context_.has_begun, true)) {
      folder_.begin_training(run_.readers, run_.log_fingerprint);
      if (run_.earlier && config_.has_stages()) folder_.save_start(*run_.earlier);
      // If the stages begin again, the model that they gave before is served meanwhile.
      if (state_.steps == 0 && !run_.log_fingerprint.empty() && !folder_.has_best())
        folder_.keep_as_best();
    }
    folder_.close_logs();
    if (saver_.stored()) {
      // The process may have been killed between saving a checkpoint and keeping it as the best.
      if (state_.at_best()) folder_.keep_as_best();
      folder_.restart_logs(state_);
    }
  }

  void restore(const Inheritance& inheritance) {
    if (state_.current.windows >= std::ssize(split_.train)) {
      throw InputError("the checkpoint is damaged: its position is past the end of an epoch");
    }
    try {
      model_.import_weights(inheritance.weights, inheritance.growth);
      model_.import_tables(inheritance.tables(model_.mesh()));
      if (inheritance.optimizer) learner_.import_state(*inheritance.optimizer, inheritance.growth);
    } catch (const InputError& error) {
      throw InputError("cannot go on from the checkpoint with these settings and this log: {}",
                       error.message());
    }
    if (state_.steps > 0) saver_.note_stored();
  }

  void advance() {
    if (learner_.steps_left() == 0) begin_epoch();
    run_burst();
    if (learner_.steps_left() == 0) {
      state_.current.tables = table_counts();
      state_.finished.push_back(std::exchange(state_.current, {}));
    }
    after_steps();
    observer_.advanced({schedule_.epochs(), schedule_.last_step(),
                        since_start_.seconds() / static_cast<double>(state_.steps - starting_step_),
                        schedule_.finished()});
  }

  // Evaluates and logs if that is due. A second call at the same step changes nothing.
  void after_steps() {
    const bool evaluates = schedule_.evaluation_due();
    if (evaluates && (!state_.latest || state_.latest->step != state_.steps)) evaluate();
    if (state_.current_interval.windows > 0 && (evaluates || schedule_.log_due())) {
      observer_.ended_interval(state_.current_interval);
      state_.intervals.push_back(std::exchange(state_.current_interval, {}));
    }
    folder_.extend_logs(state_);
  }

  // Goes on from the middle of the epoch if some of it is done.
  void begin_epoch() {
    const Stopwatch watch;
    std::vector<model::Window> order =
        config_.shuffle ? shuffled(split_.train, config_.model.seed, state_.epochs())
                        : split_.train;
    if (config_.stochastic_length)
      cut_at_random(order, config_.model, *config_.stochastic_length, state_.epochs());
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
    const Progress before = std::exchange(progress_, learner_.progress());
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

  void add_work(const store::Record& work) {
    state_.current.add_work(work);
    if (schedule_.counts_in_steps()) state_.current_interval.add_work(work);
  }

  // In stages, the test waits until the tested model is complete.
  void evaluate() {
    const Stopwatch watch;
    model_.compose_items();
    store::Measurement measurement{.validation = evaluator_.validate(split_)};
    if (state_.stage == Stage::kOnly) {
      measurement.test = schedule_.finished() ? evaluator_.measure_and_keep(split_.test)
                                              : evaluator_.measure(split_.test);
    }
    if (measurement.test.empty() && !measurement.validation) return;
    const double seconds = watch.seconds();
    state_.add_evaluation(measurement, seconds, config_.stopping_metric);
    if (state_.current_interval.windows > 0) {
      state_.current_interval.measurement = measurement;
      state_.current_interval.eval_seconds += seconds;
    }
  }

  // What is left to do when the stage's steps have been taken.
  void conclude() {
    model_.compose_items();
    check_finite();
    if (state_.stage == Stage::kOnly) {
      evaluation_ = evaluator_.evaluate(split_);
    } else if (state_.stage == Stage::kTesting) {
      context_.test_outcome =
          test_with_signals(evaluator_, config_, run_.log, events_, split_, context_.inherited);
      evaluation_ = context_.test_outcome->evaluation;
      signals_ = std::exchange(context_.test_outcome->signals, {});
    } else if (state_.stage == Stage::kFinal) {
      signals_ = count_signals(
          config_, run_.log, split_.parts,
          context_.test_outcome ? context_.test_outcome->combiners : context_.inherited);
    }
  }

  // Warns, once, of each table that has overflowed.
  store::TableCounts table_counts() {
    store::TableCounts tables = model_.table_counts();
    for (const auto& [name, counts] : tables) {
      if (counts.overflowed > 0 && warned_tables_.insert(name).second) {
        observer_.overflowed(name, counts);
      }
    }
    return tables;
  }

  Summary summarise(bool finished = false) {
    Summary summary{.run = run_,
                    .evaluation = evaluation_,
                    .last_step = schedule_.last_step(),
                    .finished = finished,
                    .stopped_early = schedule_.stopped_early(),
                    .tables = table_counts(),
                    .parameters = model_.parameter_count(),
                    .device = describe(model_.device(), model_.mesh()),
                    .device_memory_bytes = memory_in_use()};
    if (state_.latest && !evaluation_.model) summary.evaluation.model = state_.latest->measurement;
    return summary;
  }

  // Without the saver's temporary copy of the weights.
  size_t memory_in_use() {
    if (!saver_.is_busy()) memory_bytes_ = model_.device().used_bytes();
    return memory_bytes_;
  }

  // A benchmark's tables can have tens of GB, and nothing in them is worth keeping.
  bool stores_model() const {
    return !config_.dataset.benchmark || schedule_.checkpoint_asked_for();
  }

  // The clock starts no checkpoint while one is being written, and counts from that one's end.
  void save_if_due() {
    const bool busy = saver_.is_busy();
    if (busy) since_save_.restart();
    if (saver_.stored() && !folder_.has_logs()) folder_.restart_logs(state_);
    const bool needed = schedule_.save_needed();
    const bool timely =
        !busy && schedule_.save_timely(since_start_.seconds(), since_save_.seconds());
    if (of_first_rank(needed || timely ? 1 : 0) == 0) return;
    if (stores_model()) {
      saver_.start(checked_contents(summarise(), /*may_be_skipped=*/!needed));
    } else {
      save_reports_alone(summarise());
    }
    since_save_.restart();
  }

  std::optional<TrainingResult> finish(bool stage_is_over) {
    Summary summary = summarise(stage_is_over && is_last_stage(run_));
    if (!stage_is_over && saver_.stored() && saver_.stored()->step == state_.steps) {
      saver_.wait();  // what is stored may be a finished run, with signals that this lacks as yet
    } else if (stores_model()) {
      saver_.save_last(checked_contents(summary, /*may_be_skipped=*/false));
    } else {
      save_reports_alone(summary);
    }
    folder_.restart_logs(state_);
    if (stage_is_over && !summary.finished) {
      if (state_.stage == Stage::kTesting) folder_.keep_as_tested();
      folder_.keep_as_best();  // it is served until a later stage is over
      return std::nullopt;
    }
    if (summary.finished) {
      if (config_.has_stages()) folder_.drop_best();
      folder_.publish();
    }
    return TrainingResult{std::move(summary),
                          saver_.stored() && saver_.stored()->step == state_.steps};
  }

  void save_reports_alone(const Summary& summary) {
    saver_.wait();
    if (!folder_.has_logs()) folder_.restart_logs(state_);
    folder_.save_reports(observer_.reports_on(summary));
  }

  // No loss has tested the latest update yet, and finite weights can still overflow in use.
  void check_finite(const model::Snapshots& tables = {}) {
    const bool finite = learner_.is_finite() && all_finite(tables);
    if (on_any_rank(!finite) || !evaluator_.gives_numbers(split_.train)) {
      diverged(fmt::format("the weights, gradients or scores are not finite after step {}",
                           state_.steps));
    }
  }

  Saver::Contents checked_contents(const Summary& summary, bool may_be_skipped) {
    model::Snapshots tables = model_.export_tables();
    check_finite(tables);
    return {std::move(tables), observer_.reports_on(summary), &signals_, may_be_skipped};
  }

  [[noreturn]] void diverged(const std::string& symptom) {
    saver_.wait();
    const std::string folder = folder_.path().string();
    Message kept = "No checkpoint had been written yet";
    if (saver_.stored()) {
      if (!folder_.has_logs()) folder_.restart_logs(state_);
      kept = Message("{} keeps the last good checkpoint, from {}; {} takes a new rate", folder,
                     saver_.stored()->position, switch_on("resume"));
    } else if (!state_.past.empty()) {
      kept =
          Message("{} keeps the earlier stage; {} takes a new rate", folder, switch_on("resume"));
    }
    if (folder_.replaces()) kept += Message(". {} still answers with the run that it held", folder);
    throw divergence(symptom, config_, kept);
  }

  RunContext& context_;
  Run& run_;
  const Config config_;
  TrainerState& state_;
  store::RunFolder& folder_;
  Observer& observer_;

  const Split split_;
  const Schedule schedule_;
  Evaluation evaluation_;     // of the baseline alone, until there is a whole one
  signals::Signals signals_;  // none until the stage is over
  model::Model model_;
  const model::Events events_;
  Learner learner_;
  Evaluator evaluator_;
  Saver saver_;

  Progress progress_;  // the learner's, after the latest burst
  int64_t steps_per_burst_ = 1;
  int64_t starting_step_ = 0;
  Stopwatch since_start_;
  Stopwatch since_save_;
  size_t memory_bytes_ = 0;
  std::set<std::string> warned_tables_;
};

// The weights that each stage of a run starts from, if it goes on from another.
void inherit_start(RunContext& context) {
  Run& run = context.run;
  if (!run.config.has_stages() || !run.state.inherits_catalogue) return;
  const store::StoredModel start =
      run.earlier ? *run.earlier
                  : store::StoredModel(context.folder.work_path(), store::Which::kStart);
  context.inherited = start.combiners();
  if (run.state.steps > 0) return;
  run.inheritance = inheritance_from(start, model::Growth::kAllowed, model::Use::kInference);
}

// A run that is resumed in its final stage repeats the test, on the testing stage's saved model.
void recover_test_outcome(const Device& device, RunContext& context) {
  const Run& run = context.run;
  if (run.state.stage != Stage::kFinal || run.state.past.empty() ||
      run.state.past.back().stage != Stage::kTesting)
    return;
  const std::unique_ptr<model::Model> tested =
      store::StoredModel(context.folder.work_path(), store::Which::kTested)
          .load(device, context.mesh);
  const model::Events events(device, run.config.model, run.log);
  Evaluator evaluator(*tested, run.config, run.log, events);
  context.test_outcome = test_with_signals(evaluator, run.config, run.log, events,
                                           split_in(Stage::kTesting, run), context.inherited);
  context.test_outcome->signals = {};
}

}  // namespace

TrainingResult train(const Device& device, Run& run, store::RunFolder& folder, Observer& observer,
                     const std::function<bool()>& should_stop, const parallel::Mesh* mesh) {
  try {
    RunContext context{run, folder, observer, mesh};
    inherit_start(context);
    recover_test_outcome(device, context);
    for (;;) {
      if (auto result = Trainer(device, context).train(should_stop)) return std::move(*result);
      begin_next_stage(run);
      inherit_start(context);
    }
  } catch (const OutOfMemory& error) {
    throw with_advice(error, run.config);
  }
}

}  // namespace hastu::train
