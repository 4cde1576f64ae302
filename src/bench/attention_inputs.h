// A shape as an attention problem: its sequences, mask and bias, but not its q, k and v.
#pragma once

#include <cstdint>
#include <vector>

#include "attention/attention.h"
#include "bench/shapes.h"
#include "core/memory.h"

namespace hastu::bench {

std::vector<int32_t> offsets_of(const std::vector<int>& lengths);

// For some of the shape's sequences. Each gets the same mask, times and tables on any device,
// whatever other sequences are given. A dense bias is left to the caller.
attention::Problem place_sequences(Arena& arena, const AttentionShape& shape,
                                   const std::vector<int>& lengths);

}  // namespace hastu::bench
