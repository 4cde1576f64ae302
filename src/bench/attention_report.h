// The attention benchmark as the user sees it.
#pragma once

#include <ostream>
#include <vector>

#include "attention/attention.h"
#include "bench/format.h"
#include "bench/shapes.h"
#include "core/device.h"

namespace hastu::bench {

// Measures the device's ceilings, then times each shape. If a kernel gave a wrong result, it throws
// an Error after writing the report.
void report_attention(const Device& device, DType dtype, const std::vector<AttentionShape>& shapes,
                      Format format, std::ostream& out,
                      size_t scratch_limit = attention::kUsualScratchLimit);

}  // namespace hastu::bench
