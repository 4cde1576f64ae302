// From windows of events to one vector for each of their tokens: batch assembly, the embeddings
// and the HSTU layers. No call allocates device memory or waits for the device.
#pragma once

#include <compare>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "model/embedder.h"
#include "model/events.h"
#include "model/layer_stack.h"

namespace hastu::model {

// The sizes that a batch is computed with. Each may be more than the batch needs.
struct BatchShape {
  int sequences = 0;
  int rows = 0;
  int predictions = 0;
  int late_rows = 0;  // these two as in ops::Totals
  int queries = 0;

  static BatchShape of(int sequences, ops::Totals totals) {
    return {sequences, totals.rows, totals.predictions, totals.late_rows, totals.queries};
  }
  auto operator<=>(const BatchShape&) const = default;
};

// The lists of an assembled batch that the layers read. Its rows are also attention's keys.
LayerBatch layer_batch_of(const ops::Batch& batch);
Subsets subsets_of(const ops::Batch& batch, BatchShape shape, int query_step = 1);

// For batches of up to `rows` in `sequences`, each of which has at most `candidates`.
LayerLimits layer_limits(const ModelConfig& config, int sequences, int rows, int candidates,
                         Use use);

class Encoder {
 public:
  // For Use::kInference there is no dropout and no backward pass, and no table changes. BatchTable
  // describes `catalogue`. The last two of the `limits` follow from the others.
  Encoder(Arena& arena, const Model& model, BatchShape limits, Use use,
          const int64_t* catalogue = nullptr, const Sampling& sampling = {});

  BatchShape limits() const { return limits_; }

  // Appends the windows of one batch to `placed`, and returns their totals. Throws InputError
  // unless the model can read them.
  ops::Totals place(const Events& events, std::span<const Window> windows,
                    std::vector<ops::PlacedWindow>& placed) const;

  // `windows` is a batch from place(), copied to the device: U8 [count, sizeof(PlacedWindow)].
  void load(const Events& events, const Tensor& windows, RandomKey key, BatchShape shape) const;
  const ops::Batch& batch() const { return batch_; }  // what load() wrote

  // Starts fetching the rows that a later batch needs from host memory, if any are there.
  void prefetch(const Events& events, const Tensor& windows) const;

  // [rows, padded(width)], in the encoder's own memory. Only the predicting rows are computed to
  // the end. Call it once after each load().
  Tensor forward(BatchShape shape);

  // In training, the items that a retrieval model's targets index: the catalogue or a shard of it,
  // the batch's, or those that forward() has drawn.
  struct Items {
    Parameter rows;
    int32_t most;
    const int32_t* count;  // that are in use; null for all
    const int32_t* targets;
    ops::SharedSample sample;
  };
  Items items() const;
  ops::RowList touched_items() const { return item_list_->touched(); }  // of a step that samples

  // Adds to the parameters' gradients, and spoils `gradient`, which is the output's. With
  // `overflowed`, sets it if a dynamic table's gradient is not finite.
  void backward(BatchShape shape, const Tensor& gradient, int32_t* overflowed,
                const LayerStack::AfterLayer& after_layer = {}) const;
  void update_tables(BatchShape shape, const ops::UpdateControl* control);

  // On a mesh, for a replica that has no batch while others have: in place of forward(), backward()
  // and update_tables(), since its shards of the tables still serve them.
  void stand_by();
  void stand_by_for_backward(int32_t* overflowed) const;
  void stand_by_for_update(const ops::UpdateControl* control) {
    embedder_.table().stand_by_for_update(control);
  }

 private:
  KeyCounts key_counts(BatchShape shape) const;
  Subsets subsets(BatchShape shape) const;
  ops::Batch allocate_batch(Arena& arena) const;
  void assemble(const Events& events, const Tensor& windows, RandomKey key,
                const ops::Batch& batch) const;

  const Model& model_;
  const ModelConfig& config_;
  BatchShape limits_;
  Use use_;
  std::unique_ptr<ItemList> item_list_;  // or null
  Embedder embedder_;
  ops::Batch batch_;
  std::optional<ops::Batch> later_batch_;
  Tensor input_;
  LayerStack layers_;
};

}  // namespace hastu::model
