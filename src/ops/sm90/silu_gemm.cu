// CUTLASS's persistent GEMM. Its two warpgroups take tiles in turn, so that one's epilogue, with a
// tanh and two stores for each value, hides under the other's products.
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#include <cute/tensor.hpp>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

#include "core/error.h"
#include "core/silu.h"
#include "ops/silu_gemm.h"

namespace hastu::ops::sm90 {
namespace {

using cutlass::layout::RowMajor;

template <class Element>
struct Recipe {
  // Of the rounded value, so that SiLU of the stored `linear` gives the same bits again.
  template <class Floats>
  struct RoundedSilu {
    __device__ Floats operator()(const Floats& sums) const {
      constexpr int kCount = Floats::kElements;
      Floats values = cutlass::NumericArrayConverter<float, Element, kCount>()(
          cutlass::NumericArrayConverter<Element, float, kCount>()(sums));
#pragma unroll
      for (int index = 0; index < kCount; ++index) values[index] = Silu::of(values[index]).value;
      return values;
    }
  };

  static constexpr int kAlignment = 8;
  using Tile = cute::Shape<cute::_128, cute::_128, cute::_64>;
  using Cluster = cute::Shape<cute::_2, cute::_1, cute::_1>;
  using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
      cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Tile, Cluster,
      cutlass::epilogue::collective::EpilogueTileAuto, float, float, void, RowMajor, kAlignment,
      Element, RowMajor, kAlignment, cutlass::epilogue::TmaWarpSpecialized,
      cutlass::epilogue::fusion::LinCombPerColBiasEltActAux<RowMajor, RoundedSilu, Element,
                                                            float>>::CollectiveOp;
  using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
      cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Element, RowMajor, kAlignment, Element,
      RowMajor, kAlignment, float, Tile, Cluster,
      cutlass::gemm::collective::StageCountAutoCarveout<sizeof(typename Epilogue::SharedStorage)>,
      cutlass::gemm::KernelTmaWarpSpecializedPingpong>::CollectiveOp;
  using Kernel =
      cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>, Mainloop, Epilogue>;
};

template <class Element>
void run(const Device& device, const SiluProduct& product) {
  using Kernel = typename Recipe<Element>::Kernel;
  const auto rows = static_cast<int>(product.out.size(0));
  const auto columns = static_cast<int>(product.out.size(1));
  const auto depth = static_cast<int>(product.input.size(1));
  const typename Kernel::StrideD out_stride{columns, {}, 0};

  typename Kernel::Arguments arguments{cutlass::gemm::GemmUniversalMode::kGemm,
                                       {rows, columns, depth, 1},
                                       {product.input.data<Element>(),
                                        {depth, {}, 0},
                                        product.weight.data<Element>(),
                                        {{}, columns, 0}},
                                       {{}, nullptr, {}, product.out.data<Element>(), out_stride}};
  arguments.epilogue.thread.bias_ptr = product.bias.data<Element>();
  arguments.epilogue.thread.aux_ptr = product.linear.data<Element>();
  arguments.epilogue.thread.dAux = out_stride;
  arguments.hw_info.sm_count = device.gpu().multiprocessors;
  // The weight stays in L2 throughout, so each row of tiles is finished before the next.
  arguments.scheduler.raster_order = decltype(arguments.scheduler.raster_order)::AlongN;

  const cutlass::Status status = cutlass::gemm::device::GemmUniversalAdapter<Kernel>().run(
      arguments, nullptr, device.stream());
  if (status != cutlass::Status::kSuccess) {
    throw Error(std::string("the product with SiLU failed: ") + cutlassGetStatusString(status));
  }
}

}  // namespace

void silu_gemm(const Device& device, const SiluProduct& product) {
  if (product.out.dtype() == DType::kF16) return run<cutlass::half_t>(device, product);
  run<cutlass::bfloat16_t>(device, product);
}

}  // namespace hastu::ops::sm90
