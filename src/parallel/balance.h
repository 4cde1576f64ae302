// Shares sequences out among ranks by their cost. Every rank works out the same answer by itself.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hastu::parallel {

struct Sequence {
  int64_t tokens;
  double cost;
};

// What one rank has memory for.
struct Room {
  int64_t sequences;
  int64_t tokens;
};

// The rank of each sequence: the costliest first, each to the rank with the least work that has
// room. Throws Error if none has, which cannot be if `room` holds ceil(sequences / ranks) of the
// longest.
std::vector<int> balance(std::span<const Sequence> sequences, int ranks, Room room);

// Cuts the list into runs of about equal cost. Rank r's is from element r to element r + 1.
std::vector<size_t> cut_evenly(std::span<const Sequence> sequences, int ranks);

}  // namespace hastu::parallel
