// One call from PyTorch: where it runs, and its tensors as views.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>
#include <vector>

#include "core/device.h"
#include "core/tensor.h"

namespace hastu::python {

// Everything here needs the GIL. Release it only around the work itself.
class Call {
 public:
  // The call runs where `tensor` is: on the CPU, or on that GPU's current PyTorch stream with the
  // kernels that hastu.set_kernel() chose. That GPU is the thread's current one meanwhile.
  Call(std::string_view name, nanobind::handle tensor);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  const Device& device() const { return device_; }

  // Absent for None. Throws an InputError that says `name` unless it is a tensor on the call's
  // device, of a type and rank that a view can have.
  Tensor view(std::string_view name, nanobind::handle tensor) const;

  // U8, uninitialised and aligned to 256, from PyTorch's allocator; valid for the call's work.
  Tensor workspace(size_t bytes);
  // Holding it keeps that workspace beyond the call.
  nanobind::object last_workspace() const { return workspaces_.back(); }

  // For attention::Problem::scratch_limit.
  size_t scratch_limit() const;

 private:
  // Restores the thread's current GPU.
  struct PreviousGpu {
    int index = -1;
    ~PreviousGpu();
  };

  std::string_view first_name_;
  nanobind::handle first_;
  nanobind::object place_;  // a torch.device
  PreviousGpu previous_gpu_;
  Device device_;
  std::vector<nanobind::object> workspaces_;
};

}  // namespace hastu::python
