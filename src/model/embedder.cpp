#include "model/embedder.h"

#include <cmath>

#include "core/structs.h"

namespace hastu::model {
namespace {

constexpr uint32_t kInputDropoutStream = 0;

std::vector<ops::FeaturePlace> places_of(const Schema& schema, const BatchTable& table) {
  std::vector<ops::FeaturePlace> places;
  int32_t contexts = 0;
  int32_t tokens = 0;  // of an event
  int32_t terms = 1;   // of the token that they are summed into
  for (const Feature& feature : schema.features) {
    ops::FeaturePlace& place =
        places.emplace_back(ops::FeaturePlace{.scope = feature.scope, .span = ops::kNoItem});
    if (feature.combine == Combine::kSum) {
      place.token = feature.scope == Scope::kDetail ? tokens - 1 : 0;
      place.term = terms++;
    } else {
      place.token = feature.scope == Scope::kUser ? contexts++ : tokens++;
    }
    if (feature.is_dynamic()) table.place_keys(feature, place);
  }
  return places;
}

std::vector<ops::FeatureRows> feature_rows(const Model& model, const BatchTable& table,
                                           const ItemList* items) {
  std::vector<ops::FeatureRows> rows;
  for (const Feature& feature : model.config().schema.features) {
    if (feature.is_dynamic()) {
      rows.push_back(table.rows_of(feature));
    } else if (feature.scope == Scope::kItem && model.rounded_items() != nullptr) {
      const ops::UnitVectors::View& view = model.rounded_items()->vectors().view();
      rows.push_back({.rounded = static_cast<const int16_t*>(view.fine), .steps = view.steps});
    } else if (feature.scope == Scope::kItem && items != nullptr) {
      rows.push_back(items->feature_rows());
    } else {
      const Parameter dense = model.dense_table(feature);
      rows.push_back(
          {dense.master.data<float>(), dense.gradient.data<float>(), nullptr,
           feature.scope == Scope::kUser && feature.attributes ? model.user_bags() : ops::Bags()});
    }
  }
  return rows;
}

}  // namespace

Embedder::Embedder(Arena& arena, const Model& model, KeyCounts limits, Use use,
                   const int64_t* catalogue, ItemList* items)
    : model_(model),
      use_(use),
      table_(arena, model, limits, use, catalogue),
      items_(items),
      layout_(model.config().layout()),
      places_(places_of(model.config().schema, table_)),
      device_places_(copy_to_device<ops::FeaturePlace>(arena, places_)),
      device_rows_(copy_to_device<ops::FeatureRows>(arena, feature_rows(model, table_, items))) {
  // A softmax over the batch's own items needs the targets' rows among them.
  layout_.looks_up_targets =
      use == Use::kTraining && !layout_.predicts_labels && places_[0].span != ops::kNoItem;
  if (use == Use::kTraining) layout_.query_step = model.config().training_query_step();
}

ops::BatchLayout Embedder::host_layout() const {
  return {layout_, places_.data(), static_cast<int>(places_.size())};
}

ops::BatchLayout Embedder::device_layout() const {
  return {layout_, device_places_, static_cast<int>(places_.size())};
}

void Embedder::forward(const ops::Batch& batch, KeyCounts counts, const Tensor& out) {
  table_.look_up(batch.table_keys, counts);
  if (items_ != nullptr) items_->look_up(batch);
  if (layout_.looks_up_targets) {
    ops::renumber(model_.device(), {table_.found_items().numbers(), batch.targets},
                  batch.predictions);
  }
  ops::embed(model_.device(), embedding_of(batch), position_tables(&Parameter::master), out);
}

void Embedder::backward(const ops::Batch& batch, KeyCounts counts, const Tensor& gradient,
                        int32_t* overflowed) const {
  ops::embed_backward(model_.device(), embedding_of(batch), gradient,
                      position_tables(&Parameter::gradient));
  table_.backward(counts, overflowed);
  if (items_ != nullptr) items_->backward(overflowed);
}

ops::Embedding Embedder::embedding_of(const ops::Batch& batch) const {
  const ModelConfig& config = model_.config();
  const Tensor keys =
      use_ == Use::kTraining ? Tensor(batch.keys, DType::kI64, {batch.rows}) : Tensor();
  return {.terms = batch.terms,
          .terms_per_row = layout_.terms,
          .features = device_rows_,
          .scale = std::sqrt(static_cast<float>(config.width)),
          .positions = batch.positions,
          .ages = batch.ages,
          .dropout = {config.input_dropout, keys, kInputDropoutStream}};
}

ops::PositionTables Embedder::position_tables(Tensor Parameter::*which) const {
  return {model_.position_table().*which, model_.age_table().*which};
}

}  // namespace hastu::model
