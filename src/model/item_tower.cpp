#include "model/item_tower.h"

#include <algorithm>

#include "core/structs.h"
#include "ops/floating.h"
#include "ops/norm/l2_norm.h"

namespace hastu::model {
namespace {

constexpr int64_t kListedAtOnce = 1 << 13;

// Calls visit(their items or null, rows) for runs of rows whose vectors can be at hand together.
template <class Visit>
void for_each_run(const int32_t* items, const Tensor& rows, const Visit& visit) {
  if (items == nullptr) return visit(items, rows);
  for (int64_t first = 0; first < rows.size(0); first += kListedAtOnce) {
    visit(items + first, rows.slice(0, first, std::min(kListedAtOnce, rows.size(0) - first)));
  }
}

}  // namespace

ops::Bags copy_bags(Arena& arena, const EncodedRows& rows) {
  return {copy_to_device<int64_t>(arena, rows.offsets),
          rows.entries.empty() ? nullptr : copy_to_device<ops::BagEntry>(arena, rows.entries)};
}

ItemTower::ItemTower(Arena& arena, ops::Gemm gemm, ops::Gemm step_gemm, Parameter terms,
                     const EncodedRows& rows, Use use)
    : device_(arena.device()),
      gemm_(std::move(gemm)),
      step_gemm_(std::move(step_gemm)),
      terms_(terms),
      bags_(copy_bags(arena, rows)) {
  const DType type = terms.working.dtype();
  for (const VectorBlock& block : rows.blocks) {
    const Tensor all = arena.zeros(type, {rows.size(), block.terms});
    upload_floats(device_, block.values, all);
    projections_.push_back(
        {all, use == Use::kTraining ? arena.zeros(type, {kListedAtOnce, block.terms}) : Tensor(),
         block.first_term});
  }
  if (use == Use::kTraining && device_.is_cuda() && !projections_.empty()) {
    rounded_gradient_ =
        arena.zeros(type, {std::max(rows.size(), kListedAtOnce), terms.working.size(1)});
  }
}

Tensor ItemTower::inputs_of(const Projection& projection, const int32_t* items,
                            int64_t count) const {
  if (items == nullptr) return projection.all.rows(count);
  // They are unit vectors already, so this only gathers them.
  ops::l2_normalize(device_, projection.all, projection.listed.rows(count), items);
  return projection.listed.rows(count);
}

void ItemTower::forward(const int32_t* items, const ops::IdDropout& dropout, const Tensor& own,
                        const Tensor& out) const {
  ops::sum_bags(device_, {bags_, items, dropout}, terms_.working, own, out);
  const ops::Gemm& gemm = dropout.step != nullptr ? step_gemm_ : gemm_;
  for_each_run(items, out, [&](const int32_t* some, const Tensor& rows) {
    for (const Projection& projection : projections_) {
      gemm({.a = inputs_of(projection, some, rows.size(0)),
            .b = projection.part_of(terms_.working),
            .out = rows,
            .addend = rows});
    }
  });
}

void ItemTower::backward(const int32_t* items, const ops::IdDropout& dropout,
                         const Tensor& gradient) const {
  for_each_run(items, gradient, [&](const int32_t* some, const Tensor& rows) {
    Tensor operand = rows;
    if (rounded_gradient_.present()) {
      operand = rounded_gradient_.rows(rows.size(0));
      ops::convert(device_, rows, operand);
    }
    for (const Projection& projection : projections_) {
      const Tensor sums = projection.part_of(terms_.gradient);
      step_gemm_({.a = inputs_of(projection, some, rows.size(0)),
                  .transpose_a = true,
                  .b = operand,
                  .out = sums,
                  .addend = sums});
    }
  });
  ops::sum_bags_backward(device_, {bags_, items, dropout}, gradient, terms_.gradient);
}

}  // namespace hastu::model
