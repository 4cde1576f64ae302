#include "ops/dropout.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/error.h"
#include "core/vectorized.h"

namespace hastu::ops {

static_assert(sizeof(RandomKey) == sizeof(int64_t), "keys are stored in I64 tensors");

Dropout::Dropout(float rate, const Tensor& keys, uint32_t stream, int first_column) {
  if (!(rate >= 0 && rate < 1)) {
    throw InputError(fmt::format("a dropout rate is at least 0 and under 1, got {}", rate));
  }
  if (!keys.present() || rate == 0) return;
  if (keys.dtype() != DType::kI64 || !keys.dense()) {
    throw InputError(fmt::format("dropout keys are dense I64, got {}", name_of(keys.dtype())));
  }
  keys_ = keys.data<const RandomKey>();
  first_draw_ = ((uint64_t{stream} + 1) << 32) + first_column / kColumnsPerDraw;
  threshold_ = std::min(static_cast<uint32_t>(std::lround(rate * kLevels)), kLevels - 1);
  scale_ = static_cast<float>(kLevels) / static_cast<float>(kLevels - threshold_);
}

// All of a stretch's bits are drawn first, so that the loop which uses them vectorises.
void Dropout::apply(int64_t token, float* row, int64_t width) const {
  static_assert(std::endian::native == std::endian::little, "a draw's lowest bits come first");
  if (!active()) return;
  vectorized([&] {
    const Dropout self = *this;  // which stores to the row cannot change
    const RandomKey key = key_of(token);
    std::array<uint16_t, 256> bits;
    for (int64_t first = 0; first < width; first += bits.size()) {
      const int64_t count = std::min<int64_t>(bits.size(), width - first);
      for (int64_t index = 0; index < count; index += kColumnsPerDraw) {
        const uint64_t drawn = self.draw(key, first + index);
        std::memcpy(&bits[index], &drawn, sizeof(drawn));
      }
#pragma omp simd
      for (int64_t index = 0; index < count; ++index)
        row[first + index] *= self.factor(bits[index]);
    }
  });
}

}  // namespace hastu::ops
