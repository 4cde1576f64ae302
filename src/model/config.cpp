#include "model/config.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace hastu::model {
namespace {

constexpr int kMostPositions = 1 << 24;
constexpr int kMostTasks = 31;  // the bits of a label

void check_head(const RankingHead& head) {
  if (head.widths.empty() || head.tasks < 1 || head.tasks > kMostTasks ||
      (head.multi_class() && head.tasks != 1)) {
    throw InputError(fmt::format(
        "a ranking head ends in a width for each of 1 to {} tasks, or for each class of one task; "
        "got [{}] for {} tasks",
        kMostTasks, fmt::join(head.widths, ", "), head.tasks));
  }
  if (head.max_candidates < 0 || head.candidate_group < 1) {
    throw InputError(fmt::format("cannot rank {} candidates in groups of {}", head.max_candidates,
                                 head.candidate_group));
  }
}

void check_long_history(const ModelConfig& config) {
  const LongHistory& own = config.long_history;
  if (std::min({own.window, own.prefix, own.suffix, own.late_layers, own.late_events - 1}) < 0 ||
      (own.late_layers > 0 && config.early_layers() < 1)) {
    throw InputError(
        "a model of {} layers cannot have {} that read only the latest {} events, or a negative "
        "span of attention",
        config.layers, own.late_layers, own.late_events);
  }
  if (own.window > 0 && config.candidate_is_event()) {
    throw InputError("a ranking model with a window of attention has to be trained on candidates");
  }
}

}  // namespace

ops::SequenceLayout ModelConfig::layout() const {
  return {.contexts = schema.context_tokens(),
          .tokens_per_event = schema.tokens_per_event(),
          .terms = schema.terms_per_token(),
          .predicts_labels = ranking.has_value(),
          .counts_back = time_encoding,
          .candidate_is_event = candidate_is_event(),
          .last_position = position_embedding ? positions - 1 : 0,
          .late_events = long_history.late_layers > 0 ? long_history.late_events : INT32_MAX,
          .suffix_events = long_history.window > 0 ? long_history.suffix : 0};
}

// Attention takes every second query only without candidates and without a bias.
int ModelConfig::training_query_step() const {
  const bool has_candidates = ranking && ranking->max_candidates > 0;
  const bool has_bias = position_bias || time_bias != TimeBias::kNone;
  return schema.tokens_per_event() == 2 && !has_candidates && !has_bias ? 2 : 1;
}

int ModelConfig::max_late_events() const {
  return std::min(max_history, layout().late_events);
}

const ModelConfig& checked(const ModelConfig& config) {
  check(config.schema);
  if (std::min(config.positions, config.max_history) < 1 ||
      std::max(config.positions, config.max_history) > kMostPositions) {
    throw InputError("the history length and the positions must be from 1 to {}, got {} and {}",
                     kMostPositions, config.max_history, config.positions);
  }
  if (!(config.input_dropout >= 0 && config.input_dropout < 1)) {
    throw InputError(fmt::format("the input's dropout rate must be at least 0 and under 1, got {}",
                                 config.input_dropout));
  }
  if (!(config.temperature > 0) || !std::isfinite(config.temperature)) {
    throw InputError(fmt::format("the temperature must be above 0, got {}", config.temperature));
  }
  if (config.ranking && (config.position_bias || config.time_bias == TimeBias::kNextEvent)) {
    throw InputError(
        "a ranking model has no position bias, which would score candidates by their order, and "
        "no time of a next event");
  }
  if (config.ranking) check_head(*config.ranking);
  check_long_history(config);
  return config;
}

}  // namespace hastu::model
