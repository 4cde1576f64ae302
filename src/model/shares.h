// Which windows a rank reads. Without a mesh it reads them all.
#pragma once

#include <span>
#include <vector>

#include "model/encoder.h"
#include "model/events.h"
#include "model/model.h"
#include "parallel/balance.h"
#include "parallel/mesh.h"

namespace hastu::model {

// A window's tokens, and the work of one layer's forward and backward pass on it.
parallel::Sequence cost_of(const ModelConfig& config, const Window& window);
int32_t predictions_of(std::span<const Window> windows);

// What each of so many replicas needs for its share of any training batch.
parallel::Room room_for(const ModelConfig& config, int batch_size, int replicas);

// This replica's share of a training batch, which may be empty. Shares are about equal in cost.
std::vector<Window> own_share(const Model& model, std::span<const Window> batch, BatchShape limits);

// For evaluation, a replica takes consecutive windows, so that the results can be put end to end.
// If the items are sharded, all take all windows, and it is the search that they share.
std::span<const Window> own_run(const Model& model, std::span<const Window> windows);

template <class T>
std::vector<T> joined_runs(const Model& model, std::vector<T> own) {
  if (model.mesh() == nullptr || model.item_shard().count > 1) return own;
  return model.mesh()->replicas.host().all_gather(own);
}

}  // namespace hastu::model
