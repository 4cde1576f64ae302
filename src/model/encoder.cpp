#include "model/encoder.h"

#include <algorithm>

#include "core/error.h"
#include "core/structs.h"

namespace hastu::model {
namespace {

// A shard learns which keys it is asked for only in the step itself.
bool prefetches_rows(const Model& model) {
  return model.mesh() == nullptr && model.device().is_cuda() &&
         std::ranges::any_of(model.config().schema.features, [](const Feature& feature) {
           return feature.is_dynamic() && feature.table.config.gpu_bytes;
         });
}

// With `history_knows_answers`, an event that predicted would find its answer among its inputs.
void check_window(const ModelConfig& config, const Events& events, const Window& window,
                  bool history_knows_answers) {
  if (window.length < 1 || window.length > config.max_history) {
    throw InputError("the model reads windows of 1 to {} events, got {}", config.max_history,
                     window.length);
  }
  const int most_candidates = config.ranking ? config.ranking->max_candidates : 0;
  if (window.candidates < 0 || window.candidates > most_candidates) {
    throw InputError("the model takes up to {} candidates in a window, got {}", most_candidates,
                     window.candidates);
  }
  const int tail = config.ranking ? window.candidates : 1;
  if (window.first < 0 || window.first > events.count() - window.length - tail) {
    throw InputError("a window of {} inputs and {} more does not fit at event {} of {}",
                     window.length, tail, window.first, events.count());
  }
  const int scored = window.length - window.unscored;
  if (window.unscored < 0 || scored < 0 || scored + window.candidates == 0) {
    throw InputError("a window of {} events cannot leave {} of them unscored", window.length,
                     window.unscored);
  }
  if ((window.sample < 0 || window.sample >= events.users()) && config.schema.has(Scope::kUser)) {
    throw InputError("the events have no contexts for user {}", window.sample);
  }
  if (scored > 0 && history_knows_answers) {
    throw InputError(
        "contexts that see the history, and actions that are summed into their items, would give "
        "the history's predictions their answers");
  }
}

ops::Batch resized(ops::Batch batch, BatchShape shape) {
  batch.sequences = shape.sequences;
  batch.rows = shape.rows;
  batch.predictions = shape.predictions;
  return batch;
}

LayerLimits layer_limits_of(const ModelConfig& config, BatchShape limits, Use use) {
  return layer_limits(config, limits.sequences, limits.rows,
                      config.ranking ? config.ranking->max_candidates : 0, use);
}

BatchShape completed(BatchShape limits, const ModelConfig& config, Use use) {
  limits.late_rows = static_cast<int>(layer_limits_of(config, limits, use).late_rows);
  limits.queries = limits.rows;
  return limits;
}

}  // namespace

LayerBatch layer_batch_of(const ops::Batch& batch) {
  const auto list = [](void* values, int64_t count, DType dtype = DType::kI32) {
    return values != nullptr ? Tensor(values, dtype, {count}) : Tensor();
  };
  LayerBatch lists{.offsets = list(batch.offsets, batch.sequences + 1)};
  lists.contexts = list(batch.contexts, batch.sequences);
  lists.targets = list(batch.candidates, batch.sequences);
  lists.query_times =
      list(batch.target_times != nullptr ? batch.target_times : batch.times, batch.rows);
  lists.key_times = list(batch.times, batch.rows);
  lists.dropout_keys = list(batch.keys, batch.rows, DType::kI64);
  return lists;
}

Subsets subsets_of(const ops::Batch& batch, BatchShape shape, int query_step) {
  const auto offsets = [&](int32_t* list) {
    return Tensor(list, DType::kI32, {shape.sequences + 1});
  };
  return {.late = {offsets(batch.late_offsets), shape.late_rows},
          .queries = {offsets(batch.query_offsets), shape.queries, query_step}};
}

LayerLimits layer_limits(const ModelConfig& config, int sequences, int rows, int candidates,
                         Use use) {
  const ops::SequenceLayout layout = config.layout();
  const int late_length = config.max_late_events() * layout.tokens_per_event + candidates;
  const int64_t late_rows = std::min<int64_t>(rows, int64_t{sequences} * late_length);
  return {.rows = rows,
          .sequences = sequences,
          .sequence_length = layout.history_tokens(config.max_history) + candidates,
          .backward = use == Use::kTraining,
          .late_rows = config.long_history.late_layers > 0 ? late_rows : 0,
          .late_length = late_length,
          .has_queries = true};
}

Encoder::Encoder(Arena& arena, const Model& model, BatchShape limits, Use use,
                 const int64_t* catalogue, const Sampling& sampling)
    : model_(model),
      config_(model.config()),
      limits_(completed(limits, config_, use)),
      use_(use),
      item_list_(ItemList::is_needed(model, sampling)
                     ? std::make_unique<ItemList>(arena, model, limits.rows, limits.predictions,
                                                  use, sampling)
                     : nullptr),
      embedder_(arena, model, key_counts(limits), use, catalogue, item_list_.get()),
      batch_(allocate_batch(arena)),
      input_(arena.zeros(model.activation_type(), {limits.rows, padded(config_.width)})),
      layers_(arena, model.gemm(use), model.parameters(), model.layer_config(),
              layer_limits_of(config_, limits, use)) {
  if (use == Use::kTraining && prefetches_rows(model)) later_batch_ = allocate_batch(arena);
}

// Besides its history's items, a sequence has candidates or a target.
KeyCounts Encoder::key_counts(BatchShape shape) const {
  const int events = shape.rows / config_.schema.tokens_per_event();
  const int64_t tail = config_.ranking ? config_.ranking->max_candidates : 1;
  const int64_t items =
      std::min(events + tail * shape.sequences, int64_t{shape.rows} + shape.sequences);
  return {.items = static_cast<int>(items), .events = events, .users = shape.sequences};
}

Subsets Encoder::subsets(BatchShape shape) const {
  return subsets_of(batch_, shape, embedder_.host_layout().sequence.query_step);
}

ops::Batch Encoder::allocate_batch(Arena& arena) const {
  const bool training = use_ == Use::kTraining;
  const auto integers = [&](int64_t count, bool wanted = true) {
    return wanted ? arena.zeros(DType::kI32, {count}).data<int32_t>() : nullptr;
  };
  const auto keys = [&](int64_t count) {
    return training ? allocate_structs<RandomKey>(arena, count).data<RandomKey>() : nullptr;
  };
  const int64_t terms = int64_t{limits_.rows} * config_.schema.terms_per_token();
  return {.offsets = integers(int64_t{limits_.sequences} + 1),
          .contexts = integers(limits_.sequences, config_.contexts_read_history()),
          .candidates =
              integers(limits_.sequences, config_.ranking && config_.ranking->max_candidates > 0),
          .terms = allocate_structs<ops::Term>(arena, terms).data<ops::Term>(),
          .positions = integers(limits_.rows),
          .times = integers(limits_.rows, config_.time_bias != TimeBias::kNone),
          .target_times = integers(limits_.rows, config_.time_bias == TimeBias::kNextEvent),
          .ages = integers(limits_.rows, config_.time_encoding),
          .keys = keys(limits_.rows),
          .prediction_of = integers(limits_.rows, training),
          .prediction_count = integers(1),
          .predicting_rows = integers(limits_.predictions),
          .targets = integers(limits_.predictions),
          .prediction_keys = keys(limits_.predictions),
          .weights = training && !config_.event_types.weights.empty()
                         ? arena.zeros(DType::kF32, {limits_.predictions}).data<float>()
                         : nullptr,
          .table_keys = embedder_.table().allocate_keys(arena),
          .late_offsets = integers(int64_t{limits_.sequences} + 1, limits_.late_rows > 0),
          .query_offsets = integers(int64_t{limits_.sequences} + 1)};
}

ops::Totals Encoder::place(const Events& events, std::span<const Window> windows,
                           std::vector<ops::PlacedWindow>& placed) const {
  const ops::SequenceLayout layout = embedder_.host_layout().sequence;
  const bool history_knows_answers =
      config_.contexts_read_history() || (config_.ranking && config_.schema.sums());
  ops::Totals totals;
  for (const Window& window : windows) {
    check_window(config_, events, window, history_knows_answers);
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
  assemble(events, windows, key, resized(batch_, shape));
}

void Encoder::prefetch(const Events& events, const Tensor& windows) const {
  if (!later_batch_) return;
  assemble(events, windows, RandomKey(), resized(*later_batch_, limits_));
  embedder_.table().prefetch(later_batch_->table_keys, key_counts(limits_));
}

void Encoder::assemble(const Events& events, const Tensor& windows, RandomKey key,
                       const ops::Batch& batch) const {
  ops::assemble_batch(model_.device(),
                      {.layout = embedder_.device_layout(),
                       .columns = events.columns(),
                       .windows = windows.data<ops::PlacedWindow>(),
                       .window_count = static_cast<int>(windows.size(0)),
                       .key = key},
                      batch);
}

Tensor Encoder::forward(BatchShape shape) {
  const Tensor input = input_.rows(shape.rows);
  embedder_.forward(resized(batch_, shape), key_counts(shape), input);
  return layers_.forward(layer_batch_of(resized(batch_, shape)), input, subsets(shape));
}

Encoder::Items Encoder::items() const {
  const Feature& item = config_.schema.item();
  if (item_list_ && item_list_->negatives() > 0) {
    return {item_list_->sampled_rows(), item_list_->negatives(), nullptr, item_list_->targets(),
            item_list_->sample()};
  }
  if (!item.is_dynamic()) return {model_.dense_table(item), item.values, nullptr, batch_.targets};
  const BatchTable& table = embedder_.table();
  return {table.item_rows(key_counts(limits_)), table.most_items(key_counts(limits_)),
          table.found_items().distinct_count(), batch_.targets};
}

void Encoder::backward(BatchShape shape, const Tensor& gradient, int32_t* overflowed,
                       const LayerStack::AfterLayer& after_layer) const {
  layers_.backward(layer_batch_of(resized(batch_, shape)), input_.rows(shape.rows), gradient,
                   subsets(shape), after_layer);
  embedder_.backward(resized(batch_, shape), key_counts(shape), gradient, overflowed);
}

void Encoder::stand_by() {
  embedder_.table().stand_by();
  if (item_list_) item_list_->stand_by();
}

void Encoder::stand_by_for_backward(int32_t* overflowed) const {
  if (item_list_) item_list_->backward(overflowed);
}

void Encoder::update_tables(BatchShape shape, const ops::UpdateControl* control) {
  embedder_.table().update(key_counts(shape), control);
}

}  // namespace hastu::model
