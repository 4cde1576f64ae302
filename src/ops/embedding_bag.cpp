#include "ops/embedding_bag.h"

#include <omp.h>

#include <algorithm>
#include <span>

#include "core/build_switches.h"
#include "core/vectorized.h"
#include "ops/checks.h"
#include "ops/row_math.h"

namespace hastu::ops {
namespace {

std::span<const BagEntry> bag_of(const Bags& bags, int64_t item) {
  return {bags.entries + bags.offsets[item], bags.entries + bags.offsets[item + 1]};
}

}  // namespace

void sum_bags(const Device& device, const BaggedItems& items, const Tensor& table,
              const Tensor& own, const Tensor& out) {
  const int64_t width = round_up(table.size(1), int64_t{8});
  check_dense(device, "the items' own rows", own, DType::kF32, {own.size(0), width});
  check_dense(device, "the items' sums", out, DType::kF32, {out.size(0), width});
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::sum_bags(device, items, table, own, out);
  }
#pragma omp parallel for schedule(static, 64)
  for (int64_t row = 0; row < out.size(0); ++row) {
    float* sums = out.data<float>() + row * width;
    const int64_t item = items.item_of(row);
    if (item < 0 || items.dropout.drops(item)) {
      std::fill_n(sums, width, 0.0F);
    } else if (own.data() != out.data()) {
      std::copy_n(own.data<float>() + item * width, width, sums);
    }
    if (item < 0) continue;
    vectorized([&] {
      for (const BagEntry entry : bag_of(items.bags, item)) {
        add_multiple(sums, entry.weight, table.data<float>() + entry.row * width, width);
      }
    });
  }
}

void sum_bags_backward(const Device& device, const BaggedItems& items, const Tensor& gradient,
                       const Tensor& table_gradient) {
  const int64_t width = round_up(table_gradient.size(1), int64_t{8});
  check_dense(device, "the items' gradient", gradient, DType::kF32, {gradient.size(0), width});
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::sum_bags_backward(device, items, gradient, table_gradient);
  }
  // Each of the table's rows belongs to one thread, which adds to it in the order of the items.
#pragma omp parallel
  {
    const int threads = omp_get_num_threads();
    const int thread = omp_get_thread_num();
    vectorized([&] {
      for (int64_t row = 0; row < gradient.size(0); ++row) {
        if (items.item_of(row) < 0) continue;
        for (const BagEntry entry : bag_of(items.bags, items.item_of(row))) {
          if (entry.row % threads != thread) continue;
          add_multiple(table_gradient.data<float>() + entry.row * width, entry.weight,
                       gradient.data<float>() + row * width, width);
        }
      }
    });
#pragma omp barrier
#pragma omp for
    for (int64_t row = 0; row < gradient.size(0); ++row) {
      const int64_t item = items.item_of(row);
      if (item >= 0 && items.dropout.drops(item)) {
        std::fill_n(gradient.data<float>() + row * width, width, 0.0F);
      }
    }
  }
}

}  // namespace hastu::ops
