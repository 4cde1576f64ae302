// A thread moves 16 bytes of one head.
#include "core/silu.h"
#include "layer/pages.h"
#include "ops/row_group.cuh"

namespace hastu::layer::gpu {
namespace {

using namespace ops::gpu;

constexpr int kThreads = 256;
constexpr int kGatheredKeys = 16;  // by a block

template <class T>
__global__ void __launch_bounds__(kThreads)
    store_kernel(PackedLane* uvqk, bool activates, const int32_t* slots, PackedLane* pages,
                 detail::PageLayout layout, unsigned head_lanes, unsigned lanes) {
  await_previous_kernel();
  const unsigned index = blockIdx.x * kThreads + threadIdx.x;
  if (index >= lanes) return;
  const unsigned part = index / head_lanes % kParts;
  const unsigned head = index / head_lanes / kParts;  // counted through all the rows
  const int32_t slot = part == kK || part == kV ? slots[head / layout.heads] : kNoSlot;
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
                                     part == kK ? 0 : 1, head % layout.heads);
  pages[place * head_lanes + index % head_lanes] = packed;
}

// Block (x, y, z) takes run x of sequence y's keys, for operand z.
__global__ void __launch_bounds__(kThreads) gather_kernel(const detail::GatherRoutes routes) {
  await_previous_kernel();
  const int sequence = blockIdx.y;
  const int first_key = blockIdx.x * kGatheredKeys;
  const int head_lanes = routes.head_bytes() / static_cast<int>(sizeof(PackedLane));
  const int keys = min(routes.keys(sequence) - first_key, kGatheredKeys);
  for (int index = threadIdx.x; index < keys * routes.heads() * head_lanes; index += kThreads) {
    const int head = index / head_lanes;
    const auto [from, to] =
        routes.of(sequence, first_key + head / routes.heads(), blockIdx.z, head % routes.heads());
    reinterpret_cast<PackedLane*>(to)[index % head_lanes] =
        reinterpret_cast<const PackedLane*>(from)[index % head_lanes];
  }
}

}  // namespace

void store_in_pages(const Device& device, const Storing& storing) {
  const Tensor& uvqk = storing.uvqk;
  const auto lanes = static_cast<unsigned>(uvqk.elements() / kLaneColumns);
  visit_element_type(uvqk.dtype(), [&]<class T>(T) {
    launch(device, "the storing of keys and values", store_kernel<T>,
           {dim3(ceil_div(lanes, kThreads)), dim3(kThreads)}, uvqk.data<PackedLane>(),
           storing.activates, storing.slots.data<int32_t>(), storing.pages.data<PackedLane>(),
           detail::PageLayout(storing.pages), static_cast<unsigned>(uvqk.size(3) / kLaneColumns),
           lanes);
  });
}

void gather_pages(const Device& device, const Gathering& gathering) {
  const dim3 blocks(ceil_div(gathering.max_keys, kGatheredKeys), gathering.key_offsets.size(0) - 1,
                    2);
  launch(device, "the gathering of keys and values", gather_kernel, {blocks, dim3(kThreads)},
         detail::GatherRoutes(gathering));
}

}  // namespace hastu::layer::gpu
