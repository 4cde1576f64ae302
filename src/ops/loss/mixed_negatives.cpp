#include "ops/loss/mixed_negatives.h"

#include "core/build_switches.h"

namespace hastu::ops {

void draw_negatives(const Device& device, const MixedDraw& draw) {
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::draw_negatives(device, draw);
  }
  for (int64_t place = 0; place < draw.length(); ++place) draw(place);
}

}  // namespace hastu::ops
