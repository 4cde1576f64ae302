#include "store/state_json.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "core/error.h"
#include "core/text.h"

namespace hastu::store {
namespace {

constexpr int64_t kMostCount = int64_t{1} << 60;  // so that sums of counts cannot overflow

int64_t parse_count(const JsonField& field) {
  return std::clamp<int64_t>(field.integer(), 0, kMostCount);
}

ByTask parse_by_task(const JsonField& list) {
  ByTask values;
  for (const JsonField& value : list.items()) values.push_back(value.number_or_null());
  return values;
}

Metrics parse_metrics(const JsonField& json) {
  if (json.is_null()) return {};
  if (!json.get("auc", Json::array()).items().empty()) {
    return {.auc = parse_by_task(json["auc"]), .log_loss = parse_by_task(json["log_loss"])};
  }
  Metrics metrics{.mrr = json["mrr"].number()};
  for (const auto& [name, value] : json.members()) {
    const int cutoff = leading_integer(after(name, "@")).value_or(0);
    if (name.starts_with("hr@")) {
      metrics.at[cutoff].hit_rate = value.number();
      // They are the same without baskets, before which no recall was stored.
      metrics.at[cutoff].recall = json.get(fmt::format("recall@{}", cutoff), value.json()).number();
    }
    if (name.starts_with("ndcg@")) metrics.at[cutoff].ndcg = value.number();
  }
  return metrics;
}

Measurement parse_measurement(const JsonField& json) {
  Measurement measurement{.test = parse_metrics(json["test"])};
  const JsonField validation = json.get("validation");
  if (!validation.is_null()) measurement.validation = parse_metrics(validation);
  return measurement;
}

std::optional<Milestone> parse_milestone(const JsonField& json) {
  if (json.is_null()) return std::nullopt;
  return Milestone{json["epoch"].count(), parse_count(json["step"]), parse_measurement(json)};
}

Json stored_form(const Record& record) {
  Json json{{"step", record.step},
            {"windows", record.windows},
            {"tokens", record.tokens},
            {"loss_sum", record.loss_sum},
            {"train_seconds", record.train_seconds},
            {"eval_seconds", record.eval_seconds}};
  json.update(json_of(record.measurement));
  if (!record.tables.empty()) json["tables"] = json_of(record.tables);
  return json;
}

Record parse_record(const JsonField& json) {
  Record record{.step = parse_count(json.get("step", 0)),
                .windows = parse_count(json["windows"]),
                .tokens = parse_count(json["tokens"]),
                .loss_sum = json["loss_sum"].number(),
                .train_seconds = json["train_seconds"].number(),
                .eval_seconds = json["eval_seconds"].number()};
  if (!json["test"].is_null() || !json.get("validation").is_null()) {
    record.measurement = parse_measurement(json);
  }
  for (const auto& [name, counts] : json.get("tables", Json::object()).members()) {
    record.tables[name] = {.size = counts["size"].integer(),
                           .inserted = counts["inserted"].integer(),
                           .evicted = counts["evicted"].integer(),
                           .overflowed = counts["overflowed"].integer()};
  }
  return record;
}

Json stored_form(const std::vector<Record>& records) {
  Json list = Json::array();
  for (const Record& record : records) list.push_back(stored_form(record));
  return list;
}

std::vector<Record> parse_records(const JsonField& list) {
  std::vector<Record> records;
  for (const JsonField& record : list.items()) records.push_back(parse_record(record));
  return records;
}

Stage parse_stage(const JsonField& name) {
  const auto* const found = std::ranges::find(kStageNames, name.text());
  if (found == kStageNames.end()) name.fail("is the unknown " + cite(name.text()));
  return static_cast<Stage>(found - kStageNames.begin());
}

Json stored_form(const std::vector<PastStage>& stages) {
  Json list = Json::array();
  for (const PastStage& past : stages) {
    list.push_back({{"stage", name_of(past.stage)},
                    {"finished", stored_form(past.epochs)},
                    {"best", json_of(past.best)}});
  }
  return list;
}

// Version 1 has its evaluations in its epochs alone, and does not say at which steps those ended.
void recover_evaluations(TrainerState& state) {
  for (int epoch = 1; epoch <= state.epochs(); ++epoch) {
    const Record& record = state.finished[epoch - 1];
    if (!record.measurement) continue;
    ++state.evaluations;
    const bool is_now = epoch == state.epochs_begun();
    state.latest = {epoch, is_now ? state.steps : 0, *record.measurement};
  }
}

// The double that prints as briefly as `value` does: 0.1 rather than 0.10000000149011612.
double shortest(float value) {
  return std::strtod(fmt::format("{}", value).c_str(), nullptr);
}

std::string line_of(const Json& entry) {
  Json json{{"version", kMetricsVersion}};
  json.update(entry);
  return json.dump() + '\n';
}

}  // namespace

std::string to_json(const TrainerState& state) {
  Json json{{"stage", name_of(state.stage)},
            {"steps", state.steps},
            {"finished", stored_form(state.finished)},
            {"current", stored_form(state.current)},
            {"intervals", stored_form(state.intervals)},
            {"current_interval", stored_form(state.current_interval)},
            {"evaluations", state.evaluations},
            {"latest", json_of(state.latest)},
            {"best", json_of(state.best)},
            {"evaluations_since_best", state.evaluations_since_best},
            {"past", stored_form(state.past)},
            {"chosen_epochs", state.chosen_epochs},
            {"choices", state.choices},
            {"updates", state.updates},
            {"inherits_catalogue", state.inherits_catalogue},
            {"carried_keys", state.carried_keys}};
  if (!state.absorbed.state.empty()) {
    json["absorbed"] = Json{{"state", state.absorbed.state}, {"sequence", state.absorbed.sequence}};
  }
  json.update(data::json_of(state.read_options));
  return json.dump();
}

// Version 1 lacks most fields.
TrainerState parse_trainer_state(const std::string& json, int64_t steps,
                                 const std::string& source) {
  const JsonField fields = JsonField::parse(json, source + " is damaged: its trainer_state");
  TrainerState state{.stage = parse_stage(fields.get("stage", name_of(Stage::kOnly))),
                     .steps = parse_count(fields.get("steps", steps)),
                     .finished = parse_records(fields["finished"]),
                     .current = parse_record(fields["current"]),
                     .intervals = parse_records(fields.get("intervals", Json::array())),
                     .evaluations = parse_count(fields.get("evaluations", 0)),
                     .latest = parse_milestone(fields.get("latest")),
                     .best = parse_milestone(fields.get("best")),
                     .evaluations_since_best = parse_count(fields.get("evaluations_since_best", 0)),
                     .chosen_epochs = fields.get("chosen_epochs", 0).count(),
                     .choices = fields.get("choices", "").text(),
                     .read_options = data::parse_read_options(fields),
                     .inherits_catalogue = fields.get("inherits_catalogue", false).boolean()};
  if (fields.has("absorbed")) {
    state.absorbed = {fields["absorbed"]["state"].text(),
                      fields["absorbed"]["sequence"].integer(0)};
  }
  state.updates = parse_count(fields.get("updates", 0));
  if (fields.has("current_interval")) {
    state.current_interval = parse_record(fields["current_interval"]);
  }
  for (const auto& [table, keys] : fields.get("carried_keys", Json::object()).members()) {
    state.carried_keys[table] = parse_count(keys);
  }
  for (const JsonField& past : fields.get("past", Json::array()).items()) {
    state.past.push_back({parse_stage(past["stage"]), parse_records(past["finished"]),
                          parse_milestone(past["best"])});
  }
  if (!fields.has("evaluations")) recover_evaluations(state);
  if (state.epochs_begun() == 0) {
    throw InputError(fmt::format("{} is damaged: its trainer_state has no epoch", source));
  }
  return state;
}

Json json_of(const Metrics& metrics) {
  if (metrics.empty()) return {};
  if (metrics.of_ranking()) {
    return {{"auc", metrics.auc}, {"log_loss", metrics.log_loss}};
  }
  Json json;
  for (const auto& [cutoff, figures] : metrics.at) {
    json[fmt::format("hr@{}", cutoff)] = figures.hit_rate;
    json[fmt::format("ndcg@{}", cutoff)] = figures.ndcg;
    json[fmt::format("recall@{}", cutoff)] = figures.recall;
  }
  json["mrr"] = metrics.mrr;
  return json;
}

Json json_of(const std::optional<Measurement>& measurement) {
  const bool validated = measurement && measurement->validation;
  return {{"test", measurement ? json_of(measurement->test) : Json()},
          {"validation", validated ? json_of(*measurement->validation) : Json()}};
}

Json json_of(const std::optional<Milestone>& milestone) {
  if (!milestone) return {};
  Json json{{"epoch", milestone->epoch}, {"step", milestone->step}};
  json.update(json_of(milestone->measurement));
  return json;
}

Json json_of(const TableCounts& tables) {
  Json json = Json::object();
  for (const auto& [name, counts] : tables) {
    json[name] = {{"size", counts.size},
                  {"inserted", counts.inserted},
                  {"evicted", counts.evicted},
                  {"overflowed", counts.overflowed}};
  }
  return json;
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

Json epoch_entry(std::span<const Record> epochs, size_t index) {
  Json json{{"epoch", index + 1}};
  json.update(interval_entry(epochs[index]));
  json["tables"] = json_of(epochs[index].tables);
  return json;
}

std::string epoch_lines(const TrainerState& state, size_t first) {
  std::string lines;
  for (size_t index = first; index < state.finished.size(); ++index) {
    lines += line_of(epoch_entry(state.finished, index));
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

}  // namespace hastu::store
