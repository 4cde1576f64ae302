// Times attention on one shape, and checks what it computed.
#pragma once

#include <string>

#include "attention/attention.h"
#include "bench/ceilings.h"
#include "bench/shapes.h"

namespace hastu::bench {

struct PassTiming {
  Work work;
  double seconds = 0;  // of a whole call, its plan included
};

// Relative L2 errors against the CPU kernel, on one head of one sequence.
struct AttentionErrors {
  static constexpr double kAllowed = 0.01;       // rounding to bf16 accounts for about 0.0024
  static constexpr double kAllowedInFp8 = 0.04;  // and rounding P to e4m3 for 0.026

  double out = 0, dq = 0, dk = 0, dv = 0;

  double largest() const;  // infinite if any is NaN
};

struct AttentionTiming {
  std::string name;
  std::string unsupported;       // why the device cannot run the shape; then nothing else is set
  PassTiming forward, backward;  // FP8 has no backward pass: its time is NaN, and its errors 0
  AttentionErrors errors;
  size_t scratch_bytes = 0;  // that the backward pass used
};

AttentionTiming time_attention(const Device& device, DType dtype, const AttentionShape& shape,
                               size_t scratch_limit = attention::kUsualScratchLimit);

}  // namespace hastu::bench
