// Checks a device against the CPU, on a few small models of synthetic data. Between them they run
// every family of kernels, so this can vouch for a GPU that the tests have never run on.
#pragma once

#include "core/device.h"

namespace hastu::bench {

// The largest relative differences from the CPU, in the L2 norm.
struct CrossCheck {
  int models = 0;
  double gradients = 0;  // of any weight matrix, in a training step
  double answers = 0;    // of a query's scores, through the cache
};

// Throws an Error, which names the model and what differed, if rounding cannot explain that.
CrossCheck check_against_cpu(const Device& device);

}  // namespace hastu::bench
