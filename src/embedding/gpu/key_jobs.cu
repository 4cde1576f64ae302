#include "embedding/gpu/run.cuh"
#include "embedding/kernels/find.h"
#include "embedding/kernels/prefetch.h"

namespace hastu::embedding::gpu {

template void run_team(const Device&, int64_t, int32_t*, const FindForEvaluation&);
template void run_team(const Device&, int64_t, int32_t*, const FindForTraining<false>&);
template void run_team(const Device&, int64_t, int32_t*, const FindForTraining<true>&);
template void run_team(const Device&, int64_t, int32_t*, const PlanMoves&);

template void run_threads(const Device&, int32_t, const LinkSlots&);
template void run_threads(const Device&, int32_t, const ResetLines&);

}  // namespace hastu::embedding::gpu
