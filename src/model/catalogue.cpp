#include "model/catalogue.h"

#include <algorithm>

#include "core/error.h"
#include "data/log/id_key.h"
#include "ops/loss/softmax_loss.h"
#include "ops/norm/l2_norm.h"

namespace hastu::model {
namespace {

constexpr int kItemsAtOnce = 1 << 15;

int32_t size_of(const ModelConfig& config, const data::IdMap* item_ids) {
  if (config.ranking) throw InputError("a ranking model cannot search the catalogue");
  if (!config.features) return config.items;
  if (item_ids == nullptr || item_ids->size() == 0) {
    throw InputError("a model with dynamic tables needs the IDs of its catalogue");
  }
  return item_ids->size();
}

}  // namespace

Catalogue::Catalogue(Arena& arena, const Model& model, const data::IdMap* item_ids)
    : model_(model),
      size_(size_of(model.config(), item_ids)),
      vectors_(arena.zeros(model.device().activation_type(),
                           {ops::catalogue_rows(size_), padded(model.config().width)})) {
  if (!model.config().features) return;
  table_.emplace(arena, model, shape_of(std::min(size_, kItemsAtOnce)), Use::kInference);
  batch_keys_ = table_->allocate_keys(arena);
  keys_ = arena.zeros(DType::kI64, {size_});
  upload(model.device(), data::keys_of(*item_ids), keys_);
}

// One sequence with room for that many items. The other tables' counts of keys stay zero.
BatchShape Catalogue::shape_of(int items) const {
  return {.sequences = 1,
          .rows = items * model_.config().tokens_per_event(),
          .items = items,
          .actions = 1};
}

void Catalogue::refresh() {
  const Device& device = model_.device();
  if (!table_) return ops::l2_normalize(device, model_.item_table().master, vectors_);
  for (int32_t first = 0; first < size_; first += kItemsAtOnce) {
    const int32_t count = std::min(kItemsAtOnce, size_ - first);
    device.copy(batch_keys_.keys + batch_keys_.first_item_slot, keys_.data<int64_t>() + first,
                count * sizeof(int64_t));
    device.copy(batch_keys_.counts + batch_keys_.tables - 1, &count, sizeof(count));
    table_->look_up(batch_keys_, shape_of(count));
    // The keys are distinct, so their rows are in their order.
    ops::l2_normalize(device, table_->item_rows(shape_of(count)).master.rows(count),
                      vectors_.slice(0, first, count));
  }
}

}  // namespace hastu::model
