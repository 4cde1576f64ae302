#include "core/host_memory.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

#include <fmt/format.h>
#include <sys/mman.h>
#include <cstring>

#include "core/build_switches.h"
#include "core/error.h"
#include "core/runtime.h"
#include "core/text.h"

namespace hastu {
namespace {

// The number after the word `key` in a kernel status file, or its first number if `key` is empty.
std::optional<size_t> read_number(const char* path, std::string_view key = {}) {
  std::ifstream file(path);
  std::string word;
  while (word != key && file >> word) {
  }
  size_t number = 0;
  if (file >> number) return number;
  return std::nullopt;
}

}  // namespace

size_t host_free_bytes() {
  const auto available_kib = read_number("/proc/meminfo", "MemAvailable:");
  size_t free = available_kib ? *available_kib * 1024 : SIZE_MAX;
  if (const auto limit = read_number("/sys/fs/cgroup/memory.max")) {
    const size_t used = read_number("/sys/fs/cgroup/memory.stat", "anon").value_or(0);
    free = std::min(free, *limit - std::min(*limit, used));
  }
  return free;
}

size_t host_resident_bytes() {
  return read_number("/proc/self/status", "VmRSS:").value_or(0) * 1024;
}

std::shared_ptr<void> try_allocate_host([[maybe_unused]] const Device& device, size_t bytes) {
  if (bytes > host_free_bytes()) return nullptr;
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return runtime::allocate_pinned(bytes);
  }
  return {std::malloc(bytes), std::free};
}

std::shared_ptr<void> allocate_host(const Device& device, size_t bytes) {
  std::shared_ptr<void> block = try_allocate_host(device, std::max<size_t>(bytes, 1));
  if (!block) {
    throw OutOfMemory(fmt::format("out of host memory: {} more are needed, and {} are free",
                                  byte_size(static_cast<double>(bytes)),
                                  byte_size(static_cast<double>(host_free_bytes()))));
  }
  std::memset(block.get(), 0, bytes);
  return block;
}

std::shared_ptr<void> reserve_host(size_t bytes) {
  void* const block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (block == MAP_FAILED) {
    throw OutOfMemory(fmt::format("out of host memory: cannot reserve {}",
                                  byte_size(static_cast<double>(bytes))));
  }
  madvise(block, bytes, MADV_HUGEPAGE);  // only advice
  return {block, [bytes](void* start) { munmap(start, bytes); }};
}

}  // namespace hastu
