#include "model/item_tower.h"

#include "core/structs.h"
#include "ops/floating.h"
#include "ops/norm/l2_norm.h"

namespace hastu::model {

ops::Bags copy_bags(Arena& arena, const EncodedRows& rows) {
  return {copy_to_device<int64_t>(arena, rows.offsets),
          rows.entries.empty() ? nullptr : copy_to_device<ops::BagEntry>(arena, rows.entries)};
}

ItemTower::ItemTower(Arena& arena, ops::Gemm gemm, Parameter terms, const EncodedRows& rows,
                     Use use)
    : device_(arena.device()),
      gemm_(std::move(gemm)),
      terms_(terms),
      bags_(copy_bags(arena, rows)) {
  const DType type = terms.working.dtype();
  for (const VectorBlock& block : rows.blocks) {
    const Tensor all = arena.zeros(type, {rows.size(), block.terms});
    upload_floats(device_, block.values, all);
    projections_.push_back(
        {all, use == Use::kTraining ? arena.zeros(type, all.shape()) : Tensor(), block.first_term});
  }
  if (use == Use::kTraining && device_.is_cuda() && !projections_.empty()) {
    rounded_gradient_ = arena.zeros(type, {rows.size(), terms.working.size(1)});
  }
}

void ItemTower::forward(const int32_t* items, const ops::IdDropout& dropout, const Tensor& own,
                        const Tensor& out) const {
  ops::sum_bags(device_, {bags_, items, dropout}, terms_.working, own, out);
  for (const Projection& projection : projections_) {
    const Tensor inputs = projection.inputs(items, out.size(0));
    // They are unit vectors already, so this only gathers them.
    if (items != nullptr) ops::l2_normalize(device_, projection.all, inputs, items);
    gemm_({.a = inputs, .b = projection.part_of(terms_.working), .out = out, .addend = out});
  }
}

void ItemTower::backward(const int32_t* items, const ops::IdDropout& dropout,
                         const Tensor& gradient) const {
  Tensor operand = gradient;
  if (rounded_gradient_.present()) {
    operand = rounded_gradient_.rows(gradient.size(0));
    ops::convert(device_, gradient, operand);
  }
  for (const Projection& projection : projections_) {
    const Tensor sums = projection.part_of(terms_.gradient);
    gemm_({.a = projection.inputs(items, gradient.size(0)),
           .transpose_a = true,
           .b = operand,
           .out = sums,
           .addend = sums});
  }
  ops::sum_bags_backward(device_, {bags_, items, dropout}, gradient, terms_.gradient);
}

}  // namespace hastu::model
