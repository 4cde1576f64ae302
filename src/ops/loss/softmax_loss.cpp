#include "ops/loss/softmax_loss.h"

#include <algorithm>

#include "ops/checks.h"

namespace hastu::ops {

void LossProblem::check(const Device& device, const LossLimits& limits) const {
  const DType type = device.activation_type();
  const int64_t rows = std::min(users.size(0), limits.rows);
  check_dense(device, "the users", users, type, {rows, limits.width});
  check_dense(device, "the users' gradient", user_gradient, type, users.shape());
  check_dense(device, "the losses", losses, DType::kF32, {rows});
  check_dense(device, "the catalogue", catalogue, type,
              {std::max(catalogue.size(0), catalogue_rows(limits.items)), limits.width});
  check_dense(device, "the catalogue's gradient", catalogue_gradient, DType::kF32,
              catalogue.shape());
}

}  // namespace hastu::ops
