#include "embedding/gpu/run.cuh"
#include "embedding/kernels/prefetch.h"
#include "embedding/kernels/read.h"
#include "embedding/kernels/update.h"

namespace hastu::embedding::gpu {

using enum Optimizer;

template void run_threads(const Device&, int32_t, const PrepareUpdate&);
template void run_threads(const Device&, int32_t, const MarkStarts&);

template void run_warps(const Device&, int32_t, const ReadRows<false>&, Share);
template void run_warps(const Device&, int32_t, const ReadRows<true>&, Share);
template void run_warps(const Device&, int32_t, const SumRuns<false>&, Share);
template void run_warps(const Device&, int32_t, const SumRuns<true>&, Share);
template void run_warps(const Device&, int32_t, const UpdateRows<kSgd, false>&, Share);
template void run_warps(const Device&, int32_t, const UpdateRows<kSgd, true>&, Share);
template void run_warps(const Device&, int32_t, const UpdateRows<kAdam, false>&, Share);
template void run_warps(const Device&, int32_t, const UpdateRows<kAdam, true>&, Share);
template void run_warps(const Device&, int32_t, const UpdateRows<kRowwiseAdagrad, false>&, Share);
template void run_warps(const Device&, int32_t, const UpdateRows<kRowwiseAdagrad, true>&, Share);
template void run_warps(const Device&, int32_t, const CopyMoves<false>&, Share);
template void run_warps(const Device&, int32_t, const CopyMoves<true>&, Share);
template void run_warps(const Device&, int32_t, const CopyRecords&, Share);

}  // namespace hastu::embedding::gpu
