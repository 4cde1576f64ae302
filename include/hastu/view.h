// How a caller describes its memory, and where the work runs. hastu owns none of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

struct CUstream_st;  // what a cudaStream_t points to

namespace hastu {

enum class ElementType { kFloat32, kBFloat16, kFloat16, kFloat8E4M3, kInt32 };

// A view with no shape and no data is absent.
template <class Pointer>
struct View {
  Pointer data = nullptr;
  ElementType type = ElementType::kFloat32;
  std::vector<int64_t> shape{};
  std::vector<int64_t> strides{};  // in elements; none if it is dense, last dimension fastest
};
using InputView = View<const void*>;
using OutputView = View<void*>;

// Memory that a call may overwrite until its work is done, aligned to 256 bytes as cudaMalloc's is.
struct Workspace {
  void* data = nullptr;
  size_t bytes = 0;
};

struct Queue {
  // The work is done, on OpenMP's threads, when the call returns.
  static Queue cpu() { return {}; }
  // The work is queued on a stream of the calling thread's current GPU.
  static Queue cuda(CUstream_st* stream) { return {true, stream}; }

  bool is_cuda = false;
  CUstream_st* stream = nullptr;
  const char* kernel = nullptr;  // "sm90", "sm80" or "sm80-small", instead of the GPU's best
};

}  // namespace hastu
