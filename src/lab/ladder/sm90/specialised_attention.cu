// The top rungs of attention, on FlashAttention-3's schedule: persistent blocks, a producer that
// runs ahead, and two consumer warpgroups in ping-pong. Each consumer delays a step's PV GEMM to
// overlap the next step's softmax:
//
//   tensor cores   QK 0              QK 1   PV 0        QK 2   PV 1
//   other units          softmax 0          softmax 1          softmax 2
#include "gpu/sm90/ping_pong.cuh"
#include "lab/ladder/rungs.h"
#include "lab/ladder/sm90/roles.cuh"

namespace hastu::lab::ladder {
namespace {

// The pipeline of one tensor's tiles, as the producer or a consumer sees it.
template <class Tile, int kSize>
struct TileQueue {
  template <class Source>
  __device__ __forceinline__ void push(const Source& source, TilePlace place) {
    const auto at = state.take();
    pipeline.producer_acquire(at);
    source.start(place, tiles[at.index], pipeline.producer_expect(at, sizeof(Tile)));
  }
  __device__ __forceinline__ Tile& front() {
    pipeline.consumer_wait(state);
    return tiles[state.index];
  }
  __device__ __forceinline__ void pop() { release_for_warp(pipeline, state.take()); }

  Tile (&tiles)[kSize];
  Pipeline<kSize>& pipeline;
  PipelineState<kSize> state{};
};

template <class Element>
struct SpecialisedAttention {
  using Math = WgmmaMath<Attention, Element>;
  using Tiling = typename Math::Tiling;
  using Tile = typename Math::template Tile<128>;
  static constexpr int kStages = 4 / sizeof(Element);

  struct Shared {
    Tile tiles[3][kStages];  // of q, k and v
    TmaOutput::Buffer buffers[kConsumerWarps];
    Pipeline<kStages> pipelines[3];

    __device__ TileQueue<Tile, kStages> queue(int tensor) {
      return {tiles[tensor], pipelines[tensor]};
    }
  };

  explicit SpecialisedAttention(const Attention& problem) : inputs(problem), out(problem.out) {}

  // A block takes work tiles in pairs, which are all equally long.
  template <class Visitor>
  __device__ __forceinline__ void for_each_work_tile(Visitor visit) const {
#pragma unroll 1
    for (int index = 2 * blockIdx.x; index < inputs.tiling.work_tiles();
         index += index % 2 == 0 ? 1 : 2 * gridDim.x - 1) {
      visit(inputs.tiling.work_tile(index));
    }
  }

  // Keys are needed a step before their values, and are asked for in that order.
  __device__ __forceinline__ void run_producer(Shared& shared) const {
    auto queries = shared.queue(0), keys = shared.queue(1), values = shared.queue(2);
    for_each_work_tile([&](const WorkTile& work) {
      queries.push(inputs.resident, Tiling::queries(work));
#pragma unroll 1
      for (int step = 0; step <= work.steps; ++step) {
        if (step < work.steps) keys.push(inputs.first, Tiling::first(work, step));
        if (step > 0) values.push(inputs.second, Tiling::second(work, step - 1));
      }
    });
  }

  __device__ __forceinline__ void run_consumer(Shared& shared) const {
    auto queries = shared.queue(0), keys = shared.queue(1), values = shared.queue(2);
    const PingPong<kWarpgroups> ping_pong{warpgroup_index()};
    ping_pong.begin();
    for_each_work_tile([&](const WorkTile& work) {
      Math math;
      Tile& q = queries.front();
      const auto step = [&]<bool kFirst>(std::bool_constant<kFirst>) {
        typename Math::Scores scores;
        Tile& k = keys.front();
        ping_pong.wait_turn();
        math.issue_qk_gemm(q, k, scores);
        if constexpr (!kFirst) math.issue_pv_gemm(values.front());
        ping_pong.pass_turn();
        cute::warpgroup_wait<kFirst ? 0 : 1>();
        keys.pop();
        math.softmax(scores, kFirst && inputs.tiling.causal);
        if constexpr (!kFirst) {
          queries.front();  // a spin loop, which keeps ptxas from hoisting the next wait
          cute::warpgroup_wait<0>();
          values.pop();
        }
        math.rescale_and_convert(scores);
      };
      step(std::true_type{});
#pragma unroll 1
      for (int left = work.steps - 1; left > 0; --left) step(std::false_type{});
      queries.pop();
      math.issue_pv_gemm(values.front());
      cute::warpgroup_wait<0>();
      values.pop();
      math.epilogue([&](const auto& accumulator, int row, int) {
        out.store(accumulator, shared.buffers[row / kFragmentRows], work.row + row, work.column);
      });
    });
    ping_pong.end();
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
    for (auto& pipeline : shared.pipelines) pipeline.init(0, kConsumerWarps);
    cutlass::arch::fence_barrier_init();
  }
  __syncthreads();
  await_previous_kernel();
  take_roles([&] { attention.run_producer(shared); }, [&] { attention.run_consumer(shared); });
}

template <class Element>
void launch_attention(const Device& device, const Attention& problem) {
  using Kernel = SpecialisedAttention<Element>;
  const Kernel attention(problem);
  const int blocks =
      std::min(attention.inputs.tiling.work_tiles() / 2, device.gpu().multiprocessors);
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
