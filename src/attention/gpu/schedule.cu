#include <cub/block/block_scan.cuh>
#include <vector>

#include "attention/gpu/batch.h"
#include "attention/gpu/dispatch.h"
#include "attention/gpu/schedule.h"
#include "attention/gpu/tile_order.h"
#include "attention/gpu/warp_kernel.h"
#include "gpu/launch.cuh"

namespace hastu::attention::gpu {
namespace {

constexpr size_t kCounterBytes = 256;
constexpr int kTilesPerBlock = 128;
constexpr int kMostBlocksPerList = 16;
// Under a semi-local mask or key intervals, most tiles stream only their neighbours' columns, and a
// few stream them all. Those must start early, and L2 need not hold whole sequences.
constexpr int kLeastSparseGroup = 8;

struct ListPlan {
  Pass pass;
  int rows_per_tile;
  bool joint;
  int tiles_in_cache;
  TileList list;
};
struct ListPlans {
  ListPlan of_row[kPasses];
  int least_group;
  bool without_tiny;
};

// A counting sort of the sequences by length class, with one thread for each class. Each row of the
// grid builds one list. Every block counts all the sequences, but writes the tiles of only its own
// range of them, since one SM is slow to scatter many tiles.
__global__ void __launch_bounds__(kLengthClasses)
    list_tiles(const Batch batch, const __grid_constant__ ListPlans plans) {
  using Scan = cub::BlockScan<int, kLengthClasses, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage scan;
  __shared__ int class_tiles[kLengthClasses], class_begin[kLengthClasses], placed[kLengthClasses];
  const ListPlan& plan = plans.of_row[blockIdx.y];
  const int share = ceil_div(batch.sequences + 1, gridDim.x);
  const Interval all{0, batch.sequences + (plans.without_tiny ? 0 : 1)};
  const Interval own =
      Interval{share * int(blockIdx.x), share * int(blockIdx.x + 1)}.clipped_to(all);
  const auto tiles_of = [&](const WorkTile& sequence) {
    return ceil_div(sequence.row_span(sequence.pass).length, plan.rows_per_tile);
  };
  const auto for_each_sequence = [&](Interval range, auto visit) {
    for (int index = range.begin + threadIdx.x; index < range.end; index += kLengthClasses) {
      const WorkTile sequence = batch.sequence(plan.pass, index);
      if (plans.without_tiny && sequence.keys.length <= kTinySequence) continue;
      const WorkTile fused_dkv =
          plan.joint ? batch.sequence(Pass::kKeyValueGradient, index) : WorkTile{};
      const int tiles = tiles_of(sequence) + tiles_of(fused_dkv);
      if (tiles > 0) visit(index, sequence, fused_dkv, tiles, length_class(tiles));
    }
  };

  class_tiles[threadIdx.x] = placed[threadIdx.x] = 0;
  __syncthreads();
  await_previous_kernel();
  for_each_sequence(all, [&](int index, WorkTile, WorkTile, int tiles, int cls) {
    atomicAdd(&class_tiles[cls], tiles);
    if (index < own.begin) atomicAdd(&placed[cls], tiles);
  });
  __syncthreads();

  int total;
  Scan(scan).ExclusiveSum(class_tiles[threadIdx.x], class_begin[threadIdx.x], total);
  // Only overlapping sequences can have too many tiles; such a batch gets no work.
  const bool fits = static_cast<unsigned>(total) <= static_cast<unsigned>(plan.list.capacity);
  if (blockIdx.x == 0 && threadIdx.x == 0) {
    *plan.list.count = fits ? total : 0;
    *plan.list.claimed = 0;
  }
  if (!fits) return;
  __syncthreads();

  for_each_sequence(own, [&](int, WorkTile sequence, WorkTile fused_dkv, int tiles, int cls) {
    const Placement place = place_in_class(tiles, atomicAdd(&placed[cls], tiles), class_tiles[cls],
                                           plan.tiles_in_cache, plans.least_group);
    WorkTile* first = plan.list.tiles + class_begin[cls] + place.first;
    const auto list = [&](WorkTile tile) {
      const int count = tiles_of(tile);
#pragma unroll 1
      for (int rank = 0; rank < count; ++rank) {
        tile.rows = tile_rows(tile.pass, tile.row_span(tile.pass).length, plan.rows_per_tile, rank);
        store_tile(tile, first + joint_rank(tile.pass, rank, tiles - count) * place.step);
      }
    };
    list(sequence);
    list(fused_dkv);
  });
}

// Each sequence, and the padding after the last, may have one partial tile.
int list_capacity(const Problem& problem) {
  const int64_t rows = std::max(problem.q.size(0), problem.k.size(0));
  return static_cast<int>(rows / kRowAlignment + problem.query_offsets.size(0));
}

size_t list_bytes(const Problem& problem) {
  return kCounterBytes + round_up(list_capacity(problem) * sizeof(WorkTile), kCounterBytes);
}

// Under key intervals the lists are followed by their tiles' reaches, and by the query blocks'.
TileReach* reaches_of(const Problem& problem, const Tensor& schedule, int pass) {
  return reinterpret_cast<TileReach*>(schedule.data<std::byte>() + kPasses * list_bytes(problem)) +
         int64_t{pass} * list_capacity(problem);
}

size_t reach_bytes(const Problem& problem) {
  if (!problem.key_intervals.present()) return 0;
  return list_capacity(problem) * (kPasses * sizeof(TileReach) + sizeof(Reach));
}

}  // namespace

size_t schedule_bytes(const Device&, const Problem& problem) {
  return kPasses * list_bytes(problem) + reach_bytes(problem);
}

TileList tile_list(const Problem& problem, const Tensor& schedule, Pass pass) {
  std::byte* base = schedule.data<std::byte>() + static_cast<int>(pass) * list_bytes(problem);
  auto* counters = reinterpret_cast<uint32_t*>(base);
  return {counters, counters + 1, reinterpret_cast<WorkTile*>(base + kCounterBytes),
          list_capacity(problem)};
}

TileList joint_tile_list(const Problem& problem, const Tensor& schedule) {
  static_assert(static_cast<int>(Pass::kKeyValueGradient) ==
                static_cast<int>(Pass::kQueryGradient) + 1);
  TileList list = tile_list(problem, schedule, Pass::kQueryGradient);
  list.capacity *= 2;
  return list;
}

void build_tile_lists(const Device& device, const Problem& problem, const Tensor& schedule,
                      std::span<const ListRequest> requests, bool without_tiny) {
  const Batch batch = Batch::of(problem);
  // The two tensors that a group of tiles streams may fill half of L2. Short sequences reuse their
  // columns little, and push about as much other data through L2, so they get an eighth.
  const size_t cache_bytes =
      device.gpu().l2_bytes / (problem.max_key_length <= kShortSequence ? 8 : 2);
  const size_t row_bytes = 2 * problem.q.size(1) * problem.q.size(2) * size_of(problem.q.dtype());
  // A paged sequence may stream many keys for each of its queries.
  const size_t keys_per_row =
      problem.cache.present()
          ? int64_t{problem.max_key_length} * batch.sequences / std::max(batch.query_rows, 1)
          : 1;
  const auto rows_in_cache =
      static_cast<int>(cache_bytes / row_bytes / std::max<size_t>(keys_per_row, 1));

  const bool sparse = problem.mask.semi_local() || problem.key_intervals.present();
  ListPlans plans{.least_group = sparse ? kLeastSparseGroup : 1, .without_tiny = without_tiny};
  unsigned lists = 0;
  for (const auto [pass, rows_per_tile, joint] : requests) {
    plans.of_row[lists++] = {
        pass, rows_per_tile, joint, rows_in_cache / rows_per_tile,
        joint ? joint_tile_list(problem, schedule) : tile_list(problem, schedule, pass)};
  }
  const unsigned blocks =
      std::clamp(list_capacity(problem) / kTilesPerBlock, 1, kMostBlocksPerList);
  launch(device, "the attention schedule", list_tiles, {{blocks, lists}, kLengthClasses}, batch,
         plans);

  if (!problem.key_intervals.present()) return;
  std::vector<ListReaches> reaches;
  for (const ListPlan& plan : std::span(plans.of_row, lists)) {
    reaches.push_back({plan.pass, plan.joint, plan.list,
                       reaches_of(problem, schedule, static_cast<int>(plan.pass))});
  }
  find_reaches(device, KeyIntervals::of(problem.key_intervals), reaches,
               reinterpret_cast<Reach*>(reaches_of(problem, schedule, kPasses)));
}

}  // namespace hastu::attention::gpu
