// From a batch's tokens to the rows that the first layer reads, whatever the features' storage. No
// call allocates device memory or waits for the device.
#pragma once

#include <vector>

#include "model/batch_table.h"
#include "model/item_list.h"

namespace hastu::model {

class Embedder {
 public:
  // For Use::kInference there is no dropout. BatchTable describes `catalogue`. With `items`, which
  // must outlive it, a dense table of items is read through that list.
  Embedder(Arena& arena, const Model& model, KeyCounts limits, Use use,
           const int64_t* catalogue = nullptr, ItemList* items = nullptr);

  // What ops::TokenWriter needs, for a writer on the host and for one on the device.
  ops::BatchLayout host_layout() const;
  ops::BatchLayout device_layout() const;

  BatchTable& table() { return table_; }
  const BatchTable& table() const { return table_; }

  // `out` and `gradient` are [batch.rows, padded(width)].
  void forward(const ops::Batch& batch, KeyCounts counts, const Tensor& out);
  // Adds to the gradients. With `overflowed`, sets it if a dynamic table's is not finite.
  void backward(const ops::Batch& batch, KeyCounts counts, const Tensor& gradient,
                int32_t* overflowed) const;

 private:
  ops::Embedding embedding_of(const ops::Batch& batch) const;
  ops::PositionTables position_tables(Tensor Parameter::*which) const;

  const Model& model_;
  Use use_;
  BatchTable table_;
  ItemList* items_;
  ops::SequenceLayout layout_;
  std::vector<ops::FeaturePlace> places_;
  const ops::FeaturePlace* device_places_;
  const ops::FeatureRows* device_rows_;
};

}  // namespace hastu::model
