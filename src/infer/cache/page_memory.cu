// A sequence's pages are scattered, and in pieces of a layer each. A kernel that reads or writes
// the pinned memory itself moves them all in one launch, where the copy engines would take a call
// each.
#include <algorithm>

#include "gpu/launch.cuh"
#include "infer/cache/page_memory.h"

namespace hastu::infer::gpu {
namespace {

constexpr int kThreads = 256;
constexpr size_t kPagesPerLaunch = 256;

// As an argument, the list needs no memory that would have to outlive the call.
struct PageList {
  int32_t from[kPagesPerLaunch], to[kPagesPerLaunch];
};

__global__ void __launch_bounds__(kThreads)
    move_kernel(const Pages::Transfer transfer, const __grid_constant__ PageList list) {
  await_previous_kernel();
  const auto* __restrict__ from = reinterpret_cast<const uint4*>(
      transfer.page(transfer.from, blockIdx.y, list.from[blockIdx.x]));
  auto* __restrict__ to =
      reinterpret_cast<uint4*>(transfer.page(transfer.to, blockIdx.y, list.to[blockIdx.x]));
  const auto count = static_cast<int>(transfer.bytes / sizeof(uint4));
#pragma unroll 4
  for (int index = threadIdx.x; index < count; index += kThreads) to[index] = from[index];
}

}  // namespace

void move_pages(const Device& device, const Pages::Transfer& transfer, PageIds from, PageIds to) {
  for (size_t first = 0; first < from.size(); first += kPagesPerLaunch) {
    const size_t count = std::min(kPagesPerLaunch, from.size() - first);
    PageList list{};
    std::copy_n(from.data() + first, count, list.from);
    std::copy_n(to.data() + first, count, list.to);
    launch(device, "the moving of pages", move_kernel,
           {dim3(count, transfer.layers), dim3(kThreads)}, transfer, list);
  }
}

}  // namespace hastu::infer::gpu
