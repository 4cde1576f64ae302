// TrainerArgs, OptimizerArgs and TensorModelParallelArgs.
#include "config/keys.h"

namespace hastu::config::keys {
namespace {

constexpr int kMaxBatchSize = 1 << 20;
constexpr int kMaxRanks = 4096;

Key seed(std::string name, uint64_t& field) {
  return {std::move(name), [&field] { return std::to_string(field); },
          [&field](const gin::Value& value) { field = integer_in(value, 0, kMostInt64); }};
}

Key epochs(std::string name, int& field) {
  return {std::move(name), [&field] { return field == 0 ? "None" : std::to_string(field); },
          [&field](const gin::Value& value) {
            field = is_none(value) ? 0 : static_cast<int>(integer_in(value, 1, kMaxEpochs));
          }};
}

Key metric(std::string name, Metric& field) {
  return {std::move(name), [&field] { return in_quotes(field.name()); },
          [&field](const gin::Value& value) { field = metric_in(value); }};
}

bool tables_name_an_optimizer(const Config& config) {
  return std::ranges::any_of(config.given.instances, [](const auto& entry) {
    return entry.first.ends_with(".optimizer_str") && !is_none(entry.second.value);
  });
}

}  // namespace

Keys trainer_keys(Config& config) {
  Given& given = config.given;
  const std::string no_profiler =
      "hastu starts no profiler; run it under nsys, with --delay and --duration";
  const std::string no_validation = config.split.validation ? "" : kNoValidation;
  return {
      choice("TrainerArgs.recipe", config.recipe, {R"("auto")", R"("fixed")"},
             {Recipe::kAuto, Recipe::kFixed}),
      flag("TrainerArgs.refit", config.refit).unused_if(!config.has_stages(), kFixedRecipe),
      epochs("TrainerArgs.num_epochs", config.epochs).changeable(),
      integer("TrainerArgs.max_train_iters", config.max_steps, 1, kMostInt).changeable(),
      integer("TrainerArgs.train_batch_size", config.step.batch_size, 1, kMaxBatchSize),
      integer("TrainerArgs.batch_size_multiple", config.batch_size_multiple, 1, kMaxRanks),
      seed("TrainerArgs.seed", config.model.seed),
      integer_or_off("TrainerArgs.log_interval", config.steps_between_logs, kMostInt, "None")
          .changeable(),

      integer("TrainerArgs.eval_interval_epochs", config.epochs_between_evaluations, 0, kMaxEpochs)
          .changeable(),
      integer_or_off("TrainerArgs.eval_interval", config.steps_between_evaluations, kMostInt,
                     "None")
          .changeable(),
      integer("TrainerArgs.max_eval_iters", config.max_eval_batches, 1, kMostInt),
      integer("TrainerArgs.eval_batch_size", config.eval_batch_size, 1, kMaxBatchSize)
          .unused_if(!config.max_eval_batches,
                     "without max_eval_iters all users are evaluated, in batches of hastu's "
                     "choosing, which change no result"),
      integer("TrainerArgs.early_stopping_patience", config.patience, 0, kMostInt)
          .changeable()
          .unused(no_validation),
      metric("TrainerArgs.early_stopping_metric", config.stopping_metric).unused(no_validation),

      integer("TrainerArgs.ckpt_save_interval_epochs", config.epochs_between_checkpoints, 0,
              kMaxEpochs)
          .changeable(),
      real("TrainerArgs.ckpt_save_interval_seconds", config.seconds_between_checkpoints,
           kNonNegative)
          .changeable(),
      integer_or_off("TrainerArgs.ckpt_save_interval", config.steps_between_checkpoints, kMostInt,
                     "-1")
          .changeable(),
      text("TrainerArgs.ckpt_save_dir", config.save_folder).changeable(),
      text("TrainerArgs.ckpt_load_dir", config.load_folder).changeable(),

      word("TrainerArgs.pipeline_type", given.pipeline, {"none", "native", "prefetch"})
          .changeable()
          .unused_if(!config.has_dynamic_tables(), kNoDynamicTables),
      flag("TrainerArgs.enable_balanced_shuffler", given.balanced_shuffler)
          .changeable()
          .unused("the work of the ranks is always evened out"),
      flag("TrainerArgs.profile", given.profile).changeable().unused(no_profiler),
      integer("TrainerArgs.profile_step_start", given.profile_start, 0, kMostInt)
          .changeable()
          .unused(no_profiler),
      integer("TrainerArgs.profile_step_end", given.profile_end, 0, kMostInt)
          .changeable()
          .unused(no_profiler),
      integer("TensorModelParallelArgs.tensor_model_parallel_size", config.tensor_parallel_size, 1,
              1024)
          .changeable()
          .unused_if(config.tensor_parallel_size > config.ranks,
                     "one process computes all of the heads"),
  };
}

Keys optimizer_keys(Config& config) {
  using model::DenseOptimizer;
  model::StepConfig& step = config.step;
  const bool only_sgd = step.optimizer == DenseOptimizer::kSgd && !tables_name_an_optimizer(config);
  const std::string no_adam = only_sgd ? "the optimiser is SGD" : "";
  return {
      choice("OptimizerArgs.optimizer_str", step.optimizer, {R"("adam")", R"("sgd")"},
             {DenseOptimizer::kAdam, DenseOptimizer::kSgd}),
      real("OptimizerArgs.learning_rate", step.learning_rate, kNonNegative).changeable(),
      integer("OptimizerArgs.decay_epochs", config.decay_epochs, 0, kMaxEpochs).changeable(),
      real("OptimizerArgs.adam_beta1", step.beta1, kFraction).unused(no_adam),
      real("OptimizerArgs.adam_beta2", step.beta2, kFraction).unused(no_adam),
      real("OptimizerArgs.adam_eps", step.epsilon, kPositive).unused(no_adam),
      real("OptimizerArgs.weight_decay", step.weight_decay, kNonNegative),
  };
}

}  // namespace hastu::config::keys
