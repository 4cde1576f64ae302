#include "model/config.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace hastu::model {
namespace {

constexpr int kMostPositions = 1 << 24;
constexpr int kMostTasks = 31;  // the bits of a label

void check_features(const ModelConfig& config, const Features& features) {
  if (config.position_bias || config.time_bias != TimeBias::kNone) {
    throw InputError("a model with dynamic tables has no position or time bias in its attention");
  }
  if ((features.item_width > 0) != (features.context_width > 0)) {
    throw InputError(fmt::format("set both of the tables' widths or neither, got {} and {}",
                                 features.item_width, features.context_width));
  }
  std::vector<int> used = features.contexts;
  std::ranges::sort(used);
  used.erase(std::unique(used.begin(), used.end()), used.end());
  if (used.size() != features.context_tables.size() ||
      (!used.empty() && (used.front() != 0 || used.back() + 1 != std::ssize(used)))) {
    throw InputError("every context needs a table, and every context table a context");
  }
}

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

}  // namespace

const ModelConfig& checked(const ModelConfig& config) {
  if (config.items < 1 && !config.features) {
    throw InputError(fmt::format("a catalogue needs at least one item, got {}", config.items));
  }
  const int least_positions = config.features ? 1 : config.max_history;
  if (config.max_history < 1 || config.positions < least_positions ||
      std::max(config.positions, config.max_history) > kMostPositions) {
    throw InputError(fmt::format("expected 1 <= history length <= positions <= {}, got {} and {}",
                                 kMostPositions, config.max_history, config.positions));
  }
  if (!(config.input_dropout >= 0 && config.input_dropout < 1)) {
    throw InputError(fmt::format("the input's dropout rate must be at least 0 and under 1, got {}",
                                 config.input_dropout));
  }
  if (!(config.temperature > 0) || !std::isfinite(config.temperature)) {
    throw InputError(fmt::format("the temperature must be above 0, got {}", config.temperature));
  }
  if (config.ranking && !config.features) throw InputError("a ranking model needs dynamic tables");
  if (config.features) check_features(config, *config.features);
  if (config.ranking) check_head(*config.ranking);
  return config;
}

}  // namespace hastu::model
