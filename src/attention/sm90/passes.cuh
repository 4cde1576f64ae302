// A kernel's argument: the pass that it runs, or two whose jobs alternate in one list.
//
// The dQ pass and the dK and dV pass read the same four tensors. Run one after the other, each
// fetches them from memory; run side by side on the same sequences, one finds them in L2.
#pragma once

#include "attention/sm90/config.cuh"

namespace hastu::attention::sm90 {

template <class Params>
__device__ __forceinline__ void prefetch_maps_of(const Params& params) {
  for (const auto& tensor : params.resident) tensor.prefetch_map();
  for (const auto& tensor : params.streamed) tensor.prefetch_map();
  for (const auto& tensor : params.outputs) tensor.prefetch_map();
}

template <class Only>
struct OnePass {
  using C = Only;

  explicit OnePass(const gpu::PassCall& call) : first(call) {}

  // Calls visitor(config, params) for the pass that `tile` belongs to.
  template <class Visitor>
  __device__ __forceinline__ void visit(const gpu::WorkTile&, Visitor visitor) const {
    visitor(Only{}, first);
  }
  __device__ void prefetch_maps() const { prefetch_maps_of(first); }

  typename Only::Params first;
};

template <class First, class Second>
struct TwoPasses {
  using C = First;  // for what they have in common
  static_assert(std::is_same_v<typename First::Shared, typename Second::Shared> &&
                    First::kBlocksPerSm == Second::kBlocksPerSm && !First::kOverlap &&
                    !Second::kOverlap,
                "passes that share a kernel must share its shape");

  explicit TwoPasses(const gpu::PassCall& call) : first(call), second(*call.beside) {}

  template <class Visitor>
  __device__ __forceinline__ void visit(const gpu::WorkTile& tile, Visitor visitor) const {
    if (__all_sync(__activemask(), tile.pass == First::kPass)) {
      visitor(First{}, first);
    } else {
      visitor(Second{}, second);
    }
  }
  __device__ void prefetch_maps() const {
    prefetch_maps_of(first);
    prefetch_maps_of(second);
  }

  typename First::Params first;
  typename Second::Params second;
};

}  // namespace hastu::attention::sm90
