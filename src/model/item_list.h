// The rows that one batch takes from a dense table of items, as a list:
//
//   negatives | each prediction's target | each token's item
//
// The first two parts exist only in a step with mixed negatives (ops/loss/mixed_negatives.h). Such
// a step reads, composes and updates no other row, so its cost does not follow the catalogue. A
// sharded table is read in the same way, from the ranks that hold the rows. No call allocates
// device memory or waits for the device, unless the table is sharded.
#pragma once

#include <optional>

#include "model/model.h"
#include "ops/embedding.h"
#include "ops/loss/mixed_negatives.h"
#include "parallel/sharded_rows.h"

namespace hastu::model {

// With no negatives, a step draws none.
struct Sampling {
  int32_t negatives = 0;
  const float* frequencies = nullptr;  // see ops::MixedDraw
  ops::IdDropout dropout;
};

class ItemList {
 public:
  static bool is_needed(const Model& model, const Sampling& sampling) {
    return sampling.negatives > 0 || model.item_shard().count > 1;
  }

  // For batches of up to so many rows and predictions.
  ItemList(Arena& arena, const Model& model, int rows, int predictions, Use use,
           const Sampling& sampling);

  ops::FeatureRows feature_rows() const { return {values_.data<float>(), gradient_.data<float>()}; }

  // Draws any negatives, and reads all rows. The batch's terms then index the list.
  void look_up(const ops::Batch& batch);
  // In its place, for a replica that has no batch: it still serves the others.
  void stand_by();

  // These follow either.

  int32_t negatives() const { return draw_.negatives; }
  // The negatives and the targets, with no working copy. The gradient starts as zero.
  Parameter sampled_rows() const;
  const int32_t* targets() const { return draw_.targets; }  // their places among those
  ops::SharedSample sample() const {
    return {draw_.item_bias, draw_.items_left_out, draw_.rows_left_out};
  }

  // Adds the list's gradient to the table's. With `overflowed`, sets it if that is not finite.
  void backward(int32_t* overflowed) const;
  ops::RowList touched() const;  // the rows of this rank's table that any rank has read

 private:
  void read(int64_t length);
  // A step that samples composes no whole table.
  const ItemTower* tower() const { return negatives() > 0 ? model_.item_tower() : nullptr; }

  const Model& model_;
  Device device_;
  ops::IdDropout dropout_;
  ops::MixedDraw draw_;
  int64_t length_ = 0;
  Tensor values_, gradient_;
  std::optional<parallel::ShardedRows> sharded_;
};

}  // namespace hastu::model
