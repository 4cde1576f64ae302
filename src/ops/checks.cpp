#include "ops/checks.h"

#include <fmt/format.h>

#include <cstdint>

#include "core/error.h"
#include "core/portable.h"

namespace hastu::ops {

void check_strided(const Device& device, std::string_view name, const Tensor& tensor, DType dtype,
                   const Shape& shape) {
  if (!tensor.present() || tensor.dtype() != dtype || tensor.shape() != shape) {
    throw InputError(fmt::format(
        "{} must be {} {}, got {}", name, name_of(dtype), to_string(shape),
        tensor.present() ? fmt::format("{} {}", name_of(tensor.dtype()), to_string(tensor.shape()))
                         : "nothing"));
  }
  const int last = tensor.rank() - 1;
  if (tensor.stride(last) != 1) {
    throw InputError(fmt::format("{} must have stride 1 in its last dimension, got {}", name,
                                 tensor.stride(last)));
  }
  if (!device.is_cuda()) return;
  auto starts = reinterpret_cast<uintptr_t>(tensor.data());
  for (int dim = 0; dim < last; ++dim) starts |= tensor.stride(dim) * size_of(dtype);
  if (starts % 16 != 0) {
    throw InputError(fmt::format("on a GPU the rows of {} {} must be aligned to 16 bytes", name,
                                 to_string(shape)));
  }
}

void check_dense(const Device& device, std::string_view name, const Tensor& tensor, DType dtype,
                 const Shape& shape) {
  check_strided(device, name, tensor, dtype, shape);
  if (!tensor.dense()) throw InputError(fmt::format("{} must be dense", name));
}

void check_floating(const Device& device, std::string_view name, const Tensor& tensor,
                    Shape shape) {
  if (!shape.empty()) shape.back() = round_up(shape.back(), 8);
  const bool single = tensor.dtype() == DType::kF32;
  check_dense(device, name, tensor, single ? DType::kF32 : activation_type_for(device, tensor),
              shape);
}

void check_real_rows(const Tensor& real_rows) {
  check_dense(Device::cpu(), "the count of real rows", real_rows, DType::kI32, {1});
}

}  // namespace hastu::ops
