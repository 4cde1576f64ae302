#include "infer/trained.h"

#include "store/stored_model.h"

namespace hastu::infer {

Catalogue::NewItems new_items_of(const model::ModelConfig& config) {
  const model::Feature& item = config.schema.item();
  if (item.is_dynamic()) return Catalogue::NewItems::kNothing;
  return item.attributes ? Catalogue::NewItems::kVectors : Catalogue::NewItems::kRows;
}

void take_newer_items(store::StoredModel& stored, const NewerItems& newer) {
  if (newer.path.empty()) return;
  const model::Attributes* own = stored.vocabulary.item_attributes();
  const data::IdMap& items = stored.vocabulary.items();
  const data::AttributeTable rows = newer.read(stored);
  auto& attributes = stored.vocabulary.columns.front().attributes;
  attributes = std::make_shared<const model::Attributes>(
      own != nullptr ? model::Attributes{data::merged(own->table, rows), own->lexicon}
                     : model::Attributes{data::merged({.ids = items}, rows)});
  model::Feature& item = stored.config.model.schema.features.front();
  if (item.attributes) item.attributes = attributes;
}

Trained load_trained(store::StoredModel&& stored, const Device& device, data::Interactions log,
                     Spares spares) {
  model::ModelConfig config = stored.config.model;
  model::Feature& item = config.schema.features.front();
  const int32_t trained = item.values;
  if (item.attributes) item.values = item.attributes->table.ids.size();
  if (spares == Spares::kSome && !item.is_dynamic()) {
    item.values = with_spare_rows(item.values, trained);
  }
  auto model = std::make_unique<model::Model>(device, config, model::Use::kInference, nullptr,
                                              model::Start::kZeros);
  model->import_weights(stored.weights(), model::Growth::kAllowed);
  model->import_tables(stored.tables(model::Use::kInference));

  Trained loaded{.model = std::move(model),
                 .log = std::move(log),
                 .origin = stored.origin(),
                 .signals = stored.signals(),
                 .absorbed = stored.state.absorbed};
  loaded.vocabulary = std::move(stored.vocabulary);
  return loaded;
}

// Importing the weights would add the items' attributes to their rows a second time.
std::unique_ptr<model::Model> with_item_rows(const model::Model& model, int32_t rows) {
  model::ModelConfig config = model.config();
  config.schema.features.front().values = rows;
  const Device& device = model.device();
  auto grown = std::make_unique<model::Model>(device, config, model::Use::kInference, nullptr,
                                              model::Start::kZeros);
  const model::Parameters& parameters = grown->parameters();
  parameters.import_arrays(model.export_weights(), parameters.flat().master,
                           model::Growth::kAllowed);
  grown->import_tables(model.export_tables());
  return grown;
}

}  // namespace hastu::infer
