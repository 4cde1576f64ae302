// The rows that one batch takes from a model's dynamic tables, as one small dense table:
//
//   keys --[find, read]--> distinct rows --[an MLP, if the tables are narrow]--> contexts
//                                                                                actions
//                                                                                items
//
// So each key is looked up and projected once, however often it occurs, and the rest of the model
// works as it does on a dense item table. No call allocates device memory or waits for the device,
// unless the tables are sharded.
#pragma once

#include <optional>
#include <vector>

#include "model/batch_shape.h"
#include "model/model.h"
#include "parallel/sharded_lookup.h"

namespace hastu::model {

class BatchTable {
 public:
  // Under Use::kInference the tables do not change, and an unknown key reads as zeros.
  BatchTable(Arena& arena, const Model& model, BatchShape limits, Use use);

  // Memory for a batch's keys, laid out as the calls below expect.
  ops::BatchKeys allocate_keys(Arena& arena) const;
  int32_t first_slot(int table) const { return spans_[table].first_slot; }
  int32_t key_slots() const { return key_slots_; }

  void prefetch(const ops::BatchKeys& keys, BatchShape shape) const;
  void look_up(const ops::BatchKeys& keys, BatchShape shape);

  // On a mesh, for a replica that has no batch while others have: in place of look_up() and
  // update().
  void stand_by();
  void stand_by_for_update(const ops::UpdateControl* control);

  // These follow look_up() with the same shape.

  // F32 [rows, padded(width)]; there is no working copy. In training the gradient starts as zero.
  Parameter rows(BatchShape shape) const;
  Parameter item_rows(BatchShape shape) const;  // ops::catalogue_rows(shape.items) of them
  const int32_t* distinct_items() const { return found_.back().distinct_count(); }
  // Turn slots of keys into indices of rows(), or slots of items' keys into those of item_rows().
  void to_rows(BatchShape shape, int32_t* slots, int64_t count) const;
  void to_item_rows(int32_t* slots, int64_t count) const;

  // Takes the gradient of rows() back through the MLPs. With `overflowed`, sets it if the result is
  // not finite.
  void backward(BatchShape shape, int32_t* overflowed) const;
  void update(BatchShape shape, const ops::UpdateControl* control);

 private:
  // The contexts' rows, or the actions' and items', as wide as their tables.
  struct Part {
    int64_t first_row = 0;
    Tensor values, gradient;  // views of the result unless they are projected
    std::optional<Mlp> projection;
  };

  embedding::Access access() const;
  Part make_part(Arena& arena, int64_t first_row, int64_t rows, const MlpConfig& projection) const;
  int64_t rows_of(const Part& part, BatchShape shape) const;
  embedding::Keys keys_of(int table, const ops::BatchKeys& keys, BatchShape shape) const;
  Tensor rows_of(int table, BatchShape shape, Tensor Part::*which) const;
  void renumber(int32_t first_item_row, int32_t* slots, int64_t count) const;

  const Model& model_;
  Use use_;
  int context_tables_;
  std::vector<ops::ContextPlace> places_;
  std::vector<ops::NumberedSpan> spans_;
  std::vector<embedding::Found> found_;
  std::vector<parallel::ShardedLookup> sharded_;  // on a mesh, one a table
  int32_t context_rows_ = 0;
  int32_t key_slots_ = 0;
  Tensor device_places_, device_spans_;
  Tensor values_, gradient_;
  Part contexts_, events_;
};

}  // namespace hastu::model
