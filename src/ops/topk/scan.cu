// The scan of the coarse vectors, on the tensor cores of sm80 and sm90 alike (mma.sync, int8).
//
// A block holds some probes' users in shared memory. Each of its warps works alone: it loads a tile
// of items from global memory straight into its registers, and multiplies that with eight probes
// at a time. Other warps' loads are under way meanwhile, so no pipeline is needed.
//
//                    probe 2q, 2q + 1
//                   +------+------+------+------+
//   kRows items     |lane 0|lane 1|lane 2|lane 3|     a lane's scores: kRows neighbouring items,
//   the next kRows  |lane 4| ...                      for two probes
//
// The scores stay in registers, where an epilogue samples, collects or counts them.
#include <algorithm>

#include "gpu/launch.cuh"
#include "gpu/warp.cuh"
#include "ops/topk/fine_score.cuh"

namespace hastu::ops::gpu {
namespace {

constexpr unsigned kWholeWarp = 0xffffffff;
constexpr int kWarps = 12;
constexpr int kThreads = kWarps * kWarpSize;
constexpr int kStepProbes = 8;  // the columns of one mma.sync
constexpr int kMostProbes = 256;
constexpr int kUserBytes = 64 << 10;
constexpr int kChunkBytes = UnitVectors::kChunkBytes;

// With this added, an integer below 2^22 has the bits of a float, which saves converting it.
constexpr float kFloatOffset = 0x1.8p23F;

// sums[16, 8] += a[16, 32] b[32, 8]
__device__ __forceinline__ void multiply_add(int (&upper)[2], int (&lower)[2], uint4 a, uint2 b) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(upper[0]), "+r"(upper[1]), "+r"(lower[0]), "+r"(lower[1])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}

// Zeros if not `wanted`. It has L2 prefetch the rest of the line, which the next load will want.
__device__ __forceinline__ uint4 load_once(const void* from, bool wanted) {
  uint4 values{};
  if (wanted) {
    asm volatile("ld.global.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(values.x), "=r"(values.y), "=r"(values.z), "=r"(values.w)
                 : "l"(from));
  }
  return values;
}

__device__ __forceinline__ float max_or_nan(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

__device__ __forceinline__ int quarter() {
  return threadIdx.x % 4;
}

// The bits of the items from `first` to the end of its word, from bit 0 on.
__device__ __forceinline__ uint32_t allowed_from(const uint32_t* bitmap, uint32_t first) {
  return bitmap != nullptr ? bitmap[first / 32] >> first % 32 : ~0U;
}

// A block's probes. Those that fill the last step have a threshold that nothing reaches.
struct alignas(16) BlockProbes {
  float scales[kMostProbes], errors[kMostProbes], thresholds[kMostProbes];
  int first, count;

  // Of this lane's two probes of a step.
  static __device__ __forceinline__ int index_in(int step) {
    return step * kStepProbes + 2 * quarter();
  }
  static __device__ __forceinline__ float2 pair_of(const float* values, int step) {
    return *reinterpret_cast<const float2*>(values + index_in(step));
  }
};

// A lane's part of a tile. Two neighbouring rows are stored with their quads in turn, so 16 bytes
// are an mma.sync's A operand as they come. A product may take its columns in any order, as long as
// the users' are in the same.
// kChunks is 0 for rows too wide for the registers, which are then read again at each step.
template <int kChunks>
struct Tile {
  static constexpr int kRows = kChunks == 0 ? 4 : std::min(8, 16 / kChunks);
  static constexpr int kItems = kRows * kWarpSize / 4;

  uint32_t first;  // this lane's first slot
  uint32_t live;   // a bit for each of its rows that is in the catalogue, and allowed
  const int8_t* pairs[kRows / 2];
  uint4 operands[kRows / 2][std::max(2 * kChunks, 1)];
  float scales[kRows], offsets[kRows], biases[kRows];
  float largest_error;

  // Of one mma.sync, which takes half a chunk of both rows.
  __device__ __forceinline__ uint4 load_operand(int pair, int half, bool inside = true) const {
    return load_once(pairs[pair] + half * kChunkBytes, inside && (live >> 2 * pair & 3) != 0);
  }

  template <class Epilogue>
  __device__ __forceinline__ void load(const Scan& scan, const Epilogue& epilogue) {
    RowTerms terms[kRows];
#pragma unroll
    for (int pair = 0; pair < kRows / 2; ++pair) {
      const int64_t item = epilogue.item_at(first + 2 * pair);
      pairs[pair] = scan.items.coarse + item * scan.items.coarse_bytes + 16 * quarter();
#pragma unroll
      for (int half = 0; half < 2 * kChunks; ++half) {
        const bool inside = kChunks <= 2 || half / 2 * kChunkBytes < scan.items.coarse_bytes;
        operands[pair][half] = load_operand(pair, half, inside);
      }
      const uint4 both = load_once(scan.items.terms + item, (live >> 2 * pair & 3) != 0);
      terms[2 * pair] = RowTerms::of_words(both.x, both.y);
      terms[2 * pair + 1] = RowTerms::of_words(both.z, both.w);
    }
    largest_error = 0;
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      const float bias =
          (scan.with_priors ? terms[row].prior : 0) + epilogue.error_sign() * terms[row].error();
      const bool is_live = (live >> row & 1) != 0;
      scales[row] = is_live ? terms[row].scale() : 0;
      offsets[row] = -kFloatOffset * scales[row];
      biases[row] = is_live ? bias : kRemovedScore;
      largest_error = fmaxf(largest_error, terms[row].error());
    }
  }

  // Of the tile in which this lane has these rows.
  __device__ __forceinline__ static void prefetch_rows(const Scan& scan, int64_t first,
                                                       uint32_t live) {
    const int bytes = scan.items.coarse_bytes;
#pragma unroll
    for (int pair = 0; pair < kRows / 2; ++pair) {
      if ((live >> 2 * pair & 3) == 0) continue;
#pragma unroll
      for (int half = 0; half < 2 * kChunks; half += 4) {
        const int byte = (half + quarter()) * kChunkBytes;
        if (byte < 2 * bytes) prefetch_to_l2(scan.items.coarse + (first + 2 * pair) * bytes + byte);
      }
    }
    if (live != 0 && quarter() < kRows / 2)
      prefetch_to_l2(scan.items.terms + first + 2 * quarter());
  }

  // `users` are this lane's 16 bytes of a step's first chunk; the next chunk is a warp further.
  __device__ __forceinline__ void score(const uint4* users, int chunks, float2 user_scales,
                                        float2 (&scores)[kRows]) {
    int sums[kRows][2];
#pragma unroll
    for (auto& pair : sums) pair[0] = pair[1] = __float_as_int(kFloatOffset);
#pragma unroll(kChunks == 0 ? 2 : kChunks)
    for (int chunk = 0; chunk < chunks; ++chunk) {
      const uint4 user = users[chunk * kWarpSize];
#pragma unroll
      for (int pair = 0; pair < kRows / 2; ++pair) {
        const auto operand = [&](int half) {
          return kChunks != 0 ? operands[pair][half] : load_operand(pair, half);
        };
        multiply_add(sums[2 * pair], sums[2 * pair + 1], operand(2 * chunk), {user.x, user.y});
        multiply_add(sums[2 * pair], sums[2 * pair + 1], operand(2 * chunk + 1), {user.z, user.w});
      }
    }
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      const auto scaled = [&](int sum, float user_scale) {
        return fmaf(fmaf(__int_as_float(sum), scales[row], offsets[row]), user_scale, biases[row]);
      };
      scores[row] = {scaled(sums[row][0], user_scales.x), scaled(sums[row][1], user_scales.y)};
    }
  }
};

// What an epilogue does unless it says otherwise. Each thread has its own copy.
struct WholeCatalogue {
  struct Shared {};

  __device__ static uint32_t item_at(uint32_t slot) { return slot; }
  __device__ static uint32_t live_rows(const Scan& scan, uint32_t first, int rows) {
    const int left = scan.items.rows - static_cast<int>(first);
    return left > 0 ? allowed_from(scan.allowed, first) & ((1U << min(left, rows)) - 1) : 0;
  }
  static constexpr bool kIsInOrder = true;  // so tiles can be prefetched, and dead ones skipped

  __device__ static void start(const Scan&, int /*index*/, const Probe*, auto& /*shared*/) {}
  __device__ static bool is_full() { return false; }
  __device__ static void after_tile(const Scan&, auto& /*shared*/) {}
  __device__ static void finish(const Scan&, const BlockProbes&, auto& /*shared*/) {}
};

// Stores a sample's coarse scores, or their lower bounds.
struct Sampling : WholeCatalogue {
  static constexpr bool kIsInOrder = false;

  Sample sample;

  __device__ float error_sign() const { return sample.has_lower_bounds ? -1 : 0; }
  __device__ uint32_t item_at(uint32_t slot) const { return sample.item_at(slot); }
  __device__ uint32_t live_rows(const Scan& scan, uint32_t first, int rows) const {
    uint32_t live = 0;
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const uint32_t item = item_at(first + row);
      live |= (item < scan.items.rows && has_item(scan.allowed, item) ? 1U : 0U) << row;
    }
    return live;
  }

  template <class Tile>
  __device__ __forceinline__ void take(const Tile& tile, const float2 (&scores)[Tile::kRows],
                                       const BlockProbes& probes, int step, Shared&) const {
    const int index = probes.index_in(step);
    const float2 errors =
        sample.has_lower_bounds ? probes.pair_of(probes.errors, step) : float2{0, 0};
    float* const to = sample.scores + int64_t{probes.first + index} * sample.slots + tile.first;
    const auto store = [](float* at, float a, float b) {  // a NaN bounds nothing
      *reinterpret_cast<float2*>(at) = {fmaxf(a, kRemovedScore), fmaxf(b, kRemovedScore)};
    };
#pragma unroll
    for (int row = 0; row < Tile::kRows; row += 2) {
      if (index < probes.count)
        store(to + row, scores[row].x - errors.x, scores[row + 1].x - errors.x);
      if (index + 1 < probes.count)
        store(to + sample.slots + row, scores[row].y - errors.y, scores[row + 1].y - errors.y);
    }
  }
};

// Queues the hits, whose upper bounds reach their thresholds. Between tiles, when the registers are
// free, each lane takes one from the queue and scores it finely.
struct Collecting : WholeCatalogue {
  __device__ static float error_sign() { return 1; }
  static constexpr int kQueueRoom = 3 * kWarpSize;

  struct Hits {
    uint32_t first_item;
    uint16_t first_probe;  // of the block
    uint16_t bits;         // a byte of rows for each of the two probes
  };
  struct Shared {
    const uint32_t* allowed[kMostProbes];  // where it is not the scan's
    Hits queues[kWarps][kQueueRoom];
    int first_probe;
  };

  Lists lists;
  int queued = 0;

  __device__ static void start(const Scan& scan, int index, const Probe* probe, Shared& shared) {
    const bool has_own = probe != nullptr && scan.allowed == nullptr;
    shared.allowed[index] = has_own ? scan.restrictions[probe->user].allowed : nullptr;
    if (index == 0) shared.first_probe = probe - scan.probes;
  }

  template <class Tile>
  __device__ __forceinline__ void take(const Tile& tile, const float2 (&scores)[Tile::kRows],
                                       const BlockProbes& probes, int step, Shared& shared) {
    const float2 thresholds = probes.pair_of(probes.thresholds, step);
    float2 best = scores[0];
#pragma unroll
    for (int row = 1; row < Tile::kRows; ++row) {
      best = {max_or_nan(best.x, scores[row].x), max_or_nan(best.y, scores[row].y)};
    }
    if (__all_sync(kWholeWarp, best.x < thresholds.x && best.y < thresholds.y)) return;

    const int index = probes.index_in(step);
    uint32_t left = 0, right = 0;
#pragma unroll
    for (int row = 0; row < Tile::kRows; ++row) {
      left |= scores[row].x < thresholds.x ? 0 : 1U << row;
      right |= scores[row].y < thresholds.y ? 0 : 1U << row;
    }
    left &= index < probes.count ? tile.live : 0;
    right &= index + 1 < probes.count ? tile.live : 0;
    if (left != 0) left &= allowed_from(shared.allowed[index], tile.first);
    if (right != 0) right &= allowed_from(shared.allowed[index + 1], tile.first);
    const auto bits = static_cast<uint16_t>(left | right << 8);
    const unsigned hitting = __ballot_sync(kWholeWarp, bits != 0);
    const int place = queued + __popc(hitting & ((1U << lane_index()) - 1));
    if (bits != 0) queue_in(shared)[place] = {tile.first, static_cast<uint16_t>(index), bits};
    queued += __popc(hitting);
  }

  __device__ bool is_full() const {
    return queued > kQueueRoom - kWarpSize;
  }
  __device__ __forceinline__ void after_tile(const Scan& scan, Shared& shared) {
    drain(scan, shared, kWarpSize);
  }
  __device__ __forceinline__ void finish(const Scan& scan, const BlockProbes&, Shared& shared) {
    drain(scan, shared, 1);
  }

 private:
  __device__ static Hits* queue_in(Shared& shared) {
    return shared.queues[threadIdx.x / kWarpSize];
  }

  // While at least `least` are queued. A lane's other hits go back into the queue.
  __device__ __forceinline__ void drain(const Scan& scan, Shared& shared, int least) {
    while (queued >= least) {
      __syncwarp();
      Hits hits{};
      if (lane_index() < queued) hits = queue_in(shared)[queued - 1 - lane_index()];
      queued = max(queued - kWarpSize, 0);
      const int bit = __ffs(hits.bits) - 1;
      hits.bits &= hits.bits - 1;
      const unsigned returning = __ballot_sync(kWholeWarp, hits.bits != 0);
      __syncwarp();
      if (hits.bits != 0)
        queue_in(shared)[queued + __popc(returning & ((1U << lane_index()) - 1))] = hits;
      queued += __popc(returning);
      if (bit >= 0)
        judge(scan, shared.first_probe + hits.first_probe + bit / 8, hits.first_item + bit % 8);
    }
  }

  __device__ __forceinline__ void judge(const Scan& scan, int index, int32_t item) const {
    Probe& probe = scan.probes[index];
    const Restrictions restrictions = scan.restrictions[probe.user];
    if (restrictions.excludes(item)) return;
    const ScoredItem scored = ScoredItem::of(fine_score(scan, probe.user, item), item);
    if (scored.order < probe.threshold.order) return;
    const int place = atomicAdd(&probe.reaching, 1);
    if (place < lists.room) lists.entries[int64_t{index} * lists.room + place] = scored;
  }
};

// Counts the coarse scores that are not below their thresholds, and those that are far enough
// above.
struct Counting : WholeCatalogue {
  __device__ static float error_sign() { return 0; }

  struct Shared {
    int counts[kMostProbes][2];
  };

  __device__ static void start(const Scan&, int index, const Probe*, Shared& shared) {
    shared.counts[index][0] = shared.counts[index][1] = 0;
  }

  // A difference's sign bit is a count. Four counts travel between the lanes as a word's bytes.
  template <class Tile>
  __device__ __forceinline__ void take(const Tile& tile, const float2 (&scores)[Tile::kRows],
                                       const BlockProbes& probes, int step, Shared& shared) const {
    const float2 thresholds = probes.pair_of(probes.thresholds, step);
    const float2 errors = probes.pair_of(probes.errors, step);
    const float2 far = {thresholds.x + errors.x + tile.largest_error,
                        thresholds.y + errors.y + tile.largest_error};
    uint32_t below[2] = {}, above[2] = {};
#pragma unroll
    for (const float2 score : scores) {
      below[0] += __float_as_uint(score.x - thresholds.x) >> 31;
      below[1] += __float_as_uint(score.y - thresholds.y) >> 31;
      above[0] += __float_as_uint(far.x - score.x) >> 31;
      above[1] += __float_as_uint(far.y - score.y) >> 31;
    }
    uint32_t bytes =
        Tile::kRows * 0x10001 - below[0] + (above[0] << 8) - (below[1] << 16) + (above[1] << 24);
#pragma unroll
    for (int lanes = 4; lanes < kWarpSize; lanes *= 2)
      bytes += __shfl_xor_sync(kWholeWarp, bytes, lanes);
    const int byte = lane_index() / 4;
    if (byte < 4)
      atomicAdd(&shared.counts[probes.index_in(step) + byte / 2][byte % 2],
                bytes >> 8 * byte & 0xff);
  }

  __device__ static void finish(const Scan& scan, const BlockProbes& probes, Shared& shared) {
    __syncthreads();
    for (int index = threadIdx.x; index < probes.count; index += kThreads) {
      atomicAdd(&scan.probes[probes.first + index].reaching, shared.counts[index][0]);
      atomicAdd(&scan.probes[probes.first + index].above, shared.counts[index][1]);
    }
  }
};

// Blocks that differ only in their probes are neighbours, and so find each other's items in L2.
template <int kChunks, class Epilogue>
__global__ void __launch_bounds__(kThreads, 1)
    scan_kernel(const Scan scan, Epilogue epilogue, int block_probes, int tiles) {
  extern __shared__ uint4 users[];  // [steps, chunks, lanes]
  __shared__ BlockProbes probes;
  __shared__ typename Epilogue::Shared shared;
  static_assert(sizeof(probes) + sizeof(shared) <= 16 << 10, "launch() leaves a kernel no more");
  await_previous_kernel();

  const int chunks = kChunks != 0 ? kChunks : scan.items.coarse_bytes / kChunkBytes;
  const int first = blockIdx.x * block_probes;
  const int count = min(block_probes, scan.probe_count - first);
  const int steps = ceil_div(count, kStepProbes);
  if (threadIdx.x == 0) probes.first = first, probes.count = count;
  for (int index = threadIdx.x; index < steps * kStepProbes; index += kThreads) {
    const Probe* const probe = index < count ? scan.probes + first + index : nullptr;
    const RowTerms terms = probe != nullptr ? scan.users.terms[probe->user] : RowTerms{};
    probes.scales[index] = terms.scale();
    probes.errors[index] = terms.error();
    probes.thresholds[index] =
        probe != nullptr ? probe->threshold.score() - epilogue.error_sign() * terms.error()
                         : INFINITY;
    epilogue.start(scan, index, probe, shared);
  }
#pragma unroll 4
  for (int part = threadIdx.x / kWarpSize; part < steps * chunks; part += kWarps) {
    const int index = part / chunks * kStepProbes + lane_index() / 4;
    const int chunk = part % chunks;
    const bool inside = index < count && chunk * kChunkBytes < scan.users.coarse_bytes;
    const int64_t user = inside ? scan.probes[first + index].user : 0;
    const int8_t* const from = scan.users.coarse + (user - user % 2) * scan.users.coarse_bytes +
                               2 * chunk * kChunkBytes + 16 * quarter();
    const uint4 a = load_once(from, inside), b = load_once(from + kChunkBytes, inside);
    users[part * kWarpSize + lane_index()] =
        user % 2 == 0 ? uint4{a.x, a.z, b.x, b.z} : uint4{a.y, a.w, b.y, b.w};
  }
  __syncthreads();

  Tile<kChunks> tile;
  const auto first_slot = [&](uint32_t index) {
    return index * tile.kItems + lane_index() / 4 * tile.kRows;
  };
  const int stride = gridDim.y * kWarps;
  int index = warp_uniform(blockIdx.y * kWarps + threadIdx.x / kWarpSize);
  uint32_t next_live = epilogue.live_rows(scan, first_slot(index), tile.kRows);
  for (; index < tiles; index += stride) {
    tile.first = first_slot(index);
    tile.live = next_live;
    next_live = epilogue.live_rows(scan, first_slot(min(index + stride, tiles - 1)), tile.kRows);
    if (Epilogue::kIsInOrder && __all_sync(kWholeWarp, tile.live == 0)) continue;
    // An epilogue that is full gets the registers, and the tile is loaded again.
    for (int step = 0; step < steps;) {
      tile.load(scan, epilogue);
      if (Epilogue::kIsInOrder && step == 0 && index + stride < tiles)
        tile.prefetch_rows(scan, first_slot(index + stride), next_live);
      do {
        float2 scores[tile.kRows];
        tile.score(users + step * chunks * kWarpSize + lane_index(), chunks,
                   probes.pair_of(probes.scales, step), scores);
        epilogue.take(tile, scores, probes, step, shared);
      } while (++step < steps && !epilogue.is_full());
      epilogue.after_tile(scan, shared);
    }
  }
  epilogue.finish(scan, probes, shared);
}

// A block takes as many probes as it has room for, unless that would leave warps without a tile.
template <int kChunks, class Epilogue>
void launch_scan(const Device& device, const Scan& scan, const Epilogue& epilogue, int32_t slots) {
  const int row_bytes = kChunks != 0 ? kChunks * kChunkBytes : scan.items.coarse_bytes;
  const int multiprocessors = device.gpu().multiprocessors;
  const auto tiles = static_cast<int>(ceil_div(int64_t{slots}, Tile<kChunks>::kItems));
  const int most_shares = ceil_div(tiles, kWarps);
  const int steps = ceil_div(scan.probe_count, kStepProbes);
  const int most_steps = std::min(kMostProbes, kUserBytes / row_bytes) / kStepProbes;
  const int wanted_groups = std::max(ceil_div(steps, most_steps), multiprocessors / most_shares);
  const int block_probes = ceil_div(steps, wanted_groups) * kStepProbes;
  const int groups = ceil_div(scan.probe_count, block_probes);
  const int shares = std::clamp(multiprocessors / groups, 1, most_shares);
  launch(device, "the scan of the catalogue", scan_kernel<kChunks, Epilogue>,
         {dim3(groups, shares), dim3(kThreads), size_t{1} * block_probes * row_bytes}, scan,
         epilogue, block_probes, tiles);
}

template <class Epilogue>
void scan_with(const Device& device, const Scan& scan, const Epilogue& epilogue, int32_t slots) {
  const int chunks = scan.items.coarse_bytes / kChunkBytes;
  const auto launcher = chunks == 1   ? launch_scan<1, Epilogue>
                        : chunks == 2 ? launch_scan<2, Epilogue>
                        : chunks <= 4 ? launch_scan<4, Epilogue>
                        : chunks <= 8 ? launch_scan<8, Epilogue>
                                      : launch_scan<0, Epilogue>;
  launcher(device, scan, epilogue, slots);
}

}  // namespace

void score_sample(const Device& device, const Scan& scan, const Sample& sample) {
  scan_with(device, scan, Sampling{.sample = sample}, sample.slots);
}

void collect(const Device& device, const Scan& scan, const Lists& lists) {
  scan_with(device, scan, Collecting{.lists = lists}, scan.items.rows);
}

void count_coarsely(const Device& device, const Scan& scan) {
  scan_with(device, scan, Counting{}, scan.items.rows);
}

}  // namespace hastu::ops::gpu
