// The ladder's kernels. From mma.sync on, a rung is a feed, which brings tiles into shared memory,
// and the math done on them. Each step up changes one of the two:
//
//   rung         feed                             math
//   mma_sync     PlainFeed (ampere_rungs.cu)      MmaMath (mma_math.cuh)
//   cp_async     AsyncFeed                        MmaMath
//   tma          TmaFeed (sm90/tma_feed.cuh)      MmaMath
//   wgmma        TmaFeed                          WgmmaMath (sm90/wgmma_math.cuh)
//   specialised  a producer warp (sm90/*.cu)      WgmmaMath
#pragma once

#include "lab/ladder/operands.h"

namespace hastu::lab::ladder {

// Problem is Gemm or Attention.
template <class Problem>
void run_naive(const Device& device, const Problem& problem);
void run_tiled(const Device& device, const Gemm& problem);
void run_tiled(const Device& device, const Attention& problem);
template <class Problem>
void run_mma_sync(const Device& device, const Problem& problem);
template <class Problem>
void run_cp_async(const Device& device, const Problem& problem);

// These need Hopper.
template <class Problem>
void run_tma(const Device& device, const Problem& problem);
template <class Problem>
void run_wgmma(const Device& device, const Problem& problem);
void run_specialised(const Device& device, const Gemm& problem);
void run_specialised(const Device& device, const Attention& problem);
void run_multicast(const Device& device, const Gemm& problem);
void run_fp8(const Device& device, const Gemm& problem);
void run_fp8(const Device& device, const Attention& problem);  // v from transpose_tiles()

}  // namespace hastu::lab::ladder
