#include "infer/pass/cached_encoder.h"

#include <algorithm>
#include <cmath>
#include "model/encoder.h"

namespace hastu::infer {
namespace {

constexpr size_t kSplitScratchBytes = 64 << 20;  // lets attention share long histories among SMs

// Any row may be an event's, or a candidate's.
model::KeyCounts key_counts(Bucket bucket) {
  return {.items = bucket.rows, .events = bucket.rows, .users = bucket.sequences};
}

FeatureKeys keys_of(const model::Schema& schema, const model::Vocabulary& vocabulary) {
  FeatureKeys keys;
  for (const model::Feature& feature : schema.features) {
    keys.push_back(feature.is_dynamic() ? model::table_keys(vocabulary.ids_of(feature))
                                        : std::vector<int64_t>());
  }
  return keys;
}

}  // namespace

CachedEncoder::CachedEncoder(Arena& arena, const model::Model& model,
                             const model::Vocabulary& vocabulary, const Buckets& buckets,
                             const Pages& pages)
    : model_(model),
      buckets_(buckets),
      pages_(pages),
      keys_(keys_of(model.config().schema, vocabulary)),
      embedder_(arena, model, key_counts(buckets.largest()), model::Use::kInference),
      staging_(arena, PassLists::bytes(buckets, pages.page_size(), embedder_)),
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
}

void CachedEncoder::capture_graphs() {
  model_.device().synchronize();
  for (const Bucket bucket : buckets_.all()) {
    graphs_[bucket] = model_.device().capture(
        [this, bucket, lists = lists_for(bucket)] { encode(bucket, lists); });
  }
}

PassLists CachedEncoder::stage(Bucket bucket, std::span<const Admitted> pass) {
  const PassLists lists = lists_for(bucket);
  lists.fill(pass, embedder_.host_layout(), keys_, pages_.page_size());
  staging_.upload();
  return lists;
}

Tensor CachedEncoder::forward(Bucket bucket, const PassLists& lists) {
  if (graphs_.empty()) {
    encode(bucket, lists);
  } else {
    graphs_.at(bucket)();
  }
  return rows_.rows(bucket.rows);
}

PassLists CachedEncoder::lists_for(Bucket bucket) {
  return {staging_, model_.config(), buckets_, bucket, pages_.page_size(), embedder_};
}

layer::Call CachedEncoder::call_for(int layer, Bucket bucket, const PassLists& lists) const {
  layer::Batch batch = model::layer_batch_of(lists.device);
  if (!lists.key_times.host.empty()) batch.key_times = tensor_of(lists.key_times);
  layer::Call call = layers_.call(layer, batch, rows_.rows(bucket.rows));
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

  const Tensor rows = rows_.rows(bucket.rows);
  embedder_.forward(lists.device, key_counts(bucket), rows);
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

}  // namespace hastu::infer
