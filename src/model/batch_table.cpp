#include "model/batch_table.h"

#include <algorithm>

#include "core/structs.h"
#include "ops/floating.h"
#include "ops/loss/softmax_loss.h"

namespace hastu::model {
namespace {

template <class T>
Tensor copy_to(Arena& arena, const std::vector<T>& structs) {
  const Tensor copy = allocate_structs<T>(arena, std::ssize(structs));
  upload(arena.device(), structs, copy);
  return copy;
}

Tensor slice_of(const Tensor& rows, int64_t first, int64_t count) {
  return rows.present() ? rows.slice(0, first, count) : rows;
}

}  // namespace

// A context table has as many rows as slots, and they come first in both.
BatchTable::BatchTable(Arena& arena, const Model& model, BatchShape limits, Use use)
    : model_(model),
      use_(use),
      context_tables_(static_cast<int>(model.config().features->context_tables.size())) {
  const ModelConfig& config = model.config();
  const std::vector<int>& contexts = config.features->contexts;
  context_rows_ = config.context_tokens() * limits.sequences;
  found_.reserve(model.table_count());
  const auto add_table = [&](int slots) {
    embedding::Table& table = model.table(static_cast<int>(found_.size()));
    found_.emplace_back(arena, table.config(), slots);
    if (model.mesh() != nullptr) {
      sharded_.emplace_back(arena, *model.mesh(), table, slots, padded(table.config().width));
    }
    spans_.push_back({key_slots_, std::min(key_slots_, context_rows_), found_.back().numbers()});
    key_slots_ += slots;
  };
  places_.resize(contexts.size());
  for (int table = 0; table < context_tables_; ++table) {
    const auto sharers = static_cast<int32_t>(std::ranges::count(contexts, table));
    int32_t slot = key_slots_;
    for (size_t context = 0; context < contexts.size(); ++context) {
      if (contexts[context] == table) places_[context] = {slot++, sharers, table};
    }
    add_table(sharers * limits.sequences);
  }
  if (config.features->actions) add_table(action_keys(config, limits));
  add_table(item_keys(config, limits));
  device_places_ = copy_to(arena, places_);
  device_spans_ = copy_to(arena, spans_);

  const int64_t event_rows = limits.actions + ops::catalogue_rows(limits.items);
  values_ = arena.zeros(DType::kF32, {context_rows_ + event_rows, padded(config.width)});
  if (use == Use::kTraining) gradient_ = arena.zeros(DType::kF32, values_.shape());
  contexts_ = make_part(arena, 0, context_rows_, model.context_projection());
  events_ = make_part(arena, context_rows_, event_rows, model.item_projection());
}

BatchTable::Part BatchTable::make_part(Arena& arena, int64_t first_row, int64_t rows,
                                       const MlpConfig& projection) const {
  if (projection.inputs == 0 || rows == 0) {
    return {first_row, slice_of(values_, first_row, rows), slice_of(gradient_, first_row, rows)};
  }
  const Shape shape{rows, padded(projection.inputs)};
  return {first_row, arena.zeros(DType::kF32, shape),
          use_ == Use::kTraining ? arena.zeros(DType::kF32, shape) : Tensor(),
          Mlp(arena, model_.gemm(), model_.parameters(), projection, rows, use_)};
}

ops::BatchKeys BatchTable::allocate_keys(Arena& arena) const {
  return {.keys = arena.zeros(DType::kI64, {key_slots_}).data<int64_t>(),
          .counts = arena.zeros(DType::kI32, {model_.table_count()}).data<int32_t>(),
          .tables = model_.table_count(),
          .contexts = device_places_.data<ops::ContextPlace>(),
          .first_action_slot = context_rows_,
          .first_item_slot = spans_.back().first_slot};
}

embedding::Keys BatchTable::keys_of(int table, const ops::BatchKeys& keys, BatchShape shape) const {
  const int32_t first = spans_[table].first_slot;
  int64_t count = item_keys(model_.config(), shape);
  if (table + 1 < model_.table_count()) {
    count = table < context_tables_ ? spans_[table + 1].first_slot - first
                                    : action_keys(model_.config(), shape);
  }
  return {Tensor(keys.keys + first, DType::kI64, {count}), keys.counts + table};
}

int64_t BatchTable::rows_of(const Part& part, BatchShape shape) const {
  return &part == &contexts_ ? context_rows_ : shape.actions + ops::catalogue_rows(shape.items);
}

Tensor BatchTable::rows_of(int table, BatchShape shape, Tensor Part::*which) const {
  if (table < context_tables_) {
    const int32_t first = spans_[table].first_slot;
    return (contexts_.*which).slice(0, first, spans_[table + 1].first_slot - first);
  }
  return table + 1 < model_.table_count() ? (events_.*which).rows(shape.actions)
                                          : (events_.*which).slice(0, shape.actions, shape.items);
}

void BatchTable::prefetch(const ops::BatchKeys& keys, BatchShape shape) const {
  for (int table = 0; table < model_.table_count(); ++table) {
    model_.table(table).prefetch(keys_of(table, keys, shape));
  }
}

// Rows past a table's distinct keys keep old values, which nothing reads but the MLPs.
void BatchTable::look_up(const ops::BatchKeys& keys, BatchShape shape) {
  for (int table = 0; table < model_.table_count(); ++table) {
    const Tensor values = rows_of(table, shape, &Part::values);
    if (sharded_.empty()) {
      model_.table(table).find(keys_of(table, keys, shape), access(), found_[table]);
      model_.table(table).read_distinct(found_[table], values);
    } else {
      sharded_[table].look_up(keys_of(table, keys, shape), access(), found_[table], values);
    }
  }
  for (const Part* part : {&contexts_, &events_}) {
    if (!part->projection) continue;
    const int64_t count = rows_of(*part, shape);
    ops::convert(model_.device(), part->values.rows(count), part->projection->input(count));
    part->projection->forward(values_.slice(0, part->first_row, count));
  }
  if (use_ == Use::kTraining) model_.device().zero(rows(shape).gradient);
}

embedding::Access BatchTable::access() const {
  return use_ == Use::kTraining ? embedding::Access::kTraining : embedding::Access::kEvaluation;
}

void BatchTable::stand_by() {
  for (parallel::ShardedLookup& lookup : sharded_) lookup.stand_by(access());
}

void BatchTable::stand_by_for_update(const ops::UpdateControl* control) {
  for (parallel::ShardedLookup& lookup : sharded_) lookup.update({}, control);
}

Parameter BatchTable::rows(BatchShape shape) const {
  const int64_t count = context_rows_ + rows_of(events_, shape);
  return {.master = values_.rows(count), .gradient = slice_of(gradient_, 0, count)};
}

Parameter BatchTable::item_rows(BatchShape shape) const {
  const int64_t first = context_rows_ + shape.actions;
  const int64_t count = ops::catalogue_rows(shape.items);
  return {.master = slice_of(values_, first, count), .gradient = slice_of(gradient_, first, count)};
}

void BatchTable::to_rows(BatchShape shape, int32_t* slots, int64_t count) const {
  renumber(context_rows_ + shape.actions, slots, count);
}

void BatchTable::to_item_rows(int32_t* slots, int64_t count) const {
  renumber(0, slots, count);
}

void BatchTable::renumber(int32_t first_item_row, int32_t* slots, int64_t count) const {
  ops::renumber(
      model_.device(),
      {device_spans_.data<ops::NumberedSpan>(), model_.table_count(), first_item_row, slots},
      count);
}

void BatchTable::backward(BatchShape shape, int32_t* overflowed) const {
  for (const Part* part : {&contexts_, &events_}) {
    const int64_t count = rows_of(*part, shape);
    const Tensor gradient = part->gradient.rows(count);
    if (part->projection)
      part->projection->backward(gradient_.slice(0, part->first_row, count), gradient);
    if (overflowed != nullptr) ops::flag_non_finite(model_.device(), gradient, overflowed);
  }
}

void BatchTable::update(BatchShape shape, const ops::UpdateControl* control) {
  for (int table = 0; table < model_.table_count(); ++table) {
    const Tensor gradient = rows_of(table, shape, &Part::gradient);
    if (sharded_.empty()) {
      model_.table(table).update_distinct(found_[table], gradient, control);
    } else {
      sharded_[table].update(gradient, control);
    }
  }
}

}  // namespace hastu::model
