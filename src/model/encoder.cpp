#include "model/encoder.h"

#include <fmt/format.h>

#include <cmath>

#include "core/error.h"

namespace hastu::model {
namespace {

constexpr uint32_t kInputDropoutStream = 0;

ops::Batch allocate_batch(Arena& arena, BatchShape limits) {
  const auto integers = [&](int64_t count) {
    return arena.zeros(DType::kI32, {count}).data<int32_t>();
  };
  return {.sequences = limits.sequences,
          .rows = limits.rows,
          .offsets = integers(int64_t{limits.sequences} + 1),
          .last_targets = integers(limits.sequences),
          .items = integers(limits.rows),
          .targets = integers(limits.rows),
          .positions = integers(limits.rows),
          .times = integers(limits.rows),
          .target_times = integers(limits.rows),
          .keys = allocate_structs<RandomKey>(arena, limits.rows).data<RandomKey>()};
}

}  // namespace

Encoder::Encoder(Arena& arena, const Model& model, BatchShape limits, Use use)
    : device_(model.device()),
      config_(model.config()),
      use_(use),
      item_table_(model.item_table()),
      position_table_(model.position_table()),
      batch_(allocate_batch(arena, limits)),
      input_(arena.zeros(device_.activation_type(), {limits.rows, padded(config_.width)})),
      layers_(arena, model.gemm(), model.parameters(), model.layer_config(),
              {.rows = limits.rows,
               .sequences = limits.sequences,
               .sequence_length = config_.max_history,
               .backward = use == Use::kTraining}) {}

void Encoder::place(const Events& events, std::span<const Window> windows,
                    std::vector<ops::PlacedWindow>& placed) const {
  events.check_catalogue(config_.items);
  if (config_.time_bias != TimeBias::kNone && !events.times().present()) {
    throw InputError("the model has a time bias, but the events have no times");
  }
  int64_t row = 0;
  for (const Window& window : windows) {
    if (window.length < 1 || window.length > config_.max_history) {
      throw InputError(fmt::format("the model reads windows of 1 to {} events, got {}",
                                   config_.max_history, window.length));
    }
    if (window.first < 0 || window.first >= events.count() - window.length) {
      throw InputError(
          fmt::format("a window of {} inputs and a target does not fit at event {} of {}",
                      window.length, window.first, events.count()));
    }
    placed.push_back({.first_event = window.first,
                      .length = window.length,
                      .sample = window.sample,
                      .first_row = row});
    row += window.length;
  }
}

void Encoder::load(const Events& events, const Tensor& windows, RandomKey key,
                   BatchShape shape) const {
  ops::Batch batch = batch_;
  batch.sequences = shape.sequences;
  batch.rows = shape.rows;
  ops::assemble_batch(device_,
                      {.items = events.items().data<int32_t>(),
                       .times = events.times().data<int64_t>(),
                       .windows = windows.data<ops::PlacedWindow>(),
                       .window_count = static_cast<int>(windows.size(0)),
                       .key = key},
                      batch);
}

Tensor Encoder::forward(BatchShape shape) const {
  const Tensor input = input_.rows(shape.rows);
  ops::embed(device_, embedding(shape), {item_table_.master, position_table_.master}, input);
  return layers_.forward(layer_batch(shape), input);
}

void Encoder::backward(BatchShape shape, const Tensor& gradient) const {
  layers_.backward(layer_batch(shape), input_.rows(shape.rows), gradient);
  ops::embed_backward(device_, embedding(shape), gradient,
                      {item_table_.gradient, position_table_.gradient});
}

ops::Embedding Encoder::embedding(BatchShape shape) const {
  return {.items = batch_.items,
          .positions = batch_.positions,
          .item_scale = std::sqrt(static_cast<float>(config_.width)),
          .dropout = {config_.input_dropout, layer_batch(shape).dropout_keys, kInputDropoutStream}};
}

LayerBatch Encoder::layer_batch(BatchShape shape) const {
  LayerBatch batch{.offsets = {batch_.offsets, DType::kI32, {shape.sequences + 1}}};
  if (config_.time_bias != TimeBias::kNone) {
    const bool next = config_.time_bias == TimeBias::kNextEvent;
    batch.query_times = {next ? batch_.target_times : batch_.times, DType::kI32, {shape.rows}};
    batch.key_times = {batch_.times, DType::kI32, {shape.rows}};
  }
  if (use_ == Use::kTraining) batch.dropout_keys = {batch_.keys, DType::kI64, {shape.rows}};
  return batch;
}

}  // namespace hastu::model
