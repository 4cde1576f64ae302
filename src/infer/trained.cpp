#include "infer/trained.h"

#include "core/error.h"
#include "store/stored_model.h"

namespace hastu::infer {

model::Start start_for_answers(const model::ModelConfig& config, const Device& device) {
  constexpr int32_t kLeastRoundedItems = 1 << 18;  // fewer cost little as a parameter
  const model::Feature& item = config.schema.item();
  const bool rounds = device.is_cuda() && !config.ranking && !item.is_dynamic() &&
                      item.trained_values() >= kLeastRoundedItems;
  return rounds ? model::Start::kRoundedZeros : model::Start::kZeros;
}

Catalogue::NewItems new_items_of(const model::ModelConfig& config) {
  const model::Feature& item = config.schema.item();
  if (item.is_dynamic()) return Catalogue::NewItems::kNothing;
  return item.attributes ? Catalogue::NewItems::kVectors : Catalogue::NewItems::kRows;
}

void take_newer_items(store::StoredModel& stored, const NewerItems& newer) {
  if (!newer.path.empty()) stored.take_newer_items(newer.read(stored));
}

Trained load_trained(store::StoredModel&& stored, const Device& device, data::Interactions log,
                     Spares spares) {
  model::Feature& item = stored.config.model.schema.features.front();
  if (item.attributes) item.grow_to(item.attributes->table.ids.size());
  if (spares == Spares::kSome && !item.is_dynamic()) {
    item.grow_to(with_spare_rows(item.values, item.trained_values()));
  }
  const model::Start start = start_for_answers(stored.config.model, device);
  Trained loaded{.model = stored.load(device, nullptr, start),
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
  if (config.schema.item().attributes && config.schema.item().new_values == 0) {
    throw Error("a model that was loaded without spare rows cannot take new items");
  }
  config.schema.features.front().grow_to(rows);
  const Device& device = model.device();
  const model::RoundedItems* const rounded = model.rounded_items();
  auto grown = std::make_unique<model::Model>(
      device, config, model::Use::kInference, nullptr,
      rounded != nullptr ? model::Start::kRoundedZeros : model::Start::kZeros);
  if (rounded != nullptr) grown->rounded_items()->import(*rounded);
  const model::Parameters& parameters = grown->parameters();
  parameters.import_arrays(model.export_weights(), parameters.flat().master,
                           model::Growth::kAllowed);
  grown->import_tables(model.export_tables());
  return grown;
}

}  // namespace hastu::infer
