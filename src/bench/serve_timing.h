// `hastu bench serve`: the time of a ranking batch, with a synthetic model of random weights.
#pragma once

#include <iosfwd>
#include <vector>

#include "core/device.h"

namespace hastu::bench {

// The defaults are NVIDIA's inference shape. Lengths are in tokens: an event is an item and an
// action.
struct ServeShape {
  int layers = 8;
  int width = 1024;
  int heads = 4;
  int head_dim = 256;
  int history = 4096;
  int cached = 3968;
  int candidates = 256;
  int page_size = 32;
  bool fp8 = false;
  std::vector<int> batches{1, 8};
};

// A time runs on the host's clock, from tokens in the host's memory to logits there. Throws an
// Error if the cached scores are not those computed without the cache.
void time_serving(const Device& device, const ServeShape& shape, bool json, std::ostream& out);

}  // namespace hastu::bench
