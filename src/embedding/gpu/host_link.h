// What the host tier needs of the CUDA runtime.
#pragma once

#include <memory>

#include "core/device.h"

struct CUevent_st;

namespace hastu::embedding::gpu {

// Host memory that kernels reach by the same address. Null when memory is short.
std::shared_ptr<void> allocate_pinned(size_t bytes);

// A stream for work that runs beside that of the main stream.
class SideStream {
 public:
  static std::shared_ptr<SideStream> create();
  ~SideStream();  // waits for its work

  const Device& device() const { return device_; }
  void start_after(const Device& main) const;    // what is queued on `main` now
  void finish_before(const Device& main) const;  // what is queued on `main` from now on

 private:
  SideStream();

  std::shared_ptr<CUstream_st> stream_;
  Device device_;
  std::shared_ptr<CUevent_st> event_;
};

}  // namespace hastu::embedding::gpu
