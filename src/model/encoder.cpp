#include "model/encoder.h"

#include <fmt/format.h>

#include <cmath>

#include "core/error.h"
#include "core/structs.h"

namespace hastu::model {
namespace {

constexpr uint32_t kInputDropoutStream = 0;

std::optional<BatchTable> table_for(Arena& arena, const Model& model, BatchShape limits, Use use) {
  if (!model.config().features) return std::nullopt;
  return std::make_optional<BatchTable>(arena, model, limits, use);
}

// A shard learns which keys it is asked for only in the step itself.
bool prefetches_rows(const Model& model) {
  if (model.mesh() != nullptr) return false;
  for (int table = 0; table < model.table_count(); ++table) {
    if (model.table(table).config().gpu_bytes) return model.device().is_cuda();
  }
  return false;
}

void check_window(const ModelConfig& config, const Events& events, const Window& window) {
  if (window.length < 1 || window.length > config.max_history) {
    throw InputError(fmt::format("the model reads windows of 1 to {} events, got {}",
                                 config.max_history, window.length));
  }
  const int most_candidates = config.ranking ? config.ranking->max_candidates : 0;
  if (window.candidates < 0 || window.candidates > most_candidates) {
    throw InputError(fmt::format("the model takes up to {} candidates in a window, got {}",
                                 most_candidates, window.candidates));
  }
  const int tail = config.ranking ? window.candidates : 1;
  if (window.first < 0 || window.first > events.count() - window.length - tail) {
    throw InputError(fmt::format("a window of {} inputs and {} more does not fit at event {} of {}",
                                 window.length, tail, window.first, events.count()));
  }
  const int scored = window.length - window.unscored;
  if (window.unscored < 0 || scored < 0 || scored + window.candidates == 0) {
    throw InputError(fmt::format("a window of {} events cannot leave {} of them unscored",
                                 window.length, window.unscored));
  }
  if (config.context_tokens() == 0) return;
  if (window.sample < 0 || window.sample >= events.context_keys().size(0)) {
    throw InputError(fmt::format("the events have no contexts for user {}", window.sample));
  }
  if (config.features->contexts_see_history && scored > 0) {
    throw InputError("contexts that see the history would give its predictions their answers");
  }
}

}  // namespace

Encoder::Encoder(Arena& arena, const Model& model, BatchShape limits, Use use)
    : model_(model),
      config_(model.config()),
      limits_(limits),
      use_(use),
      table_(table_for(arena, model, limits, use)),
      batch_(allocate_batch(arena)),
      input_(arena.zeros(model.activation_type(), {limits.rows, padded(config_.width)})),
      layers_(arena, model.gemm(), model.parameters(), model.layer_config(),
              {.rows = limits.rows,
               .sequences = limits.sequences,
               .sequence_length = config_.max_tokens(),
               .backward = use == Use::kTraining}) {
  if (use == Use::kTraining && prefetches_rows(model)) later_batch_ = allocate_batch(arena);
}

ops::Batch Encoder::allocate_batch(Arena& arena) const {
  const auto integers = [&](int64_t count) {
    return arena.zeros(DType::kI32, {count}).data<int32_t>();
  };
  const auto keys = [&](int64_t count) {
    return allocate_structs<RandomKey>(arena, count).data<RandomKey>();
  };
  return {.offsets = integers(int64_t{limits_.sequences} + 1),
          .contexts = integers(limits_.sequences),
          .candidates = integers(limits_.sequences),
          .items = integers(limits_.rows),
          .positions = integers(limits_.rows),
          .times = integers(limits_.rows),
          .target_times = integers(limits_.rows),
          .ages = integers(limits_.rows),
          .keys = keys(limits_.rows),
          .prediction_of = integers(limits_.rows),
          .prediction_count = integers(1),
          .predicting_rows = integers(limits_.predictions),
          .targets = integers(limits_.predictions),
          .prediction_keys = keys(limits_.predictions),
          .table_keys = table_ ? table_->allocate_keys(arena) : ops::BatchKeys{}};
}

ops::Totals Encoder::place(const Events& events, std::span<const Window> windows,
                           std::vector<ops::PlacedWindow>& placed) const {
  events.check_readable(config_);
  const ops::SequenceLayout layout = model_.layout();
  ops::Totals totals;
  for (const Window& window : windows) {
    check_window(config_, events, window);
    placed.push_back({.first_event = window.first,
                      .length = window.length,
                      .sample = window.sample,
                      .unscored = window.unscored,
                      .candidates = window.candidates,
                      .before = totals});
    totals = layout.totals_after(placed.back());
  }
  return totals;
}

void Encoder::load(const Events& events, const Tensor& windows, RandomKey key,
                   BatchShape shape) const {
  assemble(events, windows, key, shape, batch_);
}

void Encoder::prefetch(const Events& events, const Tensor& windows) const {
  if (!later_batch_) return;
  assemble(events, windows, RandomKey(), limits_, *later_batch_);
  table_->prefetch(later_batch_->table_keys, limits_);
}

void Encoder::assemble(const Events& events, const Tensor& windows, RandomKey key, BatchShape shape,
                       ops::Batch batch) const {
  batch.sequences = shape.sequences;
  batch.rows = shape.rows;
  batch.predictions = shape.predictions;
  ops::assemble_batch(model_.device(),
                      {.items = events.items().data<int32_t>(),
                       .times = events.times().data<int64_t>(),
                       .windows = windows.data<ops::PlacedWindow>(),
                       .window_count = static_cast<int>(windows.size(0)),
                       .key = key,
                       .layout = model_.layout(),
                       .actions = events.actions().data<int32_t>(),
                       .labels = events.labels().data<int32_t>(),
                       .item_keys = events.item_keys().data<int64_t>(),
                       .action_keys = events.action_keys().data<int64_t>(),
                       .context_keys = events.context_keys().data<int64_t>(),
                       .targets_are_slots = targets_are_slots()},
                      batch);
}

bool Encoder::targets_are_slots() const {
  return table_ && !config_.ranking && use_ == Use::kTraining;
}

Tensor Encoder::forward(BatchShape shape) {
  if (table_) {
    table_->look_up(batch_.table_keys, shape);
    table_->to_rows(shape, batch_.items, shape.rows);
    if (targets_are_slots()) table_->to_item_rows(batch_.targets, shape.predictions);
  }
  const Tensor input = input_.rows(shape.rows);
  ops::embed(model_.device(), embedding(shape), tables(shape, &Parameter::master), input);
  return layers_.forward(layer_batch(shape), input);
}

Parameter Encoder::item_rows(BatchShape shape) const {
  return table_ ? table_->item_rows(shape) : model_.item_table();
}

void Encoder::backward(BatchShape shape, const Tensor& gradient, int32_t* overflowed,
                       const LayerStack::AfterLayer& after_layer) const {
  layers_.backward(layer_batch(shape), input_.rows(shape.rows), gradient, after_layer);
  ops::embed_backward(model_.device(), embedding(shape), gradient,
                      tables(shape, &Parameter::gradient));
  if (table_) table_->backward(shape, overflowed);
}

void Encoder::update_tables(BatchShape shape, const ops::UpdateControl* control) {
  if (table_) table_->update(shape, control);
}

void Encoder::stand_by() {
  if (table_) table_->stand_by();
}

void Encoder::stand_by_for_update(const ops::UpdateControl* control) {
  if (table_) table_->stand_by_for_update(control);
}

ops::Embedding Encoder::embedding(BatchShape shape) const {
  return {.items = batch_.items,
          .positions = batch_.positions,
          .item_scale = std::sqrt(static_cast<float>(config_.width)),
          .dropout = {config_.input_dropout, layer_batch(shape).dropout_keys, kInputDropoutStream},
          .ages = batch_.ages};
}

ops::EmbeddingTables Encoder::tables(BatchShape shape, Tensor Parameter::*which) const {
  return {.items = (table_ ? table_->rows(shape) : model_.item_table()).*which,
          .positions = model_.position_table().*which,
          .ages = model_.age_table().*which};
}

LayerBatch Encoder::layer_batch(BatchShape shape) const {
  LayerBatch batch{.offsets = {batch_.offsets, DType::kI32, {shape.sequences + 1}}};
  if (config_.context_tokens() > 0 && config_.features->contexts_see_history) {
    batch.contexts = {batch_.contexts, DType::kI32, {shape.sequences}};
  }
  if (config_.ranking && config_.ranking->max_candidates > 0) {
    batch.targets = {batch_.candidates, DType::kI32, {shape.sequences}};
  }
  if (config_.time_bias != TimeBias::kNone) {
    const bool next = config_.time_bias == TimeBias::kNextEvent;
    batch.query_times = {next ? batch_.target_times : batch_.times, DType::kI32, {shape.rows}};
    batch.key_times = {batch_.times, DType::kI32, {shape.rows}};
  }
  if (use_ == Use::kTraining) batch.dropout_keys = {batch_.keys, DType::kI64, {shape.rows}};
  return batch;
}

}  // namespace hastu::model
