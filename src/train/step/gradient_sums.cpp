#include "train/step/gradient_sums.h"

#include "ops/floating.h"
#include "parallel/mesh.h"

namespace hastu::train {

// The layers' parameters come first, and the items' last.
GradientSums::GradientSums(const model::Model& model, bool sparse_items)
    : model_(model), layers_(model.config().layers) {
  const model::Parameters& parameters = model.parameters();
  const std::vector<model::ParameterSpec>& specs = parameters.specs();
  const size_t in_layers = layer_parameters(model.layer_config()).size();
  const size_t each = in_layers / layers_.size();
  for (size_t layer = 0; layer < layers_.size(); ++layer) {
    layers_[layer] = parameters.gradients(layer * each, each);
  }
  for (size_t first = 0, end = 0; first < in_layers; first = ++end) {
    while (end < in_layers && !specs[end].heads_at) ++end;
    if (end > first) shared_by_heads_.push_back(parameters.gradients(first, end - first));
  }
  const size_t dense = specs.size() - (sparse_items ? 1 : 0);
  const size_t replicated = dense - (specs[dense - 1].shard ? 1 : 0);
  outside_ = parameters.gradients(in_layers, replicated - in_layers);
  if (replicated < dense) shard_ = parameters.gradients(replicated, 1);
  dense_ = parameters.gradients(0, dense);
}

void GradientSums::start_layer(int layer) const {
  model_.mesh()->replicas.device().start_all_reduce(layers_[layer]);
}

void GradientSums::finish(const Tensor& losses, int32_t* overflowed) const {
  const Device& device = model_.device();
  parallel::Communicator& replicas = model_.mesh()->replicas.device();
  parallel::Communicator& tensor_parallel = model_.mesh()->tensor_parallel.device();
  replicas.start_all_reduce(outside_);
  replicas.all_reduce(losses);
  if (tensor_parallel.size() > 1) {
    for (const Tensor& gradients : shared_by_heads_) tensor_parallel.start_all_reduce(gradients);
    for (const Tensor& alike : {outside_, losses}) {
      if (tensor_parallel.rank() > 0) device.zero(alike);
      tensor_parallel.start_all_reduce(alike);
    }
    tensor_parallel.finish();
    if (shard_.present()) model_.mesh()->tensor_parallel.broadcast(device, shard_);
  }

  if (overflowed == nullptr) return;
  ops::flag_non_finite(device, dense_, overflowed);
  const Tensor flag(overflowed, DType::kI32, {1});
  replicas.all_reduce(flag);
  if (tensor_parallel.size() > 1) tensor_parallel.all_reduce(flag);
}

}  // namespace hastu::train
