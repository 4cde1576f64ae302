// Times the full softmax alone, with both of its gradients, on synthetic unit vectors.
#pragma once

#include <cstdint>
#include <ostream>
#include <vector>

#include "bench/ceilings.h"
#include "bench/report.h"
#include "ops/loss/softmax_loss.h"

namespace hastu::bench {

// The least that a full softmax has to do on a device.
Work softmax_work(const Device& device, const ops::LossLimits& sizes);

// Each count of items is timed at each width.
struct LossShapes {
  int64_t rows = 4096;
  std::vector<int32_t> items{10'000, 100'000};
  std::vector<int> widths{64, 128, 256};
};

// Throws an Error if a result is wrong.
void report_loss(const Device& device, const LossShapes& shapes, Format format, std::ostream& out);

}  // namespace hastu::bench
