// `hastu bench search`: the time of a search of a synthetic catalogue, against its floor.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <vector>

#include "core/device.h"

namespace hastu::bench {

// Every combination of the lists is timed.
struct SearchShape {
  int32_t items = 1'000'000;
  int width = 128;
  int factors = 0;  // that the vectors are random mixtures of; 0 for as many as the width
  std::vector<int> batches{1, 128};
  std::vector<int> tops{100};
  std::vector<double> shares{1};  // of the items that a filter allows
  int excluded = 0;               // by each user
  int checked = 16;               // users whose results are compared with an fp32 scan
  int ranked = 0;                 // users whose targets are ranked, as in evaluation
  std::vector<int> breadths;      // of the approximate search, to be timed after the exact one
};

// A time runs on the host's clock, from the users' vectors in the device's memory to sorted results
// in the host's.
void time_search(const Device& device, const SearchShape& shape, bool json, std::ostream& out);

// Times whole requests with cached histories, to a two-layer model that is laid out as in a server.
// It ignores the shape's `excluded`, `checked`, `ranked` and `breadths`.
void time_requests(const Device& device, const SearchShape& shape, bool json, std::ostream& out);

}  // namespace hastu::bench
