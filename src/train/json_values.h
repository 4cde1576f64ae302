// The JSON values that both checkpoints and results hold.
#pragma once

#include <fmt/format.h>

#include "core/json.h"
#include "train/trainer_state.h"

namespace hastu::train {

inline Json json_of(const Metrics& metrics) {
  if (metrics.of_ranking()) {
    return {{"auc", metrics.auc}, {"log_loss", metrics.log_loss}};
  }
  Json json;
  for (const auto& [cutoff, figures] : metrics.at) {
    json[fmt::format("hr@{}", cutoff)] = figures.hit_rate;
    json[fmt::format("ndcg@{}", cutoff)] = figures.ndcg;
  }
  json["mrr"] = metrics.mrr;
  return json;
}

// The fields `test` and `validation`, which are null where there is none.
inline Json json_of(const std::optional<Measurement>& measurement) {
  const bool validated = measurement && measurement->validation;
  return {{"test", measurement ? json_of(measurement->test) : Json()},
          {"validation", validated ? json_of(*measurement->validation) : Json()}};
}

inline Json json_of(const std::optional<Milestone>& milestone) {
  if (!milestone) return {};
  Json json{{"epoch", milestone->epoch}, {"step", milestone->step}};
  json.update(json_of(milestone->measurement));
  return json;
}

inline Json json_of(const TableCounts& tables) {
  Json json = Json::object();
  for (const auto& [name, counts] : tables) {
    json[name] = {{"size", counts.size},
                  {"inserted", counts.inserted},
                  {"evicted", counts.evicted},
                  {"overflowed", counts.overflowed}};
  }
  return json;
}

}  // namespace hastu::train
