// A thread moves 16 bytes of one head.
#include "core/silu.h"
#include "layer/pages.h"
#include "ops/row_group.cuh"

namespace hastu::layer::gpu {
namespace {

using namespace ops::gpu;

constexpr int kThreads = 256;

template <class T, int kPartCount>
__global__ void __launch_bounds__(kThreads)
    store_kernel(PackedLane* uvqk, bool activates, const int32_t* slots, PackedLane* pages,
                 detail::PageLayout layout, unsigned head_lanes, unsigned lanes) {
  await_previous_kernel();
  const unsigned index = blockIdx.x * kThreads + threadIdx.x;
  if (index >= lanes) return;
  const int part = index / head_lanes % kPartCount;
  const unsigned head = index / head_lanes / kPartCount;  // counted through all the rows
  const bool is_key = part == index_of(kK, kPartCount);
  const int32_t slot =
      is_key || part == index_of(kV, kPartCount) ? slots[head / layout.heads] : kNoSlot;
  if (!activates && slot == kNoSlot) return;

  PackedLane packed = uvqk[index];
  if (activates) {
    LaneValues values = unpack<T>(packed);
#pragma unroll
    for (float& value : values) value = Silu::of(value).value;
    packed = pack<T>(values);
    uvqk[index] = packed;
  }
  if (slot == kNoSlot) return;
  const int64_t place = layout.place(slot / layout.page_size, slot % layout.page_size,
                                     is_key ? 0 : 1, head % layout.heads);
  pages[place * head_lanes + index % head_lanes] = packed;
}

}  // namespace

void store_in_pages(const Device& device, const Storing& storing) {
  const Tensor& uvqk = storing.uvqk;
  const auto lanes = static_cast<unsigned>(uvqk.elements() / kLaneColumns);
  visit_element_type(uvqk.dtype(), [&]<class T>(T) {
    launch(device, "the storing of keys and values",
           uvqk.size(2) == kParts ? store_kernel<T, kParts> : store_kernel<T, 2>,
           {dim3(ceil_div(lanes, kThreads)), dim3(kThreads)}, uvqk.data<PackedLane>(),
           storing.activates, storing.slots.data<int32_t>(), storing.pages.data<PackedLane>(),
           detail::PageLayout(storing.pages), static_cast<unsigned>(uvqk.size(3) / kLaneColumns),
           lanes);
  });
}

}  // namespace hastu::layer::gpu
