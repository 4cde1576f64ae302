#include "ops/loss/label_loss.h"

#include "core/build_switches.h"

namespace hastu::ops {

void label_loss(const Device& device, const LabelLoss& loss, int64_t rows) {
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::label_loss(device, loss, rows);
  }
#pragma omp parallel for
  for (int64_t row = 0; row < rows; ++row) loss(row);
}

}  // namespace hastu::ops
