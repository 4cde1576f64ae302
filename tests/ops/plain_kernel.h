// A micro-kernel in plain C++, so that packing for bf16 is tested on every processor.
#pragma once

#include <bit>
#include <cstdint>

#include "core/micro_kernel.h"

namespace hastu::test {

class PlainKernel final : public MicroKernel {
 public:
  explicit PlainKernel(DType input_type) : input_type_(input_type) {}

  DType input_type() const override { return input_type_; }

  void multiply(int rows, int depth, const uint32_t* a, const uint32_t* b,
                float* out) const override {
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < kColumns; ++column) {
        float sum = 0;
        for (int word = 0; word < depth; ++word) {
          sum += dot(a[row * depth + word], b[word * kColumns + column]);
        }
        out[row * kColumns + column] = sum;
      }
    }
  }

 private:
  float dot(uint32_t a, uint32_t b) const {
    const auto value = [](uint32_t bits) { return std::bit_cast<float>(bits); };
    if (input_type_ == DType::kF32) return value(a) * value(b);
    return value(a << 16) * value(b << 16) + value(a & 0xffff0000) * value(b & 0xffff0000);
  }

  DType input_type_;
};

}  // namespace hastu::test
