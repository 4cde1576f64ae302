#include "model/checkpoint.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "model/checkpoint_file.h"

namespace hastu::model {
namespace {

namespace fs = std::filesystem;
using namespace stored;

constexpr const char* kCheckpointFormat = "hastu-checkpoint";
constexpr const char* kEventsFormat = "hastu-events";

constexpr const char* kWeights = "weights.";
constexpr const char* kFirstMoments = "optimizer.first_moments.";
constexpr const char* kSecondMoments = "optimizer.second_moments.";
constexpr const char* kSteps = "optimizer.steps";
constexpr const char* kLossScale = "optimizer.loss_scale";
constexpr const char* kStepsAtScale = "optimizer.steps_at_scale";

// It is metadata, unless a long history would crowd the header: then it is a tensor of bytes.
constexpr const char* kTrainerState = "trainer_state";
constexpr size_t kMostStateInHeader = SafetensorsFile::kMaxHeaderBytes / 4;

std::string table_prefix(const std::string& name) {
  return "tables." + name + ".";
}

std::string context_prefix(size_t index) {
  return fmt::format("contexts.{}", index);
}

void add_group(NamedTensors& tensors, const std::string& prefix, const NamedArrays& group) {
  for (const auto& [name, array] : group) {
    tensors[prefix + name] = view_of(array.values, DType::kF32).reshape(array.shape);
  }
}

NamedArrays read_group(const SafetensorsFile& file, const std::string& prefix) {
  NamedArrays group;
  for (const auto& [name, tensor] : file.tensors()) {
    if (!name.starts_with(prefix)) continue;
    group[name.substr(prefix.size())] = {tensor.shape(), values_of<float>(file, name, DType::kF32)};
  }
  return group;
}

template <class T>
T read_amount(const SafetensorsFile& file, const std::string& name, DType dtype) {
  const std::vector<T> values = values_of<T>(file, name, dtype);
  if (values.size() != 1 || !std::isfinite(values[0]) || values[0] < 0) {
    damaged(file, name + " is not one number of 0 or more");
  }
  return values[0];
}

std::string read_trainer_state(const SafetensorsFile& file) {
  if (!file.tensors().contains(kTrainerState)) return file.metadata(kTrainerState);
  const std::vector<char> text = values_of<char>(file, kTrainerState, DType::kU8);
  return {text.begin(), text.end()};
}

Checkpoint read_checkpoint(const SafetensorsFile& file) {
  Checkpoint checkpoint{.config = file.metadata("config"),
                        .trainer_state = read_trainer_state(file),
                        .log_fingerprint = file.metadata("log_fingerprint"),
                        .weights = read_group(file, kWeights),
                        .optimizer = {.steps = read_amount<int64_t>(file, kSteps, DType::kI64),
                                      .first_moments = read_group(file, kFirstMoments),
                                      .second_moments = read_group(file, kSecondMoments)}};
  if (checkpoint.weights.empty()) damaged(file, "it has no weights");
  if (version_of(file) == 1) return checkpoint;
  checkpoint.optimizer.loss_scale = read_amount<float>(file, kLossScale, DType::kF32);
  checkpoint.optimizer.steps_at_scale = read_amount<int64_t>(file, kStepsAtScale, DType::kI64);
  for (const std::string& name : read_strings(file, "table_names")) {
    checkpoint.tables[name] = embedding::read_snapshot(file, table_prefix(name));
  }
  return checkpoint;
}

bool all_below(const std::vector<int32_t>& indices, int32_t end) {
  return std::ranges::all_of(indices, [end](int32_t index) { return index >= 0 && index < end; });
}

data::Feature read_feature(const SafetensorsFile& file, const std::string& prefix,
                           const std::string& name, int64_t count) {
  data::Feature feature{.name = name,
                        .ids = read_ids(file, prefix + ".ids"),
                        .values = values_of<int32_t>(file, prefix + ".values", DType::kI32)};
  if (std::ssize(feature.values) != count || !all_below(feature.values, feature.ids.size())) {
    damaged(file, fmt::format("{}.values are not {} indices of its IDs", prefix, count));
  }
  return feature;
}

// `log` already has its users and items.
void read_events(const SafetensorsFile& file, data::Interactions& log) {
  log.items = values_of<int32_t>(file, "items", DType::kI32);
  log.times = values_of<int64_t>(file, "times", DType::kI64);
  log.offsets = read_offsets(file, "offsets", log.items.size());
  const bool consistent = std::ssize(log.offsets) == log.user_count() + 1 && !log.items.empty() &&
                          std::ranges::adjacent_find(log.offsets) == log.offsets.end() &&
                          all_below(log.items, log.item_count()) &&
                          (log.times.empty() || log.times.size() == log.items.size());
  if (!consistent) damaged(file, "its events do not fit the checkpoint's users and items");
  if (version_of(file) == 1) return;

  for (const std::string& name : read_strings(file, "action_names")) {
    log.actions = read_feature(file, "actions", name, log.event_count());
  }
  for (const std::string& name : read_strings(file, "context_names")) {
    log.contexts.push_back(
        read_feature(file, context_prefix(log.contexts.size()), name, log.user_count()));
  }
  log.tasks = read_strings(file, "task_names");
  log.labels = values_of<int32_t>(file, "labels", DType::kI32);
  if (!log.labels.empty() && log.labels.size() != log.items.size()) {
    damaged(file, "it does not have a label for each event");
  }
}

}  // namespace

std::string save_events(const fs::path& path, const data::Interactions& log) {
  NamedTensors tensors{{"offsets", view_of(log.offsets, DType::kI64)},
                       {"items", view_of(log.items, DType::kI32)},
                       {"times", view_of(log.times, DType::kI64)},
                       {"labels", view_of(log.labels, DType::kI32)}};
  StringPacker strings(tensors);
  const auto add_feature = [&](const std::string& prefix, const data::Feature& feature,
                               std::vector<std::string>& names) {
    names.push_back(feature.name);
    strings.add(prefix + ".ids", feature.ids);
    tensors[prefix + ".values"] = view_of(feature.values, DType::kI32);
  };
  std::vector<std::string> actions, contexts;
  if (log.actions) add_feature("actions", *log.actions, actions);
  for (const data::Feature& context : log.contexts) {
    add_feature(context_prefix(contexts.size()), context, contexts);
  }
  strings.add("action_names", actions);
  strings.add("context_names", contexts);
  strings.add("task_names", log.tasks);
  return write_file(path, kEventsFormat, tensors, {});
}

void save_checkpoint(const fs::path& path, const Checkpoint& checkpoint,
                     const data::Interactions& log) {
  const OptimizerState& optimizer = checkpoint.optimizer;
  NamedTensors tensors{
      {kSteps, view_of(std::span(&optimizer.steps, 1), DType::kI64)},
      {kLossScale, view_of(std::span(&optimizer.loss_scale, 1), DType::kF32)},
      {kStepsAtScale, view_of(std::span(&optimizer.steps_at_scale, 1), DType::kI64)}};
  add_group(tensors, kWeights, checkpoint.weights);
  add_group(tensors, kFirstMoments, optimizer.first_moments);
  add_group(tensors, kSecondMoments, optimizer.second_moments);
  std::vector<std::string> table_names;
  table_names.reserve(checkpoint.tables.size());
  for (const auto& [name, snapshot] : checkpoint.tables) {
    table_names.push_back(name);
    embedding::add_tensors(snapshot, table_prefix(name), tensors);
  }
  StringPacker strings(tensors);
  strings.add("table_names", table_names);
  strings.add("user_ids", log.user_ids);
  strings.add("item_ids", log.item_ids);
  Metadata metadata{{"config", checkpoint.config}, {"log_fingerprint", checkpoint.log_fingerprint}};
  if (checkpoint.trainer_state.size() <= kMostStateInHeader) {
    metadata[kTrainerState] = checkpoint.trainer_state;
  } else {
    tensors[kTrainerState] = view_of(checkpoint.trainer_state, DType::kU8);
  }
  write_file(path, kCheckpointFormat, tensors, metadata);
}

SavedModel load_checkpoint(const fs::path& checkpoint_path, const fs::path& events_path) {
  const SafetensorsFile file = open_file(checkpoint_path, kCheckpointFormat);
  SavedModel saved{
      .checkpoint = read_checkpoint(file),
      .log = {.user_ids = read_ids(file, "user_ids"), .item_ids = read_ids(file, "item_ids")}};

  const SafetensorsFile events = open_file(events_path, kEventsFormat);
  if (events.metadata("checksum") != saved.checkpoint.log_fingerprint) {
    throw InputError(fmt::format("{} does not hold the events that {} was trained on",
                                 events_path.string(), checkpoint_path.string()));
  }
  read_events(events, saved.log);
  return saved;
}

}  // namespace hastu::model
