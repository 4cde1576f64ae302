// The few CUDA runtime calls behind Device and Arena, declared without CUDA's headers.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/device.h"
#include "core/error.h"

namespace hastu::runtime {

// This build can use no GPU here. The cure offers the CPU, so a caller that cannot run there takes
// the reason alone.
class NoGpu : public Error {
 public:
  NoGpu(const std::string& reason, const Message& cure)
      : Error("{}; {}", reason, cure), reason_(std::make_shared<const std::string>(reason)) {}

  const std::string& reason() const { return *reason_; }

 private:
  std::shared_ptr<const std::string> reason_;  // so that copying cannot throw
};

GpuInfo current_gpu();      // throws NoGpu if there is none
int select_gpu(int index);  // for this thread; returns the one that was current
std::shared_ptr<CUstream_st> create_stream();
void synchronize(CUstream_st* stream);

// These two return null when memory is short.
std::shared_ptr<void> allocate(size_t bytes);
std::shared_ptr<void> allocate_pinned(size_t bytes);  // on the host
size_t free_bytes();
void fill_bytes(void* data, int value, size_t bytes, CUstream_st* stream);
void copy(void* to, const void* from, size_t bytes, CUstream_st* stream);

std::function<void()> capture(const std::shared_ptr<CUstream_st>& stream,
                              const std::function<void()>& work);

}  // namespace hastu::runtime
