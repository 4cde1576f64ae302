// The unit vectors of all the items that a retrieval model can recommend.
#pragma once

#include <optional>

#include "data/log/id_map.h"
#include "model/batch_table.h"

namespace hastu::model {

class Catalogue {
 public:
  // `model` must outlive it. Only a model with dynamic tables needs `item_ids`; an item that its
  // table does not hold is read as zeros.
  Catalogue(Arena& arena, const Model& model, const data::IdMap* item_ids);

  int32_t size() const { return size_; }

  // [ops::catalogue_rows(size()), padded(width)], F32 on the CPU and BF16 on a GPU.
  const Tensor& vectors() const { return vectors_; }
  void refresh();  // from the weights as they now are

 private:
  BatchShape shape_of(int items) const;

  const Model& model_;
  int32_t size_;
  Tensor vectors_;
  std::optional<BatchTable> table_;
  ops::BatchKeys batch_keys_{};
  Tensor keys_;
};

}  // namespace hastu::model
