// The timed loop of the probes that follow a chain, each load giving the next one's address.
#pragma once

namespace hastu::lab::probes {

inline constexpr int kChaseSteps = 32;  // a round: enough to hide the loop's own instructions

template <class Step>
__device__ __forceinline__ void chase(int rounds, Step step) {
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int index = 0; index < kChaseSteps; ++index) step();
  }
}

}  // namespace hastu::lab::probes
