// The top rungs of attention, on FlashAttention-3's schedule. Blocks stay on their SMs, and a
// loader runs ahead. The two warpgroups take turns at the tensor cores, and each holds a step's
// sums back to run them under the next step's softmax:
//
//   tensor cores   scores 0           scores 1  sums 0     scores 2  sums 1
//   other units              softmax 0          softmax 1            softmax 2
#include "gpu/sm90/ping_pong.cuh"
#include "lab/ladder/rungs.h"
#include "lab/ladder/sm90/roles.cuh"

namespace hastu::lab::ladder {
namespace {

// Tiles of one tensor on their way from the loader to the warps, as one of them sees it.
template <class Tile, int kSize>
struct TileQueue {
  template <class Source>
  __device__ __forceinline__ void push(const Source& source, TilePlace place) {
    const auto at = cursor.take();
    ring.wait_until_free(at);
    source.start(place, tiles[at.index], ring.expect(at, sizeof(Tile)));
  }
  __device__ __forceinline__ Tile& front() {
    ring.wait_until_filled(cursor);
    return tiles[cursor.index];
  }
  __device__ __forceinline__ void pop() { release_for_warp(ring, cursor.take()); }

  Tile (&tiles)[kSize];
  Ring<kSize>& ring;
  RingCursor<kSize> cursor{};
};

template <class Element>
struct SpecialisedAttention {
  using Math = WgmmaMath<Attention, Element>;
  using Tiling = typename Math::Tiling;
  using Tile = typename Math::template Tile<128>;
  static constexpr int kStages = 4 / sizeof(Element);

  struct Shared {
    Tile tiles[3][kStages];  // of q, k and v
    TmaOutput::Buffer buffers[kComputeWarps];
    Ring<kStages> rings[3];

    __device__ TileQueue<Tile, kStages> queue(int tensor) { return {tiles[tensor], rings[tensor]}; }
  };

  explicit SpecialisedAttention(const Attention& problem) : inputs(problem), out(problem.out) {}

  // A block takes jobs in pairs, which are all equally long.
  template <class Visitor>
  __device__ __forceinline__ void for_each_job(Visitor visit) const {
#pragma unroll 1
    for (int index = 2 * blockIdx.x; index < inputs.tiling.jobs();
         index += index % 2 == 0 ? 1 : 2 * gridDim.x - 1) {
      visit(inputs.tiling.job(index));
    }
  }

  // Keys are needed a step before their values, and are asked for in that order.
  __device__ __forceinline__ void load(Shared& shared) const {
    auto queries = shared.queue(0), keys = shared.queue(1), values = shared.queue(2);
    for_each_job([&](const Job& job) {
      queries.push(inputs.resident, Tiling::queries(job));
#pragma unroll 1
      for (int step = 0; step <= job.steps; ++step) {
        if (step < job.steps) keys.push(inputs.first, Tiling::first(job, step));
        if (step > 0) values.push(inputs.second, Tiling::second(job, step - 1));
      }
    });
  }

  __device__ __forceinline__ void compute(Shared& shared) const {
    auto queries = shared.queue(0), keys = shared.queue(1), values = shared.queue(2);
    const Turns<kWarpgroups> turns{warpgroup_index()};
    turns.begin();
    for_each_job([&](const Job& job) {
      Math math;
      Tile& q = queries.front();
      const auto step = [&]<bool kFirst>(std::bool_constant<kFirst>) {
        typename Math::Scores scores;
        Tile& k = keys.front();
        turns.await();
        math.queue_scores(q, k, scores);
        if constexpr (!kFirst) math.queue_sums(values.front());
        turns.pass();
        cute::warpgroup_wait<kFirst ? 0 : 1>();
        keys.pop();
        math.weigh(scores, kFirst && inputs.tiling.causal);
        if constexpr (!kFirst) {
          queries.front();  // a loop, which keeps ptxas from lifting the wait above the softmax
          cute::warpgroup_wait<0>();
          values.pop();
        }
        math.prepare_sums(scores);
      };
      step(std::true_type{});
#pragma unroll 1
      for (int left = job.steps - 1; left > 0; --left) step(std::false_type{});
      queries.pop();
      math.queue_sums(values.front());
      cute::warpgroup_wait<0>();
      values.pop();
      math.finish([&](const auto& sums, int row, int) {
        out.store(sums, shared.buffers[row / kFragmentRows], job.row + row, job.column);
      });
    });
    turns.end();
  }

  typename TmaInputs<Math>::Sources inputs;
  TmaOutput out;
};

template <class Element>
__global__ void __launch_bounds__(kSpecialisedThreads, 1)
    specialised_attention(const __grid_constant__ SpecialisedAttention<Element> attention) {
  extern __shared__ __align__(1024) std::byte shared_bytes[];
  auto& shared = *reinterpret_cast<typename SpecialisedAttention<Element>::Shared*>(shared_bytes);
  if (threadIdx.x == 0) {
    for (auto& ring : shared.rings) ring.init(0, kComputeWarps);
    cutlass::arch::fence_barrier_init();
  }
  __syncthreads();
  await_previous_kernel();
  take_roles([&] { attention.load(shared); }, [&] { attention.compute(shared); });
}

template <class Element>
void launch_attention(const Device& device, const Attention& problem) {
  using Kernel = SpecialisedAttention<Element>;
  const Kernel attention(problem);
  const int blocks = std::min(attention.inputs.tiling.jobs() / 2, device.gpu().multiprocessors);
  launch(device, "specialised attention", specialised_attention<Element>,
         {dim3(blocks), kSpecialisedThreads, sizeof(typename Kernel::Shared)}, attention);
}

}  // namespace

void run_specialised(const Device& device, const Attention& problem) {
  launch_attention<Bf16>(device, problem);
}
void run_fp8(const Device& device, const Attention& problem) {
  launch_attention<E4m3>(device, problem);
}

}  // namespace hastu::lab::ladder
