// Tiny sequences, several to a block: see warp_kernel.cu.
#pragma once

#include "attention/gpu/params.h"

namespace hastu::attention::gpu {

inline constexpr int kTinySequence = 64;  // keys
inline constexpr int kWidestTinyHead = 128;

// Takes the sequences of up to `longest` keys, and zeroes the rows past the last offset. The call
// is a forward pass, or a dQ pass with its `fused_dkv`.
void run_warp_kernel(const Device& device, const PassCall& call, int longest);

}  // namespace hastu::attention::gpu
