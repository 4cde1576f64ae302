#include "train/json.h"

#include "train/json_values.h"

namespace hastu::train {
namespace {

using train::json_of;

constexpr int kMetricsVersion = 1;

// The double that prints as briefly as `value` does: 0.1 rather than 0.10000000149011612.
double shortest(float value) {
  return std::strtod(fmt::format("{}", value).c_str(), nullptr);
}

Json json_of(std::span<const float> scores) {
  Json list = Json::array();
  for (const float score : scores) list.push_back(shortest(score));
  return list;
}

Json interval_entry(const Record& record) {
  Json json{{"step", record.step > 0 ? Json(record.step) : Json()},  // version 1 stored none
            {"loss", shortest(record.loss())},
            {"tokens", record.tokens},
            {"train_seconds", record.train_seconds},
            {"eval_seconds", record.eval_seconds}};
  json.update(json_of(record.measurement));
  return json;
}

Json epoch_entry(const TrainerState& state, size_t index) {
  Json json{{"epoch", index + 1}};
  json.update(interval_entry(state.finished[index]));
  json["tables"] = json_of(state.finished[index].tables);
  return json;
}

std::string line_of(const Json& entry) {
  Json json{{"version", kMetricsVersion}};
  json.update(entry);
  return json.dump() + '\n';
}

const char* name_of(SplitKind kind) {
  constexpr std::array kNames{"leave_last_out", "by_time", "by_ratio", "by_users"};
  return kNames[static_cast<size_t>(kind)];
}

Json json_of(const Protocol& protocol) {
  Json json{{"split", name_of(protocol.split.kind)},
            {"users", protocol.users},
            {"events", protocol.events},
            {"validation_events", protocol.validation_events},
            {"cut_short", protocol.cut_short},
            {"dropped_users", protocol.dropped_users},
            {"items", protocol.items},
            {"max_history", protocol.max_history}};
  if (protocol.split.kind == SplitKind::kByTime) {
    json["test_from"] = protocol.split.test_from;
    json["validation_from"] = protocol.split.validation_from;
  }
  if (protocol.of_ranking()) {
    json["tasks"] = protocol.tasks;
    json["classes"] = protocol.classes > 0 ? Json(protocol.classes) : Json();
    json["max_candidates"] = protocol.max_candidates;
    json["shuffled_labels"] = protocol.shuffled_labels;
  } else {
    json["removed"] = protocol.removed == model::Removed::kInputItems ? "input_items" : "nothing";
    json["repeated_targets"] = protocol.repeated_targets;
    json["reads_target_time"] = protocol.reads_target_time;
  }
  if (protocol.unknown) {
    json["unknown"] = {{"items", protocol.unknown->items},
                       {"events", protocol.unknown->events},
                       {"users", protocol.unknown->users}};
  }
  return json;
}

Json json_of(const Evaluation& evaluation, const TrainerState& state) {
  Json json{{"epochs", state.epochs()}, {"steps", state.steps}};
  json.update(json_of(evaluation.model));
  json[evaluation.protocol.of_ranking() ? "baseline" : "most_popular"] =
      json_of(evaluation.baseline);
  json["protocol"] = json_of(evaluation.protocol);
  return json;
}

}  // namespace

std::string metrics_json(const Summary& summary) {
  const TrainerState& state = summary.run.state;
  double train_seconds = state.current.train_seconds;
  double eval_seconds = state.current.eval_seconds;
  Json::Array history;
  for (const Record& epoch : state.finished) {
    train_seconds += epoch.train_seconds;
    eval_seconds += epoch.eval_seconds;
    history.push_back(epoch_entry(state, history.size()));
  }
  Json step_history = Json::array();
  for (const Record& interval : state.intervals) step_history.push_back(interval_entry(interval));
  Json best = json_of(state.best);
  if (state.best) best["metric"] = summary.run.config.stopping_metric.name();

  Json json{{"version", kMetricsVersion}};
  json.update(json_of(summary.evaluation, state));
  json.update({{"best", best},
               {"finished", summary.finished},
               {"stopped_early", summary.stopped_early},
               {"train_seconds", train_seconds},
               {"eval_seconds", eval_seconds},
               {"evaluations", state.evaluations},
               {"device", summary.device},
               {"device_memory_bytes", summary.device_memory_bytes},
               {"parameters", summary.parameters},
               {"tables", json_of(summary.tables)},
               {"config", to_gin(summary.run.config)},
               {"history", history},
               {"step_history", step_history}});
  return json.dump_indented();
}

std::string epoch_lines(const TrainerState& state, size_t first) {
  std::string lines;
  for (size_t index = first; index < state.finished.size(); ++index) {
    lines += line_of(epoch_entry(state, index));
  }
  return lines;
}

std::string interval_lines(const TrainerState& state, size_t first) {
  std::string lines;
  for (size_t index = first; index < state.intervals.size(); ++index) {
    lines += line_of(interval_entry(state.intervals[index]));
  }
  return lines;
}

std::string to_json(const Evaluation& evaluation, const Run& run) {
  Json json = json_of(evaluation, run.state);
  json["checkpoint"] = run.is_best ? "best" : "last";
  return json.dump_indented();
}

std::string to_json(std::optional<std::string_view> user,
                    const model::Recommendation& recommendation, const data::IdMap& item_ids) {
  Json items = Json::array();
  for (const int32_t item : recommendation.items) items.push_back(item_ids[item]);
  return Json{{"user", user}, {"items", items}, {"scores", json_of(recommendation.scores)}}.dump();
}

std::string to_json(std::string_view user, const Ranking& ranking) {
  Json scores = Json::array();
  for (size_t item = 0; item < ranking.items.size(); ++item) {
    scores.push_back(json_of(ranking.scores_of(item)));
  }
  return Json{{"user", user},
              {"items", ranking.items},
              {"scores", scores},
              {"outputs", ranking.columns},
              {"unknown_items", ranking.unknown_items}}
      .dump();
}

}  // namespace hastu::train
