// How many blocks of a kernel fit on one SM.
#pragma once

#include <optional>
#include <string_view>

#include "lab/inspect/kernel.h"

namespace hastu::lab {

// What only a launch decides.
struct BlockShape {
  std::optional<int> threads;  // by default the kernel's launch bound, or else 256
  int dynamic_shared_bytes = 0;
};

struct Occupancy {
  int threads = 0;                // per block
  std::string_view threads_from;  // "given", "launch bound" or "assumed"
  int blocks = 0;                 // 0 if the kernel cannot be launched so
  int warps = 0;
  int most_warps = 0;
  std::string_view limit;  // "warps", "blocks", "registers", "shared memory" or "launch bound"
};

// Nothing for PTX, and for an architecture whose limits are unknown.
std::optional<Occupancy> occupancy_of(const Kernel& kernel, const BlockShape& shape);

// The most shared memory that an SM of this compute capability can be given, if known.
std::optional<int> shared_kib_per_sm(int capability);

}  // namespace hastu::lab
