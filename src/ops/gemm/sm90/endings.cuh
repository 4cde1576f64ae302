// What a warp does in the pauses between a tile's steps: it stores the tile before, and gets what
// this one will be added to. `coming` is where this one's rows will go.
#pragma once

#include "gpu/sm90/pipeline.cuh"
#include "ops/gemm/fused_gemm.h"
#include "ops/gemm/sm90/held_sums.cuh"

namespace hastu::ops::sm90 {

using Arrivals = Ring<1>;  // of what a warp loads for itself

// The whole warp fills buffers, once TMA has read their last contents, and one lane sends them.
template <class Fill, class Send>
__device__ __forceinline__ void store_through_buffers(Fill fill, Send send) {
  cute::tma_store_wait<0>();
  __syncwarp();
  fill();
  cute::tma_store_fence();
  __syncwarp();
  if (lane_index() == 0) {
    send();
    cute::tma_store_arrive();
  }
}

template <class Number>
class SiluEnding {
 public:
  using Element = Number;
  using Held = HeldSums<Element>;
  static constexpr int kPauses = kPanels;

  struct Buffers {
    typename Held::Panel linear, out;
  };

  explicit SiluEnding(const SiluProduct& product)
      : linear_(product.linear, kFragmentRows),
        out_(product.out, kFragmentRows),
        bias_(product.bias.data<uint32_t>()),
        bias_words_(product.bias.elements() / 2),
        unread_(product.unread) {}

  __device__ __forceinline__ void pause(int panel, Held& held, Buffers& buffers, Arrivals&,
                                        Corner coming) const {
    const int word = coming.of_panel(panel).column / 2 + lane_index();
    const uint32_t bias = word < bias_words_ ? __ldg(bias_ + word) : 0;
    if (!held.empty()) store(panel, held, buffers);
    held.take_bias(panel, bias);
  }

  __device__ __forceinline__ void store(int panel, const Held& held, Buffers& buffers) const {
    const Corner to = held.corner().of_panel(panel);
    const bool is_read = to.column % unread_.period + kPanelColumns > unread_.count;
    store_through_buffers(
        [&] {
          held.write(panel, buffers.linear);
          if (is_read) held.write_silu(panel, buffers.out);
        },
        [&] {
          linear_.store(buffers.linear.data, to);
          if (is_read) out_.store(buffers.out.data, to);
        });
  }

 private:
  MatrixMap linear_, out_;
  const uint32_t* bias_;
  int bias_words_;
  ColumnStripes unread_;
};

// A panel of the addend is asked for in one pause, and taken in the next.
template <class Number>
class ResidualEnding {
 public:
  using Element = Number;
  using Held = HeldSums<Element>;
  static constexpr int kPauses = kPanels + 1;

  struct Buffers {
    typename Held::Panel addend, out;
  };

  explicit ResidualEnding(const ResidualProduct& product)
      : addend_(product.addend, kFragmentRows), out_(product.out, kFragmentRows) {}

  __device__ __forceinline__ void pause(int panel, Held& held, Buffers& buffers, Arrivals& arrivals,
                                        Corner coming) const {
    static_assert(kPanels % 2 == 0, "a panel's index gives the barrier's phase");
    if (panel > 0) {
      arrivals.wait_until_filled({0, (panel - 1U) % 2});
      held.take_addend(panel - 1, buffers.addend);
      __syncwarp();
    }
    if (panel == kPanels) return;
    if (!held.empty()) store(panel, held, buffers);
    if (lane_index() == 0) {
      addend_.load(coming.of_panel(panel), buffers.addend.data,
                   arrivals.expect({}, sizeof(buffers.addend)));
    }
  }

  __device__ __forceinline__ void store(int panel, const Held& held, Buffers& buffers) const {
    store_through_buffers([&] { held.write(panel, buffers.out); },
                          [&] { out_.store(buffers.out.data, held.corner().of_panel(panel)); });
  }

 private:
  MatrixMap addend_, out_;
};

}  // namespace hastu::ops::sm90
