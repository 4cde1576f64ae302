#include "core/memory.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "core/build_switches.h"
#include "core/error.h"
#include "core/host_memory.h"
#include "core/portable.h"
#include "core/runtime.h"

namespace hastu {
namespace {

constexpr size_t kAlignment = 256;
constexpr size_t kLargeBytes = 1 << 24;  // from which the host's blocks are in huge pages
constexpr double kGibibyte = 1 << 30;

std::shared_ptr<void> allocate(const Device& device, size_t bytes) {
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return runtime::allocate(bytes);
  }
  if (bytes < kLargeBytes) return {std::aligned_alloc(kAlignment, bytes), std::free};
  // Linux grants more than it has and kills the process later, so large requests ask first.
  return bytes > device.free_bytes() ? nullptr : reserve_host(bytes);
}

void check_transfer(const Tensor& tensor, size_t host_bytes) {
  if (!tensor.dense() || tensor.bytes() != host_bytes) {
    throw Error(fmt::format("{} host bytes do not match a {} {} tensor of shape {}", host_bytes,
                            tensor.dense() ? "dense" : "strided", name_of(tensor.dtype()),
                            to_string(tensor.shape())));
  }
}

}  // namespace

Tensor Arena::zeros(DType dtype, const Shape& shape) {
  auto wanted = static_cast<double>(size_of(dtype));  // a double cannot overflow
  for (const int64_t size : shape) wanted *= static_cast<double>(size);

  std::shared_ptr<void> block;
  size_t bytes = 0;
  if (wanted >= 0 && wanted < 0x1p50) {
    bytes = round_up(std::max<size_t>(static_cast<size_t>(wanted), 1), kAlignment);
    block = allocate(device_, bytes);
  }
  if (!block) {
    throw OutOfMemory(fmt::format(
        "out of memory on {}: a {} tensor of shape {} needs {:.2f} GiB, and {:.2f} GiB are free",
        device_.description(), name_of(dtype), to_string(shape), wanted / kGibibyte,
        static_cast<double>(device_.free_bytes()) / kGibibyte));
  }
  device_.fill_bytes(block.get(), 0, bytes);
  bytes_ += bytes;
  return {blocks_.emplace_back(std::move(block)).get(), dtype, shape};
}

void upload_bytes(const Device& device, std::span<const std::byte> host, const Tensor& to) {
  check_transfer(to, host.size());
  device.copy(to.data(), host.data(), host.size());
  device.synchronize();
}

void download_bytes(const Device& device, const Tensor& from, std::span<std::byte> host) {
  check_transfer(from, host.size());
  device.copy(host.data(), from.data(), host.size());
  device.synchronize();
}

void upload_floats(const Device& device, std::span<const float> host, const Tensor& to) {
  std::vector<std::byte> converted(to.bytes());
  write_floats(host, Tensor(converted.data(), to.dtype(), to.shape()));
  upload(device, converted, to);
}

std::vector<float> download_floats(const Device& device, const Tensor& from) {
  std::vector<std::byte> raw = download<std::byte>(device, from);
  return read_floats(Tensor(raw.data(), from.dtype(), from.shape()));
}

}  // namespace hastu
