#include "train/advice.h"

#include <fmt/format.h>

namespace hastu::train {
namespace {

std::string what_to_change(const Split& split, const Config& config) {
  switch (config.split.kind) {
    case data::SplitKind::kLeaveLastOut:
      break;
    case data::SplitKind::kByTime:
      return fmt::format(
          "the test starts at {}; move DatasetArgs.test_from or validation_from, or change the "
          "fractions",
          *split.parts.test_from);
    case data::SplitKind::kByRatio:
    case data::SplitKind::kByUsers:
      return fmt::format(
          "a user needs {} events; change DatasetArgs.test_fraction or validation_fraction",
          split_rule(config).fewest_events());
  }
  const int64_t held_out =
      (split_rule(config).fewest_events() - 1) * (config.split.validation ? 2 : 1);
  const bool learns_from_one = config.model.ranking && config.loss_on_history;
  if (config.model.baskets) {
    return "a user's events of one time count as one basket, of which every part needs its own; "
           "--ties file keeps their order instead";
  }
  return fmt::format("a user needs {} events for every part{}",
                     held_out + (learns_from_one ? 1 : 2),
                     config.model.ranking ? ", with this DatasetArgs.max_num_candidates" : "");
}

}  // namespace

void check_split(const Split& split, const data::Interactions& log, const Config& config,
                 bool needs_test) {
  const auto expect = [&](bool holds, const char* use) {
    if (holds) return;
    throw InputError(fmt::format(
        "nothing to {} among the log's {} events of {} users: {}. Check the columns with "
        "`hastu data stats`",
        use, log.event_count(), log.user_count(), what_to_change(split, config)));
  };
  expect(!split.train.empty(), "train on");
  expect(!needs_test || !split.test.windows.empty(), "test");
  expect(!needs_test || !config.split.validation || config.has_stages() ||
             !split.validation.windows.empty(),
         "validate on");
}

Error divergence(const std::string& symptom, const Config& config, const Message& kept) {
  const std::string temperature =
      config.model.ranking
          ? ""
          : fmt::format(", or raise RetrievalArgs.temperature (now {})", config.model.temperature);
  return Error("training diverged: {}. Lower OptimizerArgs.learning_rate (now {}){}. {}", symptom,
               fmt::to_string(config.step.learning_rate), temperature, kept);
}

OutOfMemory with_advice(const OutOfMemory& error, const Config& config) {
  const char* more = "";
  if (config.step.loss == model::Loss::kFullSoftmax) {
    more = ", or use RetrievalArgs.loss=sampled_softmax";
  }
  if (config.has_dynamic_tables()) more = ", or a table's capacity or share of the GPU";
  return OutOfMemory(
      "{}. Lower TrainerArgs.train_batch_size (now {}), DatasetArgs.max_sequence_length ({}), "
      "NetworkArgs.hidden_size ({}), NetworkArgs.num_layers ({}) or "
      "NetworkArgs.num_attention_heads ({}) with {}{}",
      error.message(), config.step.batch_size, config.model.max_history, config.model.width,
      config.model.layers, config.model.heads, option("set"), more);
}

}  // namespace hastu::train
