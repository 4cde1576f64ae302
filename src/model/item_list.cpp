#include "model/item_list.h"

#include "core/structs.h"
#include "ops/floating.h"
#include "ops/row_list.h"

namespace hastu::model {

ItemList::ItemList(Arena& arena, const Model& model, int rows, int predictions, Use use,
                   const Sampling& sampling)
    : model_(model),
      device_(arena.device()),
      dropout_(sampling.dropout),
      draw_{.batch = {.predictions = sampling.negatives > 0 ? predictions : 0},
            .tokens_per_event = model.config().schema.tokens_per_event(),
            .negatives = sampling.negatives,
            .catalogue_size = model.config().schema.item().values,
            .frequencies = sampling.frequencies} {
  using attention::Interval;
  const int width = padded(model.config().width);
  const int64_t longest = draw_.length() + rows;
  draw_.items = arena.zeros(DType::kI32, {longest}).data<int32_t>();
  draw_.item_bias = arena.zeros(DType::kF32, {draw_.length()}).data<float>();
  draw_.targets = arena.zeros(DType::kI32, {draw_.batch.predictions}).data<int32_t>();
  draw_.items_left_out =
      allocate_structs<Interval>(arena, draw_.batch.predictions).data<Interval>();
  draw_.rows_left_out = allocate_structs<Interval>(arena, negatives()).data<Interval>();
  values_ = arena.zeros(DType::kF32, {longest, width});
  if (use == Use::kTraining) gradient_ = arena.zeros(DType::kF32, values_.shape());
  if (model.item_shard().count > 1) {
    sharded_.emplace(device_, model.mesh()->replicas, draw_.catalogue_size, width);
  }
}

void ItemList::look_up(const ops::Batch& batch) {
  if (negatives() > 0) {
    draw_.batch = batch;
    ops::draw_negatives(device_, draw_);
  }
  const auto sampled = static_cast<int32_t>(draw_.length());
  ops::list_items(device_,
                  {batch.terms, model_.config().schema.terms_per_token(), draw_.items, sampled},
                  batch.rows);
  read(int64_t{sampled} + batch.rows);
}

void ItemList::stand_by() {
  read(0);
}

void ItemList::read(int64_t length) {
  length_ = length;
  if (gradient_.present()) device_.zero(gradient_.rows(length));
  if (sharded_) sharded_->request({draw_.items, length});
  const Tensor rows = sharded_ ? sharded_->rows() : values_.rows(length);
  if (tower() != nullptr) {
    tower()->forward(touched().indices, dropout_, model_.own_item_rows().master, rows);
  } else {
    ops::gather_rows(device_, model_.dense_table(model_.config().schema.item()).master, touched(),
                     rows);
  }
  if (sharded_) sharded_->deliver(values_.rows(length));
}

Parameter ItemList::sampled_rows() const {
  return {.master = values_.rows(draw_.length()), .gradient = gradient_.rows(draw_.length())};
}

void ItemList::backward(int32_t* overflowed) const {
  Tensor gradient = gradient_.rows(length_);
  if (negatives() > 0 && model_.mesh() != nullptr && length_ > 0) {
    model_.mesh()->tensor_parallel.broadcast(device_, gradient);
  }
  if (sharded_) {
    sharded_->collect_gradients(gradient);
    gradient = sharded_->rows();
  }
  if (overflowed != nullptr) ops::flag_non_finite(device_, gradient, overflowed);
  if (tower() != nullptr) tower()->backward(touched().indices, dropout_, gradient);
  ops::scatter_add_rows(device_, gradient, touched(), model_.own_item_rows().gradient);
}

ops::RowList ItemList::touched() const {
  return sharded_ ? sharded_->asked() : ops::RowList{draw_.items, length_};
}

}  // namespace hastu::model
