#include "ops/gemm/fp8_operands.h"

#include "core/error.h"

namespace hastu::ops {

int64_t Fp8Operands::bytes(int64_t rows, int depth, int outputs) {
  return (rows + outputs) * depth + (kPeaks + 1 + rows) * int64_t{sizeof(float)};
}

Fp8Operands::Fp8Operands(const Tensor& scratch, int64_t rows, int depth, int outputs) {
  if (depth % kFp8DepthMultiple != 0 || scratch.elements() < bytes(rows, depth, outputs)) {
    throw InputError("an FP8 GEMM needs a depth that is a multiple of {}, and {} bytes of scratch",
                     kFp8DepthMultiple, bytes(rows, depth, outputs));
  }
  auto* next = scratch.data<std::byte>();
  const auto take = [&](DType dtype, const Shape& shape) {
    const Tensor taken(next, dtype, shape);
    next += taken.bytes();
    return taken;
  };
  input = take(DType::kE4M3, {rows, depth});
  weight = take(DType::kE4M3, {outputs, depth});
  peaks = take(DType::kF32, {kPeaks});
  weight_scale = take(DType::kF32, {1});
  row_scales = take(DType::kF32, {rows});
}

void check_fp8_support(const Device& device, bool is_split) {
  if (device.is_cuda() && device.kernel() == Kernel::kSm90 && !is_split) return;
  throw InputError(
      "NetworkArgs.fp8 needs a Hopper GPU with its own kernels, and no tensor parallelism");
}

}  // namespace hastu::ops
