#include "train/state_json.h"

#include <charconv>

#include "core/error.h"
#include "core/json_depth.h"
#include "core/json_dump.h"
#include "train/json_values.h"

namespace hastu::train {
namespace {

constexpr int kMaxStateDepth = 16;
constexpr int64_t kMostCount = int64_t{1} << 60;  // so that sums of counts cannot overflow

// Null if it is absent: version 1 lacks most fields.
const Json& field_of(const Json& json, const char* name) {
  static const Json kAbsent;
  return json.contains(name) ? json.at(name) : kAbsent;
}

int64_t parse_count(const Json& json, int64_t if_null = 0) {
  return json.is_null() ? if_null : std::clamp<int64_t>(json, 0, kMostCount);
}

ByTask parse_by_task(const Json& list) {
  ByTask values;
  values.reserve(list.size());
  for (const Json& value : list) {
    values.push_back(value.is_null() ? std::nullopt : std::optional(value.get<double>()));
  }
  return values;
}

Metrics parse_metrics(const Json& json) {
  if (!field_of(json, "auc").empty()) {
    return {.auc = parse_by_task(json.at("auc")), .log_loss = parse_by_task(json.at("log_loss"))};
  }
  constexpr std::string_view kHitRate = "hr@";
  Metrics metrics{.mrr = json.at("mrr")};
  for (const auto& entry : json.items()) {
    const std::string& name = entry.key();
    if (!name.starts_with(kHitRate)) continue;
    int cutoff = 0;
    std::from_chars(name.data() + kHitRate.size(), name.data() + name.size(), cutoff);
    metrics.at[cutoff] = {entry.value(), json.at(fmt::format("ndcg@{}", cutoff))};
  }
  return metrics;
}

Measurement parse_measurement(const Json& json) {
  Measurement measurement{.test = parse_metrics(json.at("test"))};
  const Json& validation = field_of(json, "validation");
  if (!validation.is_null()) measurement.validation = parse_metrics(validation);
  return measurement;
}

std::optional<Milestone> parse_milestone(const Json& json) {
  if (json.is_null()) return std::nullopt;
  return Milestone{json.at("epoch"), parse_count(json.at("step")), parse_measurement(json)};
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

Record parse_record(const Json& json) {
  Record record{.step = parse_count(field_of(json, "step")),
                .windows = parse_count(json.at("windows")),
                .tokens = parse_count(json.at("tokens")),
                .loss_sum = json.at("loss_sum"),
                .train_seconds = json.at("train_seconds"),
                .eval_seconds = json.at("eval_seconds")};
  if (!json.at("test").is_null()) record.measurement = parse_measurement(json);
  for (const auto& table : field_of(json, "tables").items()) {
    const Json& counts = table.value();
    record.tables[table.key()] = {.size = counts.at("size"),
                                  .inserted = counts.at("inserted"),
                                  .evicted = counts.at("evicted"),
                                  .overflowed = counts.at("overflowed")};
  }
  return record;
}

Json stored_form(const std::vector<Record>& records) {
  Json list = Json::array();
  for (const Record& record : records) list.push_back(stored_form(record));
  return list;
}

std::vector<Record> parse_records(const Json& list) {
  std::vector<Record> records;
  records.reserve(list.size());
  for (const Json& record : list) records.push_back(parse_record(record));
  return records;
}

Json stored_form(const data::ReadOptions& options) {
  return {{"columns", options.columns},
          {"ties", options.ties == data::Ties::kShuffle ? "shuffle" : "file"},
          {"time_format", data::name_of(options.time_format)},
          {"missing", options.missing == data::Missing::kSkip ? "skip" : "stop"},
          {"min_user_events", options.minimum.user_events},
          {"min_item_events", options.minimum.item_events},
          {"dataset", options.dataset},
          {"needs_labels", options.needs_labels}};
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
                      .item_events = fields.value("min_item_events", int64_t{1})},
          .dataset = fields.value("dataset", ""),
          .needs_labels = fields.value("needs_labels", false)};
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

}  // namespace

std::string to_json(const TrainerState& state) {
  Json json{{"steps", state.steps},
            {"finished", stored_form(state.finished)},
            {"current", stored_form(state.current)},
            {"intervals", stored_form(state.intervals)},
            {"current_interval", stored_form(state.current_interval)},
            {"evaluations", state.evaluations},
            {"latest", json_of(state.latest)},
            {"best", json_of(state.best)},
            {"evaluations_since_best", state.evaluations_since_best},
            {"inherits_catalogue", state.inherits_catalogue},
            {"carried_keys", state.carried_keys}};
  json.update(stored_form(state.read_options));
  return dump_json(json, kOneLine);
}

TrainerState parse_trainer_state(const std::string& json, int64_t steps,
                                 const std::string& source) try {
  if (nests_deeper_than(json, kMaxStateDepth)) {
    throw InputError(fmt::format("{} is damaged: its trainer_state is nested too deeply", source));
  }
  const Json fields = Json::parse(json);
  const auto field = [&](const char* name) -> const Json& { return field_of(fields, name); };
  TrainerState state{.steps = parse_count(field("steps"), steps),
                     .finished = parse_records(fields.at("finished")),
                     .current = parse_record(fields.at("current")),
                     .intervals = parse_records(field("intervals")),
                     .evaluations = parse_count(field("evaluations")),
                     .latest = parse_milestone(field("latest")),
                     .best = parse_milestone(field("best")),
                     .evaluations_since_best = parse_count(field("evaluations_since_best")),
                     .read_options = parse_read_options(fields, source),
                     .inherits_catalogue = fields.value("inherits_catalogue", false)};
  if (fields.contains("current_interval")) {
    state.current_interval = parse_record(field("current_interval"));
  }
  for (const auto& table : field("carried_keys").items()) {
    state.carried_keys[table.key()] = parse_count(table.value());
  }
  if (!fields.contains("evaluations")) recover_evaluations(state);
  if (state.epochs_begun() == 0) {
    throw InputError(fmt::format("{} is damaged: its trainer_state has no epoch", source));
  }
  return state;
} catch (const Json::exception& error) {
  throw InputError(fmt::format("{} is damaged: in its trainer_state, {}", source, error.what()));
}

}  // namespace hastu::train
