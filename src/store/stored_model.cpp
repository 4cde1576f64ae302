#include "store/stored_model.h"

#include <fmt/format.h>

#include "core/error.h"
#include "core/files.h"
#include "state/run_state.h"
#include "store/events.h"
#include "store/signals.h"
#include "store/state_json.h"

namespace hastu::store {
namespace {

namespace fs = std::filesystem;

config::Config read_config(const StoredFile& file, const model::Vocabulary& vocabulary,
                           const TrainerState& state) {
  const std::string path = file.path().string();
  const std::string origin = path + " (config)";
  const std::vector<gin::Binding> bindings =
      config::with_recipe(gin::parse(file.metadata("config"), origin), origin);
  try {
    return config::fit(config::configure({}, bindings), vocabulary, state.carried_keys);
  } catch (const InputError& error) {
    throw InputError("cannot use the config in {}: {}", path, error.message());
  }
}

}  // namespace

StoredModel::StoredModel(const fs::path& folder, Which which) : folder_(folder) {
  // If a new run is published between the opening of the two files, they are opened again.
  for (bool settled = false; !settled;) {
    const std::string version = version_of_model(folder);
    try {
      open_files(find_model(folder, which));
      settled = !events_fault_ || version_of_model(folder) == version;
    } catch (const InputError&) {
      if (version_of_model(folder) == version) throw;
    }
  }
  const StoredFile& file = *model_file_;
  const bool is_early = !is_exported_ && file.version() < 3;
  state = parse_trainer_state(read_trainer_state(file), is_early ? read_steps(file) : 0,
                              file.path().string());
  if (is_early) {
    migrate_vocabulary();
  } else {
    vocabulary = read_vocabulary(file);
  }
  config = read_config(file, vocabulary, state);
}

void StoredModel::open_files(const ModelFiles& files) {
  is_exported_ = files.events.empty();
  model_file_ = std::make_shared<const StoredFile>(
      files.model, is_exported_ ? kExportFormat : kCheckpointFormat);
  is_best_ = is_exported_ ? model_file_->metadata("checkpoint") == "best" : files.is_best;
  events_file_ = nullptr;
  events_fault_ = nullptr;
  if (is_exported_) return;
  const std::string& fingerprint = model_file_->metadata("log_fingerprint");
  try {
    auto events = std::make_shared<const StoredFile>(files.events, kEventsFormat);
    if (events->fingerprint() != fingerprint) {
      throw InputError("{} does not hold the events that {} was trained on", files.events.string(),
                       files.model.string());
    }
    events_file_ = std::move(events);
  } catch (const InputError&) {
    events_fault_ = std::current_exception();
  }
}

// Checkpoints of versions 1 and 2 have only the items' IDs. The rest follows from their events.
void StoredModel::migrate_vocabulary() {
  vocabulary.columns.push_back({"item", model::Scope::kItem, model_file_->read_ids("item_ids")});
  if (events().version() > 1) read_columns(events(), vocabulary);
  vocabulary = model::vocabulary_of(read_log());
}

std::string StoredModel::origin() const {
  return fmt::format("the {} from {}{}", is_best_ && !config.has_stages() ? "best model," : "model",
                     state.position(),
                     state.updates > 0 ? fmt::format(", as of update {}", state.updates) : "");
}

void StoredModel::take_newer_items(const data::AttributeTable& rows) {
  if (rows.empty()) return;
  model::Column& items = vocabulary.columns.front();
  const model::Attributes* own = items.attributes.get();
  items.attributes = std::make_shared<const model::Attributes>(
      own != nullptr ? model::Attributes{data::merged(own->table, rows), own->lexicon}
                     : model::Attributes{data::merged({.ids = items.ids}, rows)});
  model::Feature& item = config.model.schema.features.front();
  if (item.attributes) item.attributes = items.attributes;
}

// Without features a new item would have nothing to go by, and the table serves only as filters.
void StoredModel::admit_new_items() {
  model::Feature& item = config.model.schema.features.front();
  if (!item.attributes) return;
  vocabulary.columns.front().ids = item.attributes->table.ids;
  item.grow_to(vocabulary.items().size());
}

std::unique_ptr<model::Model> StoredModel::load(const Device& device, const parallel::Mesh* mesh,
                                                model::Start start) const {
  auto loaded =
      std::make_unique<model::Model>(device, config.model, model::Use::kInference, mesh, start);
  const bool has_grown = config.model.schema.item().new_values > 0;
  loaded->import_weights(weights(), has_grown ? model::Growth::kAllowed : model::Growth::kRefused);
  loaded->import_tables(tables(model::Use::kInference, mesh));
  return loaded;
}

signals::Signals StoredModel::signals() const {
  model::ModelConfig trained = config.model;
  trained.schema.features.front().grow_to(trained.schema.item().trained_values());
  signals::Signals counted = read_signals(*model_file_, trained);
  counted.make_room(vocabulary.items().size());
  return counted;
}

std::vector<signals::Combiner> StoredModel::combiners() const {
  return read_combiners(*model_file_);
}

std::optional<OptimizerState> StoredModel::optimizer() const {
  return is_exported_ ? std::nullopt : std::optional(read_optimizer(model_file_));
}

data::Interactions StoredModel::read_log() const {
  events();  // throws for an export, for which read_histories() would give an empty log
  data::Interactions log = read_histories();
  log.item_ids = vocabulary.items();
  auto context = log.contexts.begin();
  auto detail = log.details.begin();
  for (const model::Column& column : vocabulary.columns) {
    if (column.scope == model::Scope::kEvent) log.actions.value().ids = column.ids;
    if (column.scope == model::Scope::kDetail) (detail++)->ids = column.ids;
    if (column.scope == model::Scope::kUser) (context++)->ids = column.ids;
  }
  return log;
}

data::Interactions StoredModel::read_histories() const {
  if (is_exported_) return {};
  data::IdMap ids = read_user_ids();
  const int32_t users = ids.size();
  return read_users(std::move(ids), 0, users);
}

data::Interactions StoredModel::read_history(const std::string& user) const {
  const data::IdMap all = read_user_ids();
  const std::optional<int32_t> index = all.find(user);
  if (!index) return {};
  data::IdMap one;
  one.add(user);
  return read_users(std::move(one), *index, all.size());
}

data::IdMap StoredModel::read_user_ids() const {
  return is_exported_ ? data::IdMap() : model_file_->read_ids("user_ids");
}

data::Interactions StoredModel::read_users(data::IdMap ids, int32_t first, int32_t users) const {
  data::Interactions log{.user_ids = std::move(ids)};
  read_events(events(), vocabulary, users, first, log);
  const bool lacks_columns = events().version() == 1 && vocabulary.columns.size() > 1;
  if (lacks_columns || (vocabulary.has_times && !log.has_times()) ||
      (vocabulary.highest_label >= 0 && log.labels.empty())) {
    events().damaged("it lacks a column that the model was trained with");
  }
  return log;
}

const StoredFile& StoredModel::events() const {
  if (events_fault_) std::rethrow_exception(events_fault_);
  if (events_file_) return *events_file_;
  throw InputError("{} is an exported model, which has no events; give a log with {}",
                   model_file_->path().parent_path().string(), option("data"));
}

state::Erasures StoredModel::erasures() const {
  return state::erasures_for(folder_, state.absorbed);
}

Readers StoredModel::readers() const {
  return Readers::of({&model_file_->path(), 1});
}

void StoredModel::export_to(const fs::path& folder) const {
  // A context can be a user's own ID, and a rare item's signals can come from one user's events.
  const bool is_private = config.model.schema.has(model::Scope::kUser) || !combiners().empty();
  const fs::path path = prepare_export(folder);
  const FolderLock lock(folder);  // a run that has no checkpoint yet holds it too
  if (!lock.held()) {
    throw InputError("another hastu is writing in {}; wait for it, or choose another {}",
                     folder.string(), option("out"));
  }
  remove_unfinished_writes(path);
  write_alone(path, is_private ? readers() : Readers());
}

// Of the log's other columns it keeps only those that the model reads, and of the settings no path.
void StoredModel::write_alone(const fs::path& file, const Readers& readers) const {
  model::Vocabulary read = vocabulary;
  std::erase_if(read.columns, [&](const model::Column& column) {
    if (column.scope == model::Scope::kEvent) return !config.model.needs_actions();
    return !config.model.schema.has(column.scope);
  });
  config::Config settings = config;
  settings.dataset.path = settings.save_folder = settings.load_folder = "";
  const signals::Signals counted = signals();
  save_export(file,
              {config::to_gin(settings), to_json(state), read, weights(),
               tables(model::Use::kInference), &counted},
              is_best_, readers);
}

}  // namespace hastu::store
