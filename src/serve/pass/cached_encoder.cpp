#include "serve/pass/cached_encoder.h"

#include <algorithm>
#include <cmath>

#include "ops/embedding.h"

namespace hastu::serve {
namespace {

constexpr size_t kSplitScratchBytes = 64 << 20;  // lets attention share long histories among SMs

Tensor tensor_if_any(const Staged<int32_t>& list) {
  return list.host.empty() ? Tensor() : tensor_of(list);
}

}  // namespace

CachedEncoder::CachedEncoder(Arena& arena, const model::Model& model, const Buckets& buckets,
                             const Pages& pages, int actions, size_t spare_bytes)
    : model_(model),
      buckets_(buckets),
      pages_(pages),
      actions_(actions),
      table_(make_table(arena)),
      staging_(arena, PassLists::bytes(buckets, pages.page_size(), table_ ? &*table_ : nullptr) +
                          spare_bytes),
      layers_(arena, model.gemm(), model.parameters(), model.layer_config(),
              {.rows = buckets.largest().rows,
               .sequences = buckets.largest().sequences,
               .sequence_length = buckets.longest_sequence(buckets.largest()),
               .backward = false}),
      rows_(arena.zeros(model.activation_type(),
                        {buckets.largest().rows, model::padded(model.config().width)})) {
  if (buckets.gathers()) {
    gathered_ = arena.zeros(model.activation_type(),
                            {2, buckets.key_rows(buckets.largest()), model.config().heads,
                             model::padded(model.config().head_dim)});
  }
  plan_attention(arena);
  model.device().synchronize();
  for (const Bucket bucket : buckets.all()) {
    graphs_[bucket] = model.device().capture(
        [this, bucket, lists = lists_for(bucket)] { encode(bucket, lists); });
  }
}

Staging& CachedEncoder::stage(Bucket bucket, std::span<const Admitted> pass) {
  lists_for(bucket).fill(model_, pass, pages_.page_size());
  return staging_;
}

Tensor CachedEncoder::forward(Bucket bucket) const {
  graphs_.at(bucket)();
  return rows_.rows(bucket.rows);
}

PassLists CachedEncoder::lists_for(Bucket bucket) {
  return {staging_, model_, buckets_, bucket, pages_.page_size(), table_ ? &*table_ : nullptr};
}

// Here any row may be an item's, or an action's, so the table is told of a whole event for each.
model::BatchShape CachedEncoder::table_shape(Bucket bucket) const {
  const int tokens_per_event = model_.config().tokens_per_event();
  return {.sequences = bucket.sequences,
          .rows = bucket.rows * tokens_per_event,
          .items = bucket.rows,
          .actions = tokens_per_event > 1 ? std::min(actions_, bucket.rows) : 0};
}

std::optional<model::BatchTable> CachedEncoder::make_table(Arena& arena) const {
  if (!model_.config().features) return std::nullopt;
  return std::make_optional<model::BatchTable>(arena, model_, table_shape(buckets_.largest()),
                                               model::Use::kInference);
}

layer::Call CachedEncoder::call_for(int layer, Bucket bucket, const PassLists& lists) const {
  layer::Call call = layers_.call(layer,
                                  {.offsets = tensor_of(lists.query_offsets),
                                   .contexts = tensor_if_any(lists.contexts),
                                   .targets = tensor_if_any(lists.targets),
                                   .query_times = tensor_if_any(lists.query_times),
                                   .key_times = tensor_if_any(lists.key_times)},
                                  rows_.rows(bucket.rows));
  call.input = rows_.rows(bucket.rows);  // every layer works in place
  call.schedule = schedule_;
  call.config.max_length = buckets_.longest_sequence(bucket);
  call.config.attention_scratch_limit = kSplitScratchBytes;
  call.config.mask.target_group_size = 1;  // or a score would depend on the candidates' order
  return call;
}

layer::Cache CachedEncoder::cache_for(int layer, Bucket bucket, const PassLists& lists) const {
  layer::Cache cache{
      .paged = {pages_.of_layer(layer), tensor_of(lists.page_offsets), tensor_of(lists.page_ids)},
      .key_offsets = tensor_of(lists.key_offsets),
      .slots = tensor_of(lists.slots),
      .scratch = scratch_};
  if (gathered_.present()) {
    cache.gathered = {gathered_.data(),
                      gathered_.dtype(),
                      {2, buckets_.key_rows(bucket), gathered_.size(2), gathered_.size(3)}};
  }
  return cache;
}

// The largest bucket need not want the most: a small one splits its histories, through scratch.
void CachedEncoder::plan_attention(Arena& arena) {
  size_t schedule_bytes = 0;
  size_t scratch_bytes = 0;
  for (const Bucket bucket : buckets_.all()) {
    const PassLists lists = lists_for(bucket);
    const attention::Problem problem =
        layer::attention_problem(call_for(0, bucket, lists), cache_for(0, bucket, lists));
    schedule_bytes = std::max(schedule_bytes, attention::schedule_bytes(arena.device(), problem));
    scratch_bytes =
        std::max(scratch_bytes, attention::forward_scratch_bytes(arena.device(), problem));
  }
  schedule_ = arena.zeros(DType::kU8, {static_cast<int64_t>(schedule_bytes)});
  scratch_ = arena.zeros(DType::kU8, {static_cast<int64_t>(scratch_bytes)});
}

void CachedEncoder::encode(Bucket bucket, const PassLists& lists) {
  const Device& device = model_.device();
  const model::BatchShape shape = table_shape(bucket);
  const Tensor rows = rows_.rows(bucket.rows);
  if (table_) {
    table_->look_up({.keys = lists.keys.device, .counts = lists.key_counts.device}, shape);
    table_->to_rows(shape, lists.items.device, bucket.rows);
  }
  ops::embed(device,
             {.items = lists.items.device,
              .positions = lists.positions.device,
              .item_scale = std::sqrt(static_cast<float>(model_.config().width)),
              .ages = lists.ages.device},
             {.items = (table_ ? table_->rows(shape) : model_.item_table()).master,
              .positions = model_.position_table().master,
              .ages = model_.age_table().master},
             rows);
  for (int layer = 0; layer < model_.config().layers; ++layer) {
    const layer::Call call = call_for(layer, bucket, lists);
    const layer::Cache cache = cache_for(layer, bucket, lists);
    if (layer == 0) {
      attention::plan(device, layer::attention_problem(call, cache), attention::Direction::kForward,
                      schedule_);
    }
    layer::forward(device, model_.gemm(), call, cache, rows);
  }
}

}  // namespace hastu::serve
