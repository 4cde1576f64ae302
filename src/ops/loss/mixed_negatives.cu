#include "gpu/each.cuh"
#include "ops/loss/mixed_negatives.h"

namespace hastu::ops::gpu {

void draw_negatives(const Device& device, const MixedDraw& draw) {
  launch_each(device, "the drawing of negatives", draw.length(), draw);
}

}  // namespace hastu::ops::gpu
