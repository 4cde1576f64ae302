// A stream for work that runs beside that of the main stream. Only the CUDA build defines it.
#pragma once

#include <memory>

#include "core/device.h"

struct CUevent_st;

namespace hastu {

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

}  // namespace hastu
