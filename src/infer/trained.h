// All that answers are made from, and how a stored model becomes that.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "data/items/attributes.h"
#include "infer/items/catalogue.h"
#include "model/model.h"
#include "model/vocabulary.h"
#include "signals/signals.h"
#include "state/position.h"

namespace hastu::store {
class StoredModel;
}

namespace hastu::infer {

struct Trained {
  std::unique_ptr<model::Model> model;  // which may have rows for more items than `vocabulary`
  model::Vocabulary vocabulary;
  data::Interactions log;  // of the users who may be asked about. Its values index `vocabulary`
  std::string origin;      // "the model from the end of epoch 3"
  signals::Signals signals;
  state::Position absorbed;  // as in store::TrainerState

  int32_t item_rows() const { return model->config().schema.item().values; }
};

// A table of items that is newer than a model's.
struct NewerItems {
  std::filesystem::path path;  // empty for none
  std::function<data::AttributeTable(const store::StoredModel&)> read;
};

Catalogue::NewItems new_items_of(const model::ModelConfig& config);

// Puts its rows over those of the model's table, in memory.
void take_newer_items(store::StoredModel& stored, const NewerItems& newer);

// A GPU holds a large table of items rounded.
model::Start start_for_answers(const model::ModelConfig& config, const Device& device);

// A server keeps rows for the items that will be posted.
enum class Spares { kNone, kSome };

// It takes the vocabulary of `stored`.
Trained load_trained(store::StoredModel&& stored, const Device& device, data::Interactions log,
                     Spares spares = Spares::kNone);

// A copy with rows of zeros for more items.
std::unique_ptr<model::Model> with_item_rows(const model::Model& model, int32_t rows);

}  // namespace hastu::infer
