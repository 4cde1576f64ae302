#include "model/rounded_items.h"

#include <algorithm>
#include <vector>

#include "core/error.h"
#include "ops/floating.h"

namespace hastu::model {
namespace {

constexpr int32_t kRowsRoundedAtOnce = 1 << 16;

}  // namespace

RoundedItems::RoundedItems(Arena& arena, int32_t rows, int width)
    : vectors_(arena, rows, padded(width)), width_(width) {}

void RoundedItems::import(const Array& table, Growth growth) const {
  Shape wanted{vectors_.size(), width_};
  if (growth == Growth::kAllowed && !table.shape.empty())
    wanted[0] = std::min(wanted[0], table.shape[0]);
  if (table.shape != wanted) {
    throw InputError("the item table has shape {}, but got {}", to_string(wanted),
                     to_string(table.shape));
  }
  const Device& device = vectors_.device();
  const int64_t stored = padded(width_);
  Arena scratch(device);
  const Tensor buffer =
      scratch.zeros(DType::kF32, {std::min(vectors_.size(), kRowsRoundedAtOnce), stored});
  const Tensor flag = scratch.zeros(DType::kI32, {1});
  std::vector<float> with_padding;
  int32_t first = 0;
  table.stream([&](std::span<const float> piece) {
    while (!piece.empty()) {
      const auto count = static_cast<int32_t>(std::min(std::ssize(piece) / width_, buffer.size(0)));
      std::span<const float> values = piece.first(size_t{1} * count * width_);
      piece = piece.subspan(values.size());
      if (stored != width_) {
        with_padding.assign(count * stored, 0);
        for (int64_t row = 0; row < count; ++row)
          std::copy_n(&values[row * width_], width_, &with_padding[row * stored]);
        values = with_padding;
      }
      const Tensor rows = buffer.rows(count);
      upload_bytes(device, std::as_bytes(values), rows);
      ops::flag_non_finite(device, rows.reshape({rows.elements()}), flag.data<int32_t>());
      vectors_.write(first, count, rows);
      first += count;
    }
  });
  if (download<int32_t>(device, flag)[0] != 0)
    throw InputError("the model has weights that are not finite numbers");
}

void RoundedItems::import(const RoundedItems& table) const {
  for (int32_t first = 0; first < table.vectors_.size(); first += kRowsRoundedAtOnce) {
    edit(first, std::min(kRowsRoundedAtOnce, table.vectors_.size() - first),
         [&](const Tensor& rows) { table.vectors_.restore(first, rows); });
  }
}

void RoundedItems::edit(int32_t first, int32_t count,
                        const std::function<void(const Tensor&)>& change) const {
  Arena scratch(vectors_.device());
  const Tensor rows = scratch.zeros(DType::kF32, {count, padded(width_)});
  vectors_.restore(first, rows);
  change(rows);
  vectors_.write(first, count, rows);
  vectors_.device().synchronize();
}

}  // namespace hastu::model
