#include "train/step/sharded_softmax.h"

#include <numeric>
#include <vector>

namespace hastu::train {

ShardedSoftmax::ShardedSoftmax(Arena& arena, const model::Model& model,
                               const ops::LossLimits& limits)
    : device_(arena.device()),
      replicas_(model.mesh()->replicas),
      softmax_(arena, model.gemm(model::Use::kTraining),
               {limits.rows * replicas_.size(), limits.items, limits.width},
               {model.item_shard(),
                [&group = replicas_.device()](const Tensor& terms) { group.all_reduce(terms); }}),
      users_(
          arena.zeros(device_.activation_type(), {limits.rows * replicas_.size(), limits.width})),
      targets_(arena.zeros(DType::kI32, {users_.size(0)})),
      weights_(arena.zeros(DType::kF32, targets_.shape())),
      losses_(arena.zeros(DType::kF32, targets_.shape())),
      user_gradient_(arena.zeros(users_.dtype(), users_.shape())) {}

void ShardedSoftmax::operator()(const ops::LossProblem& own) const {
  parallel::Communicator& group = replicas_.device();
  const int64_t own_rows = own.users.size(0);
  const std::vector<int64_t> counts = replicas_.host().all_gather(std::vector{own_rows});
  const int64_t first = std::reduce(counts.begin(), counts.begin() + replicas_.rank());
  const int64_t rows = std::reduce(counts.begin(), counts.end());
  const auto gathered = [&](const void* values, const Tensor& all) {
    Shape shape = all.shape();
    shape[0] = own_rows;
    group.all_gather_rows({const_cast<void*>(values), all.dtype(), shape}, counts, all.rows(rows));
    return all.rows(rows);
  };

  ops::LossProblem all = own;
  all.users = gathered(own.users.data(), users_);
  all.targets = gathered(own.targets, targets_).data<int32_t>();
  if (own.weights != nullptr) all.weights = gathered(own.weights, weights_).data<float>();
  all.losses = losses_.rows(rows);
  all.user_gradient = user_gradient_.rows(rows);
  softmax_(all);

  group.start_all_reduce(all.losses);
  group.all_reduce(all.user_gradient);
  device_.copy(own.losses.data(), all.losses.slice(0, first, own_rows).data(), own.losses.bytes());
  device_.copy(own.user_gradient.data(), all.user_gradient.slice(0, first, own_rows).data(),
               own.user_gradient.bytes());
}

}  // namespace hastu::train
