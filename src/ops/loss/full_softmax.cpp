#include "ops/loss/full_softmax.h"

#include <algorithm>
#include <utility>

#include "core/build_switches.h"
#include "ops/loss/fused_softmax.h"
#include "ops/loss/tiled_softmax.h"

namespace hastu::ops {

FullSoftmax::FullSoftmax(Arena& arena, Gemm gemm, const LossLimits& limits,
                         const SoftmaxShard& shard, int64_t chunk_scores)
    : device_(arena.device()), limits_{limits.rows, shard.size_of(limits.items), limits.width} {
  if constexpr (kWithCuda) {
    if (device_.is_cuda()) {
      run_ = FusedSoftmax(arena, std::move(gemm), limits, shard, chunk_scores);
      return;
    }
  }
  // The same on every rank, since they exchange a chunk's denominators.
  const int64_t rows =
      std::min(chunk_scores / catalogue_rows(ceil_div(limits.items, shard.count)), limits.rows);
  run_ = TiledSoftmax(arena, gemm.cpu_kernel(), limits, shard, std::max<int64_t>(rows, 1));
}

void FullSoftmax::operator()(const LossProblem& problem) const {
  problem.check(device_, limits_);
  run_(problem);
}

}  // namespace hastu::ops
