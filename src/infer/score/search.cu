// A block takes eight users and a share of the catalogue, a tile at a time:
//
//   all warps    scores = tile x users, by mma.sync straight from global memory
//   warp u       strikes out user u's exclusions, and offers the rest to its shortlist
//
// A second kernel merges the shares' shortlists, with a warp a user.
#include "gpu/each.cuh"
#include "infer/score/search.h"
#include "ops/gemm/shared_tile.cuh"
#include "ops/lane_math.cuh"

namespace hastu::infer::gpu {
namespace {

using namespace ops::gpu;

constexpr int kUsers = 8;  // the columns of one mma.sync, and the warps of a block
constexpr int kThreads = kUsers * kWarpSize;
constexpr int kTileItems = 512;
constexpr int kProductItems = 16;
constexpr int kBlocksPerSm = 2;

// The `top` largest orders that a warp has been offered. Only those above the threshold are written
// down, and when room runs short the threshold rises. Every lane makes every call.
class Shortlist {
 public:
  static constexpr int kRoom = 2 * kMostFusedTop;

  __device__ Shortlist(uint64_t* shared, int top) : entries_(shared), top_(top) {}

  __device__ __forceinline__ void offer(uint64_t order) {
    append(order);
    if (size_ > kRoom - kWarpSize) prune();
  }

  __device__ __forceinline__ void write_to(ops::ScoredItem* best) {
    prune();
    for (int index = lane(); index < top_; index += kWarpSize) {
      best[index].order = index < size_ ? entries_[index] : 0;
    }
  }

 private:
  static __device__ int lane() { return threadIdx.x % kWarpSize; }

  __device__ __forceinline__ void append(uint64_t order) {
    const bool passes = order > threshold_;
    const unsigned passing = __ballot_sync(kAllLanes, passes);
    if (passes) entries_[size_ + __popc(passing & ((1U << lane()) - 1))] = order;
    size_ += __popc(passing);
  }

  // Orders are distinct, so there is a cut that exactly `top` reach. It is found bit by bit.
  __device__ __forceinline__ void prune() {
    __syncwarp();
    if (size_ <= top_) return;
    uint64_t held[kRoom / kWarpSize];
#pragma unroll
    for (int slot = 0; slot < kRoom / kWarpSize; ++slot) {
      const int index = slot * kWarpSize + lane();
      held[slot] = index < size_ ? entries_[index] : 0;
    }
    uint64_t cut = 0;
    for (uint64_t bit = uint64_t{1} << 63; bit != 0; bit >>= 1) {
      int reaching = 0;
#pragma unroll
      for (const uint64_t order : held) reaching += order >= (cut | bit) ? 1 : 0;
      reaching = __reduce_add_sync(kAllLanes, reaching);
      if (reaching >= top_) cut |= bit;
      if (reaching == top_) break;
    }
    threshold_ = cut - 1;
    size_ = 0;
    __syncwarp();
#pragma unroll
    for (const uint64_t order : held) append(order);
    __syncwarp();
  }

  uint64_t* entries_;
  int top_;
  int size_ = 0;
  uint64_t threshold_ = 0;
};

struct SearchView {
  const Bf16 *users, *catalogue;
  int user_count, items, width, shares;
  const float* priors;
  const int32_t* tops;
  const ops::ItemRun* exclusions;
  const int32_t* excluded;
  const uint32_t* const* allowed;
  ops::ScoredItem *partial, *best;

  // A user's shortlists, of `top` entries each, lie end to end.
  __device__ ops::ScoredItem* partial_of(int user) const {
    return partial + int64_t{user} * shares * kMostFusedTop;
  }
};

using TileScores = float[kUsers][kTileItems + 4];  // the 4 spread the users over the banks

// A dot product may take its columns in any order. So a lane loads 16 bytes of a row, and both
// operands treat them as that lane's columns of two products.
__device__ __forceinline__ void score_tile(const SearchView& view, int first_user, int first_item,
                                           TileScores& scores) {
  constexpr int kProducts = kTileItems / kProductItems / kUsers;  // of a warp
  const int row = threadIdx.x % kWarpSize / 4;
  const int quarter = threadIdx.x % 4;
  const int own = threadIdx.x / kWarpSize * kProducts * kProductItems + row;
  float2 sums[kProducts][2];  // of the upper and the lower item
#pragma unroll
  for (int half = 0; half < 2 * kProducts; ++half) {
    const int item = first_item + own + 8 * half;
    const float prior = view.priors != nullptr && item < view.items ? view.priors[item] : 0;
    sums[half / 2][half % 2] = {prior, prior};
  }
  for (int first_column = 0; first_column < view.width; first_column += 4 * kLaneColumns) {
    const int column = first_column + quarter * kLaneColumns;
    const auto load = [&](const Bf16* matrix, int index, int count) {
      const bool inside = index < count && column < view.width;
      return inside ? load_lane(matrix + int64_t{index} * view.width + column) : PackedLane{};
    };
    const PackedLane user = load(view.users, first_user + row, view.user_count);
    PackedLane items[kProducts][2];
#pragma unroll
    for (int half = 0; half < 2 * kProducts; ++half) {
      items[half / 2][half % 2] = load(view.catalogue, first_item + own + 8 * half, view.items);
    }
#pragma unroll
    for (int product = 0; product < kProducts; ++product) {
      const PackedLane upper = items[product][0], lower = items[product][1];
      ptx::multiply_add<Bf16>(sums[product][0], sums[product][1],
                              {upper.x, lower.x, upper.y, lower.y}, {user.x, user.y});
      ptx::multiply_add<Bf16>(sums[product][0], sums[product][1],
                              {upper.z, lower.z, upper.w, lower.w}, {user.z, user.w});
    }
  }
#pragma unroll
  for (int product = 0; product < kProducts; ++product) {
    const int item = own + product * kProductItems;
    scores[2 * quarter][item] = sums[product][0].x;
    scores[2 * quarter + 1][item] = sums[product][0].y;
    scores[2 * quarter][item + 8] = sums[product][1].x;
    scores[2 * quarter + 1][item + 8] = sums[product][1].y;
  }
}

// Blocks that differ only in their users are neighbours, and so find each other's items in L2.
__global__ void __launch_bounds__(kThreads, kBlocksPerSm) shortlist_kernel(const SearchView view) {
  __shared__ TileScores scores;
  __shared__ uint64_t entries[kUsers][Shortlist::kRoom];
  await_previous_kernel();
  const int warp = threadIdx.x / kWarpSize;
  const int lane = threadIdx.x % kWarpSize;
  const int user = blockIdx.x * kUsers + warp;
  const int top = user < view.user_count ? view.tops[user] : 0;
  const ops::ItemRun exclusions = top > 0 ? view.exclusions[user] : ops::ItemRun{};
  const uint32_t* const allowed = top > 0 ? view.allowed[user] : nullptr;
  Shortlist shortlist(entries[warp], top);

  for (int tile = blockIdx.y; tile < ceil_div(view.items, kTileItems); tile += view.shares) {
    const int first_item = tile * kTileItems;
    score_tile(view, blockIdx.x * kUsers, first_item, scores);
    __syncthreads();
    if (top > 0) {
      for (int64_t index = lane; index < exclusions.count; index += kWarpSize) {
        const int place = view.excluded[exclusions.first + index] - first_item;
        if (place >= 0 && place < kTileItems) scores[warp][place] = ops::kRemovedScore;
      }
      __syncwarp();
      for (int place = lane; place < kTileItems; place += kWarpSize) {
        const float score = scores[warp][place];
        const bool competes =
            first_item + place < view.items && score != ops::kRemovedScore &&
            (allowed == nullptr || (allowed[(first_item + place) / 32] >> lane & 1) != 0);
        shortlist.offer(competes ? ops::ScoredItem::of(score, first_item + place).order : 0);
      }
    }
    __syncthreads();
  }
  if (top > 0) shortlist.write_to(view.partial_of(user) + blockIdx.y * top);
}

__global__ void __launch_bounds__(kWarpSize) merge_kernel(const SearchView view) {
  constexpr int kLoads = 4;  // under way at once
  __shared__ uint64_t entries[Shortlist::kRoom];
  await_previous_kernel();
  const int user = blockIdx.x;
  const int top = view.tops[user];
  if (top == 0) return;
  Shortlist shortlist(entries, top);
  for (int first = 0; first < view.shares * top; first += kLoads * kWarpSize) {
    uint64_t orders[kLoads];
#pragma unroll
    for (int load = 0; load < kLoads; ++load) {
      const int index = first + load * kWarpSize + threadIdx.x;
      orders[load] = index < view.shares * top ? view.partial_of(user)[index].order : 0;
    }
#pragma unroll
    for (const uint64_t order : orders) shortlist.offer(order);
  }
  shortlist.write_to(view.best + int64_t{user} * kMostFusedTop);
}

struct PairScores {
  const Bf16 *users, *catalogue;
  int64_t width;
  const Pair* pairs;
  float* scores;

  __device__ void operator()(int64_t index) const {
    const Pair pair = pairs[index];
    float sum = 0;
    for (int column = 0; column < width && pair.item >= 0; column += kLaneColumns) {
      sum += dot(load_values(users + pair.row * width + column),
                 load_values(catalogue + pair.item * width + column));
    }
    scores[index] = pair.item >= 0 ? sum : kUnknownItemScore;
  }
};

int enough_blocks(const Device& device) {
  return kBlocksPerSm * device.gpu().multiprocessors;
}

}  // namespace

int64_t partial_entries(const Device& device, int most_users) {
  return int64_t{enough_blocks(device) + ceil_div(most_users, kUsers)} * kUsers * kMostFusedTop;
}

void search(const Device& device, const Search& search) {
  const auto users = static_cast<int>(search.users.size(0));
  const int groups = ceil_div(users, kUsers);
  const SearchView view{.users = search.users.data<Bf16>(),
                        .catalogue = search.catalogue.data<Bf16>(),
                        .user_count = users,
                        .items = search.items,
                        .width = static_cast<int>(search.users.size(1)),
                        .shares = std::min(ceil_div(search.items, kTileItems),
                                           ceil_div(enough_blocks(device), groups)),
                        .priors = search.priors,
                        .tops = search.tops,
                        .exclusions = search.exclusions,
                        .excluded = search.excluded,
                        .allowed = search.allowed,
                        .partial = search.partial,
                        .best = search.best};
  launch(device, "the search of the catalogue", shortlist_kernel,
         {dim3(groups, view.shares), dim3(kThreads)}, view);
  launch(device, "the merging of shortlists", merge_kernel, {dim3(users), dim3(kWarpSize)}, view);
}

void remove_forbidden(const Device& device, const Forbid& forbid, int64_t scores) {
  launch_each(device, "the filtering of items", scores, forbid);
}

void score_pairs(const Device& device, const Tensor& users, const Tensor& catalogue,
                 const Pair* pairs, int64_t count, float* scores) {
  launch_each(device, "the scoring of candidates", count,
              PairScores{users.data<Bf16>(), catalogue.data<Bf16>(), users.size(1), pairs, scores});
}

}  // namespace hastu::infer::gpu
