// The JSON values that both checkpoints and results hold.
#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "train/trainer_state.h"

namespace hastu::train {

using Json = nlohmann::ordered_json;

inline Json json_of(const ByTask& values) {
  Json list = Json::array();
  for (const std::optional<double>& value : values) list.push_back(value ? Json(*value) : Json());
  return list;
}

inline Json json_of(const Metrics& metrics) {
  if (metrics.of_ranking()) {
    return {{"auc", json_of(metrics.auc)}, {"log_loss", json_of(metrics.log_loss)}};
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
