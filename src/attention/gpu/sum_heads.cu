#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "attention/gpu/sum_heads.h"
#include "gpu/each.cuh"

namespace hastu::attention::gpu {
namespace {

template <class Element>
struct PlaneSum {
  const Element* planes;
  Element* sums;
  int64_t plane_size;
  int heads;

  __device__ void operator()(int64_t index) const {
    const Element* first = planes + index / plane_size * heads * plane_size + index % plane_size;
    float sum = 0;
    for (int head = 0; head < heads; ++head) sum += static_cast<float>(first[head * plane_size]);
    sums[index] = sum;
  }
};

template <class Element>
void launch_sum(const Device& device, const Tensor& planes, const Tensor& sums) {
  launch_each(device, "the bias gradient's sum", sums.elements(),
              PlaneSum<Element>{planes.data<Element>(), sums.data<Element>(), planes.stride(1),
                                static_cast<int>(planes.size(1))});
}

}  // namespace

void sum_heads(const Device& device, const Tensor& planes, const Tensor& sums) {
  if (planes.dtype() == DType::kF16) return launch_sum<__half>(device, planes, sums);
  launch_sum<__nv_bfloat16>(device, planes, sums);
}

}  // namespace hastu::attention::gpu
