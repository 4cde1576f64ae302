#include "infer/pass/cached_encoder.h"

#include <algorithm>
#include <cmath>

#include "model/encoder.h"

namespace hastu::infer {
namespace {

constexpr int kLeastSkippedRows = 16;  // to pay for copying the last layer's weights by halves
constexpr int64_t kSplitScratchBytes = 64 << 20;  // lets attention share long histories among SMs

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

model::LayerLimits limits_of(const model::ModelConfig& config, const Buckets& buckets,
                             Bucket bucket) {
  return model::layer_limits(config, bucket.sequences, bucket.rows,
                             buckets.longest_sequence(bucket) - buckets.longest_history(),
                             model::Use::kInference);
}

// Or a score would depend on the candidates' order.
model::LayerConfig with_lone_candidates(model::LayerConfig config) {
  config.mask.target_group_size = 1;
  return config;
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
      staging_(arena, PassLists::bytes(model.config(), buckets, pages.page_size(), embedder_)),
      limits_(limits_of(model.config(), buckets, buckets.largest())),
      layers_(arena, model.gemm(), model.parameters(), with_lone_candidates(model.layer_config()),
              limits_),
      input_(arena.zeros(model.activation_type(),
                         {limits_.rows, model::padded(model.config().width)})) {
  plan_attention(arena);
}

// A graph has to do for any pass of its bucket.
void CachedEncoder::capture_graphs() {
  if (!model_.device().is_cuda()) return;
  model_.device().synchronize();
  for (const Bucket bucket : buckets_.all()) {
    if (buckets_.is_large(bucket)) continue;
    const auto late_rows = static_cast<int>(limits_of(model_.config(), buckets_, bucket).late_rows);
    Graph& graph = graphs_[bucket];
    graph.launch = model_.device().capture(
        [&] { graph.output = encode(bucket, lists_for(bucket), late_rows, /*queries=*/0); });
  }
}

PassLists CachedEncoder::stage(Bucket bucket, std::span<const Admitted> pass) {
  const PassLists lists = lists_for(bucket);
  lists.fill(pass, embedder_.host_layout(), keys_, pages_.page_size());
  staging_.upload();
  return lists;
}

Tensor CachedEncoder::forward(Bucket bucket, const PassLists& lists, ops::Totals totals) {
  if (const auto graph = graphs_.find(bucket); graph != graphs_.end()) {
    graph->second.launch();
    return graph->second.output;
  }
  const auto late_rows =
      std::min<int64_t>(buckets_.round_rows(totals.late_rows), limits_.late_rows);
  const bool skips_enough = totals.rows - totals.queries >= kLeastSkippedRows;
  return encode(bucket, lists, static_cast<int>(late_rows),
                skips_enough ? buckets_.round_rows(totals.queries) : 0);
}

PassLists CachedEncoder::lists_for(Bucket bucket) {
  return {staging_, model_.config(), buckets_, bucket, pages_.page_size(), embedder_};
}

model::StackCache CachedEncoder::cache_for(Bucket bucket, const PassLists& lists) const {
  const auto of_layer = [this, &lists](int layer) {
    return layer::Cache{
        .paged = {pages_.of_layer(layer), tensor_of(lists.page_offsets), tensor_of(lists.page_ids)},
        .key_offsets = tensor_of(lists.key_offsets),
        .key_times = tensor_of(lists.key_times),
        .slots = tensor_of(lists.slots),
        .scratch = scratch_};
  };
  return {of_layer, buckets_.longest_sequence(bucket), schedule_};
}

// The largest bucket need not want the most: a small one splits its histories, through scratch.
void CachedEncoder::plan_attention(Arena& arena) {
  scratch_ = Tensor(nullptr, DType::kU8, {kSplitScratchBytes});
  size_t schedule_bytes = 0;
  size_t scratch_bytes = 0;
  for (const Bucket bucket : buckets_.all()) {
    const PassLists lists = lists_for(bucket);
    const attention::Problem problem = layers_.attention_problem(
        model::layer_batch_of(lists.device), input_.rows(bucket.rows), cache_for(bucket, lists));
    schedule_bytes = std::max(schedule_bytes, attention::schedule_bytes(arena.device(), problem));
    scratch_bytes =
        std::max(scratch_bytes, attention::forward_scratch_bytes(arena.device(), problem));
  }
  schedule_ = arena.zeros(DType::kU8, {static_cast<int64_t>(schedule_bytes)});
  scratch_ = arena.zeros(DType::kU8, {static_cast<int64_t>(scratch_bytes)});
}

Tensor CachedEncoder::encode(Bucket bucket, const PassLists& lists, int late_rows, int queries) {
  const Tensor input = input_.rows(bucket.rows);
  embedder_.forward(lists.device, key_counts(bucket), input);
  const model::BatchShape shape{
      .sequences = bucket.sequences, .late_rows = late_rows, .queries = queries};
  const model::StackCache cache = cache_for(bucket, lists);
  return layers_.forward(model::layer_batch_of(lists.device), input,
                         model::subsets_of(lists.device, shape), &cache);
}

}  // namespace hastu::infer
