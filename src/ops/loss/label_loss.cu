#include "gpu/each.cuh"
#include "ops/loss/label_loss.h"

namespace hastu::ops::gpu {

void label_loss(const Device& device, const LabelLoss& loss, int64_t rows) {
  launch_each(device, "the labels' loss", rows, loss);
}

}  // namespace hastu::ops::gpu
