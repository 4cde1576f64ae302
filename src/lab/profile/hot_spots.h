// Where in a kernel its warps stall, from the samples on Nsight Compute's source page.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace hastu::lab {

// A SASS instruction or a source line.
struct Spot {
  std::string place;  // an offset in the kernel, "0x01b0"; or "kernel.cuh:88", with its whole path
  std::string code;
  int64_t samples = 0;
  std::map<std::string, int64_t> reasons;  // the samples, by the names of stalls.h
  std::vector<std::string> lines;          // of an instruction: several, if it was inlined
};

// All the launches of one kernel. Spots come by their samples, the most first, and each has some.
struct HotSpots {
  std::string kernel;
  int launches = 0;
  int64_t samples = 0;
  std::vector<Spot> instructions;
  std::vector<Spot> lines;  // none without -lineinfo
};

// Takes the page's CSV as `--print-source sass` and `--print-source cuda,sass` give it. Returns the
// kernels that have samples, the most first.
std::vector<HotSpots> read_source_page(std::string_view sass, std::string_view correlated);

std::string to_text(const std::vector<HotSpots>& kernels);

}  // namespace hastu::lab
