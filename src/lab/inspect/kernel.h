// What the lab knows of one kernel, compiled for one architecture.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "lab/inspect/code.h"

namespace hastu::lab {

inline constexpr int kMostThreads = 1024;  // per block

struct Resources {
  int registers = 0;     // per thread
  int shared_bytes = 0;  // static, per block, without the KiB that the system reserves
  int stack_bytes = 0;   // per thread: spills, local arrays and calls
};

struct Kernel {
  std::string symbol;
  std::string arch;                    // "sm_90a" for SASS, "compute_90a" for PTX
  std::string toolkit;                 // the CUDA release that compiled it, if the file says
  std::optional<Resources> resources;  // PTX has none: ptxas allocates them
  std::optional<int> block_threads;    // its launch bound
  Mix instructions;
  Mix main_loop;

  std::string name() const;  // demangled
  bool is_ptx() const { return arch.starts_with("compute_"); }
  int capability() const;  // 90 for sm_90a

  void summarise(const Code& code);
};

using KernelSink = std::function<void(const Kernel&)>;

struct Selection {
  std::string name;        // a part of the symbol or of the demangled name; empty for all
  std::string arch;        // "sm_90" matches "sm_90a" too; empty for all
  bool exact = false;      // `name` is the whole symbol, and `arch` the whole architecture
  bool reads_code = true;  // false to skip the disassembly, which takes nearly all the time

  bool matches(const Kernel& kernel) const;
};

}  // namespace hastu::lab
