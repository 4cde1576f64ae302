#include "train/json.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/json_depth.h"

namespace hastu::train {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kMetricsVersion = 1;
constexpr int kMaxStateDepth = 16;
constexpr int kOneLine = -1;
constexpr int kIndented = 2;

// Bytes that are not UTF-8, which JSON cannot carry, become U+FFFD.
std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

// The double that prints as briefly as `value` does: 0.1 rather than 0.10000000149011612.
double shortest(float value) {
  return std::strtod(fmt::format("{}", value).c_str(), nullptr);
}

std::string hit_rate_name(size_t cutoff) {
  return fmt::format("hr@{}", kCutoffs[cutoff]);
}

std::string ndcg_name(size_t cutoff) {
  return fmt::format("ndcg@{}", kCutoffs[cutoff]);
}

Json json_of(const std::optional<Metrics>& metrics) {
  Json json;
  if (!metrics) return json;
  for (size_t cutoff = 0; cutoff < kCutoffs.size(); ++cutoff) {
    json[hit_rate_name(cutoff)] = metrics->hit_rate[cutoff];
    json[ndcg_name(cutoff)] = metrics->ndcg[cutoff];
  }
  json["mrr"] = metrics->mrr;
  return json;
}

std::optional<Metrics> parse_metrics(const Json& json) {
  if (json.is_null()) return std::nullopt;
  Metrics metrics{.mrr = json.at("mrr")};
  for (size_t cutoff = 0; cutoff < kCutoffs.size(); ++cutoff) {
    metrics.hit_rate[cutoff] = json.at(hit_rate_name(cutoff));
    metrics.ndcg[cutoff] = json.at(ndcg_name(cutoff));
  }
  return metrics;
}

Json json_of(const EpochRecord& epoch) {
  return {{"windows", epoch.windows},           {"tokens", epoch.tokens},
          {"loss_sum", epoch.loss_sum},         {"train_seconds", epoch.train_seconds},
          {"eval_seconds", epoch.eval_seconds}, {"test", json_of(epoch.test)}};
}

Json history_entry(size_t index, const EpochRecord& epoch) {
  return {{"epoch", index + 1},
          {"loss", shortest(epoch.loss())},
          {"tokens", epoch.tokens},
          {"train_seconds", epoch.train_seconds},
          {"eval_seconds", epoch.eval_seconds},
          {"test", json_of(epoch.test)}};
}

EpochRecord parse_epoch(const Json& json) {
  return {.windows = std::max<int64_t>(0, json.at("windows")),
          .tokens = json.at("tokens"),
          .loss_sum = json.at("loss_sum"),
          .train_seconds = json.at("train_seconds"),
          .eval_seconds = json.at("eval_seconds"),
          .test = parse_metrics(json.at("test"))};
}

// Only `columns` and `ties` are in every checkpoint.
data::ReadOptions parse_read_options(const Json& fields, const std::string& source) {
  const std::string format_name = fields.value("time_format", "auto");
  const std::optional<data::TimeFormat> format = data::time_format_named(format_name);
  if (!format)
    throw InputError(fmt::format("{} has the unknown time_format '{}'", source, format_name));
  return {.columns = fields.at("columns"),
          .ties = fields.at("ties") == "shuffle" ? data::Ties::kShuffle : data::Ties::kFileOrder,
          .time_format = *format,
          .missing = fields.value("missing", "stop") == "skip" ? data::Missing::kSkip
                                                               : data::Missing::kStop,
          .minimum = {.user_events = fields.value("min_user_events", int64_t{1}),
                      .item_events = fields.value("min_item_events", int64_t{1})}};
}

Json json_of(const Protocol& protocol) {
  Json json{
      {"split", "leave_last_out"},
      {"users", protocol.users},
      {"dropped_users", protocol.dropped_users},
      {"items", protocol.items},
      {"max_history", protocol.max_history},
      {"removed", protocol.removed == model::Removed::kInputItems ? "input_items" : "nothing"},
      {"repeated_targets", protocol.repeated_targets},
      {"reads_target_time", protocol.reads_target_time}};
  if (protocol.unknown) {
    json["unknown"] = {{"items", protocol.unknown->items},
                       {"events", protocol.unknown->events},
                       {"users", protocol.unknown->users}};
  }
  return json;
}

Json json_of(const Evaluation& evaluation, const TrainerState& state) {
  return {{"epochs", state.epochs()},
          {"test", json_of(evaluation.model)},
          {"most_popular", json_of(evaluation.most_popular)},
          {"protocol", json_of(evaluation.protocol)}};
}

}  // namespace

std::string to_json(const TrainerState& state) {
  Json finished = Json::array();
  for (const EpochRecord& epoch : state.finished) finished.push_back(json_of(epoch));
  const data::ReadOptions& options = state.read_options;
  return dump({{"finished", finished},
               {"current", json_of(state.current)},
               {"columns", options.columns},
               {"ties", options.ties == data::Ties::kShuffle ? "shuffle" : "file"},
               {"time_format", data::name_of(options.time_format)},
               {"missing", options.missing == data::Missing::kSkip ? "skip" : "stop"},
               {"min_user_events", options.minimum.user_events},
               {"min_item_events", options.minimum.item_events}},
              kOneLine);
}

TrainerState parse_trainer_state(const std::string& json, const std::string& source) try {
  if (nests_deeper_than(json, kMaxStateDepth)) {
    throw InputError(fmt::format("{} is damaged: its trainer_state is nested too deeply", source));
  }
  const Json fields = Json::parse(json);
  TrainerState state{.current = parse_epoch(fields.at("current")),
                     .read_options = parse_read_options(fields, source)};
  for (const Json& epoch : fields.at("finished")) state.finished.push_back(parse_epoch(epoch));
  return state;
} catch (const Json::exception& error) {
  throw InputError(fmt::format("{} is damaged: in its trainer_state, {}", source, error.what()));
}

std::string metrics_json(const Run& run, const Evaluation& evaluation, const model::Model& model) {
  double train_seconds = run.state.current.train_seconds;
  double eval_seconds = 0;
  int evaluations = 0;
  Json history = Json::array();
  for (const EpochRecord& epoch : run.state.finished) {
    train_seconds += epoch.train_seconds;
    eval_seconds += epoch.eval_seconds;
    evaluations += epoch.test ? 1 : 0;
    history.push_back(history_entry(history.size(), epoch));
  }

  Json json{{"version", kMetricsVersion}};
  json.update(json_of(evaluation, run.state));
  json.update({{"finished", run.state.epochs() == run.config.epochs},
               {"train_seconds", train_seconds},
               {"eval_seconds", eval_seconds},
               {"evaluations", evaluations},
               {"device", model.device().description()},
               {"device_memory_bytes", model.device().used_bytes()},
               {"parameters", model.parameter_count()},
               {"config", to_gin(run.config)},
               {"history", history}});
  return dump(json, kIndented);
}

std::string epoch_lines(const TrainerState& state, size_t first) {
  std::string lines;
  for (size_t index = first; index < state.finished.size(); ++index) {
    Json json{{"version", kMetricsVersion}};
    json.update(history_entry(index, state.finished[index]));
    lines += dump(json, kOneLine) + '\n';
  }
  return lines;
}

std::string to_json(const Evaluation& evaluation, const TrainerState& state) {
  return dump(json_of(evaluation, state), kIndented);
}

std::string to_json(std::optional<std::string_view> user,
                    const model::Recommendation& recommendation, const data::IdMap& item_ids) {
  Json items = Json::array();
  Json scores = Json::array();
  for (const int32_t item : recommendation.items) items.push_back(item_ids[item]);
  for (const float score : recommendation.scores) scores.push_back(shortest(score));
  return dump({{"user", user ? Json(*user) : Json()}, {"items", items}, {"scores", scores}},
              kOneLine);
}

}  // namespace hastu::train
