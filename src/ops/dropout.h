// Dropout masks, made where they are used and made again in the backward pass.
//
// Each token has a RandomKey. Whether an element survives depends on that key, the stream (one for
// each place in the model that drops) and the column: not on the device, nor on the batch.
#pragma once

#include <array>
#include <cstdint>

#include "core/portable.h"
#include "core/random.h"
#include "core/tensor.h"

namespace hastu::ops {

class Dropout {
 public:
  static constexpr int kColumns = 8;  // decided at a time
  using Factors = std::array<float, kColumns>;

  Dropout() = default;  // drops nothing
  // `keys` is I64 [tokens] in the device's memory and holds RandomKeys; if it is absent, nothing
  // is dropped. `rate` is in [0, 1), and is rounded to a multiple of 2^-16. For a part of a
  // row, `first_column` is where it starts in the whole: a multiple of kColumns.
  Dropout(float rate, const Tensor& keys, uint32_t stream, int first_column = 0);

  HASTU_HOST_DEVICE bool active() const { return keys_ != nullptr; }

  // Kernels load the key early, with the token's other data.
  HASTU_HOST_DEVICE RandomKey key_of(int64_t token) const {
    return active() ? keys_[token] : RandomKey();
  }

  // What to multiply kColumns columns by: 0, or 1 / (1 - rate). `column`, the first of them, is a
  // multiple of kColumns.
  HASTU_HOST_DEVICE Factors factors(RandomKey key, int column) const {
    Factors result;
    for (int first = 0; first < kColumns; first += kColumnsPerDraw) {
      const uint64_t bits = active() ? draw(key, column + first) : 0;
      for (int part = 0; part < kColumnsPerDraw; ++part) {
        result[first + part] = factor(static_cast<uint16_t>(bits >> (part * kBitsPerColumn)));
      }
    }
    return result;
  }

  // Multiplies a token's row by the same factors, on the CPU. `width` is a multiple of kColumns.
  void apply(int64_t token, float* row, int64_t width) const;

 private:
  static constexpr int kBitsPerColumn = 16;
  static constexpr int kColumnsPerDraw = 64 / kBitsPerColumn;
  static constexpr uint32_t kLevels = 1U << kBitsPerColumn;

  // The bits of kColumnsPerDraw columns, the first column's lowest.
  HASTU_HOST_DEVICE uint64_t draw(RandomKey key, uint32_t column) const {
    return key.bits(first_draw_ + column / kColumnsPerDraw);
  }
  HASTU_HOST_DEVICE float factor(uint16_t bits) const { return bits >= threshold_ ? scale_ : 0.0F; }

  const RandomKey* keys_ = nullptr;
  uint64_t first_draw_ = 0;  // 2^32 or more, which leaves a key's other draws to other uses
  uint32_t threshold_ = 0;
  float scale_ = 1;
};

}  // namespace hastu::ops
