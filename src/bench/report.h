// The benchmarks of attention and of the embedding table, as the user sees them.
#pragma once

#include <ostream>
#include <vector>

#include "attention/attention.h"
#include "bench/embedding_timing.h"
#include "bench/shapes.h"
#include "core/device.h"

namespace hastu::bench {

enum class Format { kTable, kJson };

// Measures the device's ceilings, then times each shape. If a kernel gave a wrong result, it throws
// an Error after writing the report.
void report_attention(const Device& device, DType dtype, const std::vector<AttentionShape>& shapes,
                      Format format, std::ostream& out,
                      size_t scratch_limit = attention::kUsualScratchLimit);

// If the table gave a wrong result, it throws an Error after writing the report.
void report_embedding(const Device& device, const EmbeddingCase& work, Format format,
                      std::ostream& out);

}  // namespace hastu::bench
