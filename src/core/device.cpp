#include "core/device.h"

#include <fmt/format.h>
#include <omp.h>

#include <cstring>

#include "core/architectures.h"
#include "core/build_switches.h"
#include "core/error.h"
#include "core/host_memory.h"
#include "core/micro_kernel.h"
#include "core/runtime.h"

namespace hastu {

std::string_view name_of(Kernel kernel) {
  if (kernel == Kernel::kSm80Small) return "sm80-small";
  return kernel == Kernel::kSm80 ? "sm80" : "sm90";
}

Kernel kernel_named(std::string_view name) {
  for (const Kernel kernel : {Kernel::kSm80, Kernel::kSm80Small, Kernel::kSm90}) {
    if (name_of(kernel) == name) return kernel;
  }
  throw InputError(fmt::format("the kernel must be sm80, sm80-small or sm90, got '{}'", name));
}

Kernel choose_kernel(const GpuInfo& gpu, std::optional<Kernel> requested, KernelSupport support) {
  const std::string found = fmt::format("found {} (compute capability {}.{})", gpu.name,
                                        gpu.capability / 10, gpu.capability % 10);
  if (support.a100_only && gpu.capability != 80) {
    throw runtime::NoGpu(
        "this build runs only on an A100 (compute capability 8.0), but " + found,
        Message("rebuild without -DHASTU_ARCHS=80, or use {}", option("device", "cpu")));
  }
  if (gpu.capability < 80) {
    throw runtime::NoGpu("hastu needs a GPU of compute capability 8.0 (A100) or more, but " + found,
                         Message("use {} to run on the CPU", option("device", "cpu")));
  }
  if (!support.sm90 && (gpu.capability == 90 || requested == Kernel::kSm90)) {
    throw runtime::NoGpu(
        "this build has no sm90 code, and " + found,
        Message("rebuild with 90a in HASTU_ARCHS, or use {}", option("device", "cpu")));
  }
  // Blackwell lacks Hopper's wgmma, and only its 10.x has as much shared memory as an A100.
  const bool has_large_tiles = gpu.capability == 80 || gpu.capability / 10 == 10;
  const Kernel own = gpu.capability == 90 ? Kernel::kSm90
                     : has_large_tiles    ? Kernel::kSm80
                                          : Kernel::kSm80Small;
  if (requested == Kernel::kSm90 && own != Kernel::kSm90) {
    throw InputError("{} needs compute capability 9.0, but {}; use {}", option("kernel", "sm90"),
                     found, option("kernel", name_of(own)));
  }
  if (requested == Kernel::kSm80 && own == Kernel::kSm80Small) {
    throw InputError("{} needs an A100's shared memory, but {}; use {}", option("kernel", "sm80"),
                     found, option("kernel", "sm80-small"));
  }
  return requested.value_or(own);
}

Device Device::cuda([[maybe_unused]] std::optional<Kernel> requested) {
  if constexpr (kWithCuda) {
    const GpuInfo gpu = runtime::current_gpu();
    const Kernel kernel = choose_kernel(gpu, requested, {kWithSm90, kA100Only});
    require_code_for(gpu, built_capabilities());
    Device device;
    device.cuda_ = std::make_shared<const Cuda>(Cuda{gpu, kernel, runtime::create_stream()});
    return device;
  }
  throw runtime::NoGpu("this build of hastu has no CUDA support",
                       Message("use {}, or with the CUDA toolkit run `make cuda` or pip again",
                               option("device", "cpu")));
}

Device Device::on_stream([[maybe_unused]] CUstream_st* stream,
                         [[maybe_unused]] std::optional<Kernel> requested) {
  if constexpr (kWithCuda) {
    const GpuInfo gpu = runtime::current_gpu();
    const Kernel kernel = choose_kernel(gpu, requested, {kWithSm90, kA100Only});
    require_code_for(gpu, built_capabilities());
    const std::shared_ptr<CUstream_st> borrowed(std::shared_ptr<void>(), stream);
    Device device;
    device.cuda_ = std::make_shared<const Cuda>(Cuda{gpu, kernel, borrowed});
    return device;
  }
  throw Error("this build of hastu has no CUDA support; build it again with the CUDA toolkit");
}

std::string Device::description() const {
  if (is_cuda()) return fmt::format("{} ({} kernels)", gpu().name, name_of(kernel()));
  const int threads = omp_get_max_threads();
  return fmt::format("CPU ({} thread{}, {})", threads, threads == 1 ? "" : "s",
                     cpu_gemm_description());
}

void Device::fill_bytes(void* data, int value, size_t bytes) const {
  if (bytes == 0) return;
  if constexpr (kWithCuda) {
    if (is_cuda()) return runtime::fill_bytes(data, value, bytes, stream());
  }
  std::memset(data, value, bytes);
}

void Device::copy(void* to, const void* from, size_t bytes) const {
  if (bytes == 0) return;
  if constexpr (kWithCuda) {
    if (is_cuda()) return runtime::copy(to, from, bytes, stream());
  }
  std::memcpy(to, from, bytes);
}

void Device::synchronize() const {
  if constexpr (kWithCuda) {
    if (is_cuda()) runtime::synchronize(stream());
  }
}

size_t Device::free_bytes() const {
  if constexpr (kWithCuda) {
    if (is_cuda()) return runtime::free_bytes();
  }
  return host_free_bytes();
}

size_t Device::used_bytes() const {
  return is_cuda() ? gpu().memory_bytes - free_bytes() : host_resident_bytes();
}

std::function<void()> Device::capture(std::function<void()> work) const {
  if constexpr (kWithCuda) {
    if (is_cuda()) return runtime::capture(cuda_->stream, work);
  }
  return work;
}

}  // namespace hastu
