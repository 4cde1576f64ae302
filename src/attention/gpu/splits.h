// A few queries on a long cached history make too few jobs for all the SMs. With no softmax, key
// tiles are independent, so each job can be split into parts whose outputs are then added up.
//
// To the paged kernels a part is one more head: part p of head h is job p * heads + h, and writes
// that head of a scratch tensor.
#pragma once

#include <cstdint>

#include "core/device.h"
#include "core/portable.h"
#include "core/tensor.h"

namespace hastu::attention::gpu {

// The number of parts that ends soonest. Times are in steps over 64 keys.
constexpr int best_splits(int64_t jobs, int64_t keys, int multiprocessors) {
  constexpr int kMostSplits = 32;
  constexpr double kJobOverhead = 3;    // its queries' load and its outputs' store
  constexpr double kSumLaunch = 1.5;    // the kernel that adds the parts
  constexpr double kSumOfAPart = 0.02;  // which all SMs share
  const int64_t steps = ceil_div(keys, 64);
  int best = 1;
  double least = 0;
  for (int splits = 1; splits <= kMostSplits; ++splits) {
    const int64_t parts = jobs * splits;
    const double time = static_cast<double>(ceil_div(parts, multiprocessors)) *
                            (static_cast<double>(ceil_div(steps, splits)) + kJobOverhead) +
                        (splits > 1 ? kSumLaunch + kSumOfAPart * static_cast<double>(parts) : 0);
    if (splits == 1 || time < least) {
      best = splits;
      least = time;
    }
  }
  return best;
}

// out[row, head] = the sum of its parts, in a fixed order. `parts` is dense.
void sum_splits(const Device& device, const Tensor& parts, const Tensor& out);

}  // namespace hastu::attention::gpu
