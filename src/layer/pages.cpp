#include "layer/pages.h"

#include <algorithm>

#include "core/build_switches.h"
#include "ops/activation.h"

namespace hastu::layer {

void store_in_pages(const Device& device, const Storing& storing) {
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::store_in_pages(device, storing);
  }
  const Tensor& uvqk = storing.uvqk;
  if (storing.activates) {
    const Tensor matrix = uvqk.reshape({uvqk.size(0), uvqk.stride(0)});
    ops::activate(device, ops::Activation::kSilu, matrix, matrix);
  }
  const detail::PageLayout layout(storing.pages);
  const auto part_count = static_cast<int>(uvqk.size(2));
  const int64_t head_dim = uvqk.size(3);
  for (int64_t row = 0; row < uvqk.size(0); ++row) {
    const int32_t slot = storing.slots.data<int32_t>()[row];
    if (slot == kNoSlot) continue;
    for (int head = 0; head < layout.heads; ++head) {
      const float* parts = uvqk.data<float>() + row * uvqk.stride(0) + head * uvqk.stride(1);
      for (const int operand : {0, 1}) {
        const int64_t place =
            layout.place(slot / layout.page_size, slot % layout.page_size, operand, head);
        std::copy_n(parts + index_of(operand == 0 ? kK : kV, part_count) * head_dim, head_dim,
                    storing.pages.data<float>() + place * head_dim);
      }
    }
  }
}

}  // namespace hastu::layer
