#include "report/json.h"
#include "store/state_json.h"

namespace hastu::report {
namespace {

using store::json_of;

const char* name_of(data::SplitKind kind) {
  constexpr std::array kNames{"leave_last_out", "by_time", "by_ratio", "by_users"};
  return kNames[static_cast<size_t>(kind)];
}

Json json_of(const train::Protocol& protocol) {
  Json json{{"split", name_of(protocol.split.kind)},
            {"users", protocol.users},
            {"events", protocol.events},
            {"validation_events", protocol.validation_events},
            {"cut_short", protocol.cut_short},
            {"dropped_users", protocol.dropped_users},
            {"items", protocol.items},
            {"max_history", protocol.max_history},
            {"baskets", protocol.baskets},
            {"learnt_events", protocol.learnt_events}};
  if (protocol.split.kind == data::SplitKind::kByTime) {
    json["test_from"] = protocol.split.test_from;
    json["validation_from"] = protocol.split.validation_from;
  }
  if (protocol.of_ranking()) {
    json["tasks"] = protocol.tasks;
    json["classes"] = protocol.classes > 0 ? Json(protocol.classes) : Json();
    json["max_candidates"] = protocol.max_candidates;
    json["shuffled_labels"] = protocol.shuffled_labels;
  } else {
    constexpr std::array kRemoved{"input_items", "history", "nothing"};
    json["removed"] = kRemoved[static_cast<size_t>(protocol.removed)];
    json["repeated_targets"] = protocol.repeated_targets;
    json["reads_target_time"] = protocol.reads_target_time;
    json["target_actions"] = protocol.target_actions;
  }
  if (protocol.unknown) {
    json["unknown"] = {{"items", protocol.unknown->items},
                       {"events", protocol.unknown->events},
                       {"users", protocol.unknown->users}};
  }
  return json;
}

Json json_of(const std::vector<train::Slice>& slices, const char* figure) {
  Json list = Json::array();
  for (const train::Slice& slice : slices) {
    list.push_back({{"least_events", slice.least},
                    {"cases", slice.cases},
                    {figure, slice.cases > 0 ? Json(slice.mean) : Json()}});
  }
  return list;
}

Json json_of(const std::optional<train::Details>& details) {
  if (!details) return {};
  return {{"ndcg@10_error", details->ndcg_error},
          {"coverage@10", details->coverage},
          {"novelty@10", details->novelty},
          {"by_history", json_of(details->by_history, "ndcg@10")},
          {"by_popularity", json_of(details->by_popularity, "recall@10")}};
}

Json json_of(const std::optional<train::NewItems>& new_items) {
  if (!new_items) return {};
  const auto figures = [](const store::AtCutoff& at) {
    return Json{{"hr@10", at.hit_rate}, {"ndcg@10", at.ndcg}};
  };
  return {{"items", new_items->items},
          {"predictions", new_items->predictions},
          {"among_all", figures(new_items->among_all)},
          {"among_new", figures(new_items->among_new)}};
}

Json json_of(const train::Contender& contender) {
  Json json = json_of(contender.metrics);
  if (contender.details) json["details"] = json_of(contender.details);
  return json;
}

Json history_of(std::span<const store::Record> epochs) {
  Json history = Json::array();
  for (size_t index = 0; index < epochs.size(); ++index)
    history.push_back(epoch_entry(epochs, index));
  return history;
}

Json json_of(const train::Evaluation& evaluation, const store::TrainerState& state) {
  Json json{{"epochs", state.epochs()}, {"steps", state.steps}};
  json.update(json_of(evaluation.model));
  json[evaluation.protocol.of_ranking() ? "baseline" : "most_popular"] =
      evaluation.baselines.empty() ? Json() : json_of(evaluation.baselines.front().metrics);
  json["details"] = json_of(evaluation.details);
  json["new_items"] = json_of(evaluation.new_items);
  json["hstu_alone"] = evaluation.hstu_alone ? json_of(*evaluation.hstu_alone) : Json();
  json["live"] = !evaluation.live
                     ? Json()
                     : Json{{"predictions", evaluation.live->predictions},
                            {"ndcg@10", evaluation.live->with_trends},
                            {"ndcg@10_without_trends", evaluation.live->without_trends}};
  json["baselines"] = Json::object();
  for (const train::Contender& baseline : evaluation.baselines)
    json["baselines"][baseline.name] = json_of(baseline);
  json["protocol"] = json_of(evaluation.protocol);
  return json;
}

}  // namespace

std::string metrics_json(const train::Summary& summary) {
  const store::TrainerState& state = summary.run.state;
  double train_seconds = state.current.train_seconds;
  double eval_seconds = state.current.eval_seconds;
  const auto add_seconds = [&](std::span<const store::Record> epochs) {
    for (const store::Record& epoch : epochs) {
      train_seconds += epoch.train_seconds;
      eval_seconds += epoch.eval_seconds;
    }
  };
  add_seconds(state.finished);
  Json past = Json::array();
  for (const store::PastStage& stage : state.past) {
    add_seconds(stage.epochs);
    past.push_back({{"stage", name_of(stage.stage)},
                    {"best", json_of(stage.best)},
                    {"history", history_of(stage.epochs)}});
  }
  Json step_history = Json::array();
  for (const store::Record& interval : state.intervals)
    step_history.push_back(interval_entry(interval));
  Json best = json_of(state.best);
  if (state.best) best["metric"] = summary.run.config.stopping_metric.name();

  Json json{{"version", store::kMetricsVersion}};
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
               {"chosen", state.choices},
               {"stage", name_of(state.stage)},
               {"earlier_stages", past},
               {"history", history_of(state.finished)},
               {"step_history", step_history}});
  return json.dump_indented();
}

std::string to_json(const train::Evaluation& evaluation, const store::StoredModel& stored) {
  Json json = json_of(evaluation, stored.state);
  json["checkpoint"] = stored.state.stage == store::Stage::kTesting ? "tested"
                       : stored.is_best()                           ? "best"
                                                                    : "last";
  return json.dump_indented();
}

}  // namespace hastu::report
