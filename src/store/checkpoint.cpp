#include "store/checkpoint.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/json.h"
#include "embedding/snapshot_fields.h"
#include "parallel/mesh.h"
#include "parallel/routes.h"
#include "store/attributes.h"
#include "store/events.h"
#include "store/signals.h"

namespace hastu::store {
namespace {

constexpr const char* kWeights = "weights.";
constexpr const char* kFirstMoments = "optimizer.first_moments.";
constexpr const char* kSecondMoments = "optimizer.second_moments.";
constexpr const char* kOptimizerSteps = "optimizer.steps";
constexpr const char* kLossScale = "optimizer.loss_scale";
constexpr const char* kStepsAtScale = "optimizer.steps_at_scale";

constexpr const char* kLearntEvents = "learnt_events";

// It is metadata, unless a long history would crowd the header: then it is a tensor of bytes.
constexpr const char* kTrainerState = "trainer_state";
constexpr size_t kMostStateInHeader = SafetensorsFile::kMaxHeaderBytes / 4;

std::string table_prefix(const std::string& name) {
  return "tables." + name + ".";
}

// Where a column's attributes are, if it can have any.
std::optional<std::string> attributes_prefix(const model::Column& column) {
  if (column.scope == model::Scope::kItem) return "item_table";
  if (column.scope == model::Scope::kUser && column.name == model::kUserContext)
    return "user_table";
  return std::nullopt;
}

void add_attributes_of(FileWriter& file, const model::Column& column) {
  const std::optional<std::string> prefix = attributes_prefix(column);
  if (!prefix || !column.attributes) return;
  const model::Lexicon& lexicon = column.attributes->lexicon;
  add_attributes(file, *prefix, column.attributes->table);
  file.add_strings(*prefix + ".lexicon.terms", lexicon.terms);
  file.add_doubles(*prefix + ".lexicon.values", lexicon.values);
}

void read_attributes_of(const StoredFile& file, model::Column& column) {
  const std::optional<std::string> prefix = attributes_prefix(column);
  if (!prefix || !file.has(*prefix + ".lexicon.values")) return;
  model::Attributes attributes{.table = read_attributes(file, *prefix)};
  auto& [table, lexicon] = attributes;
  lexicon.terms = file.read_ids(*prefix + ".lexicon.terms");
  lexicon.values = file.read_doubles(*prefix + ".lexicon.values");
  if (std::ssize(lexicon.values) != lexicon.terms.size() || table.ids.size() < column.ids.size()) {
    file.damaged("its " + *prefix + ".* do not fit its IDs");
  }
  column.attributes = std::make_shared<const model::Attributes>(std::move(attributes));
}

void add_group(FileWriter& file, const std::string& prefix, const model::Arrays& group) {
  for (const auto& [name, array] : group) file.add(prefix + name, array);
}

model::Arrays read_group(const SharedFile& file, const std::string& prefix) {
  model::Arrays group;
  for (const auto& [name, shape] : file->shapes(prefix)) {
    group[name] = {shape, [file, whole = prefix + name](const model::Array::Sink& sink) {
                     file->stream<float>(whole, 0, file->size_of(whole), sink);
                   }};
  }
  return group;
}

template <class T>
T read_amount(const StoredFile& file, const std::string& name) {
  const std::vector<T> values = file.read<T>(name);
  if (values.size() != 1 || !std::isfinite(values[0]) || values[0] < 0) {
    file.damaged(name + " is not one number of 0 or more");
  }
  return values[0];
}

Metadata add_model(FileWriter& file, const ModelContents& model) {
  const model::Vocabulary& vocabulary = model.vocabulary;
  file.add_strings("item_ids", vocabulary.items());
  add_columns(file, vocabulary.columns, vocabulary.tasks);
  for (const model::Column& column : vocabulary.columns) add_attributes_of(file, column);
  add_group(file, kWeights, model.weights);
  if (model.signals != nullptr) add_signals(file, *model.signals);

  std::vector<std::string> table_names;
  NamedTensors tensors;
  for (const auto& [name, snapshot] : model.tables) {
    table_names.push_back(name);
    embedding::add_tensors(snapshot, table_prefix(name), tensors);
  }
  file.add_strings("table_names", table_names);
  for (const auto& [name, tensor] : tensors) file.add(name, tensor);

  const Json log{{"has_times", vocabulary.has_times},
                 {"has_baskets", vocabulary.has_baskets},
                 {"usual_gap", vocabulary.usual_gap},
                 {"highest_label", vocabulary.highest_label}};
  Metadata metadata{{"config", model.config}, {"log", log.dump()}};
  if (model.trainer_state.size() <= kMostStateInHeader) {
    metadata[kTrainerState] = model.trainer_state;
  } else {
    file.add_list(kTrainerState, model.trainer_state);
  }
  return metadata;
}

std::vector<std::string> read_table_names(const StoredFile& file) {
  const bool is_early = file.version() == 1 && file.metadata("format") == kCheckpointFormat.name;
  return is_early ? std::vector<std::string>() : file.read_strings("table_names");
}

// For each key of a stored list, whether this rank owns it.
std::vector<bool> owned_keys(const StoredFile& file, const std::string& name,
                             const parallel::Mesh* mesh) {
  std::vector<bool> is_owned(file.size_of(name), true);
  if (mesh == nullptr) return is_owned;
  auto next = is_owned.begin();
  file.stream<int64_t>(name, 0, std::ssize(is_owned), [&](std::span<const int64_t> keys) {
    for (const int64_t key : keys) {
      *next++ = parallel::owner_of(key, mesh->world.size()) == mesh->world.rank();
    }
  });
  return is_owned;
}

// Of a list that has as many values for each key, or none.
template <class T>
void read_owned(const StoredFile& file, const std::string& name, const std::vector<bool>& is_owned,
                std::vector<T>& list) {
  const int64_t size = file.size_of(name), keys = std::ssize(is_owned);
  if (size == 0) return;
  if (keys == 0 || size % keys != 0) file.damaged(name + " does not fit its keys");
  const int64_t width = size / keys;
  list.reserve(std::count(is_owned.begin(), is_owned.end(), true) * width);
  int64_t done = 0;
  file.stream<T>(name, 0, size, [&](std::span<const T> piece) {
    while (!piece.empty()) {
      const auto run = piece.first(std::min(std::ssize(piece), width - done % width));
      if (is_owned[done / width]) list.insert(list.end(), run.begin(), run.end());
      done += std::ssize(run);
      piece = piece.subspan(run.size());
    }
  });
}

embedding::Snapshot read_table(const StoredFile& file, const std::string& prefix, model::Use use,
                               const parallel::Mesh* mesh) try {
  if (file.read<int64_t>(prefix + "version") != std::vector{embedding::kSnapshotVersion}) {
    throw InputError("its tables are stored in a version that this hastu does not read");
  }
  embedding::Snapshot table;
  std::vector<bool> is_owned = owned_keys(file, prefix + "keys", mesh);
  const auto read = [&](const char* name, auto list) {
    read_owned(file, prefix + name, is_owned, table.*list);
  };
  if (use == model::Use::kInference) {
    read("keys", &embedding::Snapshot::keys);
    read("rows", &embedding::Snapshot::rows);
  } else {
    embedding::for_each_key_list(read);
    is_owned = owned_keys(file, prefix + "counter_keys", mesh);
    embedding::for_each_counter_list(read);
    embedding::for_each_total([&](const char* name, auto total) {
      table.*total = read_amount<int64_t>(file, prefix + name);
    });
  }
  embedding::validate(table);
  return table;
} catch (const InputError& error) {
  throw InputError("cannot read {}* of {}: {}", prefix, file.path().string(), error.message());
}

}  // namespace

void save_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint,
                     const std::string& log_fingerprint, const Readers& readers,
                     const std::stop_token& stop) {
  FileWriter file;
  Metadata metadata = add_model(file, checkpoint.model);
  for (const auto& [name, tensors] : checkpoint.gathered_tables) {
    for (StreamedTensor tensor : tensors) {
      tensor.spec.name = table_prefix(name) + tensor.spec.name;
      file.add(tensor);
    }
  }
  metadata["log_fingerprint"] = log_fingerprint;
  file.add_strings("user_ids", checkpoint.user_ids);
  if (!checkpoint.learnt_events.empty()) file.add_list(kLearntEvents, checkpoint.learnt_events);

  const OptimizerState& optimizer = checkpoint.optimizer;
  file.add_list(kOptimizerSteps, std::span(&optimizer.steps, 1));
  file.add_list(kLossScale, std::span(&optimizer.loss_scale, 1));
  file.add_list(kStepsAtScale, std::span(&optimizer.steps_at_scale, 1));
  add_group(file, kFirstMoments, optimizer.first_moments);
  add_group(file, kSecondMoments, optimizer.second_moments);
  file.write(path, kCheckpointFormat, metadata, readers, stop);
}

void save_export(const std::filesystem::path& path, const ModelContents& model, bool is_best,
                 const Readers& readers) {
  FileWriter file;
  Metadata metadata = add_model(file, model);
  metadata["checkpoint"] = is_best ? "best" : "last";
  file.write(path, kExportFormat, metadata, readers);
}

std::string read_trainer_state(const StoredFile& file) {
  if (!file.has(kTrainerState)) return file.metadata(kTrainerState);
  const std::vector<char> text = file.read<char>(kTrainerState);
  return {text.begin(), text.end()};
}

model::Vocabulary read_vocabulary(const StoredFile& file) {
  constexpr int64_t kLongestGap = int64_t{1} << 40;  // so that a history of them cannot overflow
  const JsonField log =
      JsonField::parse(file.metadata("log"), file.path().string() + " is damaged: its log");
  model::Vocabulary vocabulary{.highest_label = log["highest_label"].count(-1),
                               .has_times = log["has_times"].boolean(),
                               .has_baskets = log.get("has_baskets", false).boolean(),
                               .usual_gap = log["usual_gap"].integer(0, kLongestGap)};
  if (vocabulary.has_baskets && !vocabulary.has_times) file.damaged("it has baskets without times");
  vocabulary.columns.push_back({"item", model::Scope::kItem, file.read_ids("item_ids")});
  read_columns(file, vocabulary);
  for (model::Column& column : vocabulary.columns) read_attributes_of(file, column);
  return vocabulary;
}

model::Arrays read_weights(const SharedFile& file) {
  model::Arrays weights = read_group(file, kWeights);
  if (weights.empty()) file->damaged("it has no weights");
  return weights;
}

model::Snapshots read_tables(const StoredFile& file, model::Use use, const parallel::Mesh* mesh) {
  model::Snapshots tables;
  for (const std::string& name : read_table_names(file)) {
    tables[name] = read_table(file, table_prefix(name), use, mesh);
  }
  return tables;
}

std::map<std::string, int64_t> count_table_keys(const StoredFile& file) {
  std::map<std::string, int64_t> counts;
  for (const std::string& name : read_table_names(file)) {
    counts[name] = file.size_of(table_prefix(name) + "keys");
  }
  return counts;
}

OptimizerState read_optimizer(const SharedFile& checkpoint) {
  OptimizerState state{.steps = read_steps(*checkpoint),
                       .first_moments = read_group(checkpoint, kFirstMoments),
                       .second_moments = read_group(checkpoint, kSecondMoments)};
  if (checkpoint->version() == 1) return state;
  state.loss_scale = read_amount<float>(*checkpoint, kLossScale);
  state.steps_at_scale = read_amount<int64_t>(*checkpoint, kStepsAtScale);
  return state;
}

std::vector<int64_t> read_learnt_events(const StoredFile& checkpoint,
                                        const data::Interactions& log) {
  if (!checkpoint.has(kLearntEvents)) return {};
  std::vector<int64_t> counts = checkpoint.read<int64_t>(kLearntEvents);
  bool fits = std::ssize(counts) == log.user_count();
  for (int32_t user = 0; fits && user < log.user_count(); ++user) {
    fits = counts[user] >= 0 && counts[user] <= log.length(user);
  }
  if (!fits) checkpoint.damaged("its learnt events do not fit its users");
  return counts;
}

int64_t read_steps(const StoredFile& checkpoint) {
  return read_amount<int64_t>(checkpoint, kOptimizerSteps);
}

}  // namespace hastu::store
