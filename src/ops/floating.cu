// A thread owns eight values.
#include "gpu/each.cuh"
#include "ops/floating.h"
#include "ops/lane_math.cuh"

namespace hastu::ops::gpu {
namespace {

struct Conversion {
  AnyFloats from, to;

  __device__ void operator()(int64_t lane) const {
    to.store(lane * kLaneColumns, from.load(lane * kLaneColumns));
  }
};

struct FiniteCheck {
  AnyFloats values;
  int32_t* flag;

  __device__ void operator()(int64_t lane) const {
    if (isnan(dot(values.load(lane * kLaneColumns), {}))) *flag = 1;  // 0 * infinity is NaN
  }
};

}  // namespace

void convert(const Device& device, const Tensor& from, const Tensor& to) {
  launch_each(device, "a conversion", from.elements() / kLaneColumns,
              Conversion{AnyFloats(from), AnyFloats(to)});
}

void flag_non_finite(const Device& device, const Tensor& values, int32_t* flag) {
  launch_each(device, "the overflow check", values.elements() / kLaneColumns,
              FiniteCheck{AnyFloats(values), flag});
}

}  // namespace hastu::ops::gpu
