#include "attention/attention.h"

#include "attention/cpu/kernels.h"
#include "attention/gpu/dispatch.h"
#include "attention/validate.h"
#include "core/build_switches.h"

namespace hastu::attention {
namespace {

// The CPU needs no schedule, and it can read the offsets where they are.
void check_call(const Device& device, const Problem& problem, const Tensor& schedule) {
  check_workspace("schedule", schedule, schedule_bytes(device, problem));
  if (!device.is_cuda()) check_sequences(problem);
}

}  // namespace

size_t schedule_bytes(const Device& device, const Problem& problem) {
  check_problem(device, problem);
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::schedule_bytes(device, problem);
  }
  return 0;
}

void plan(const Device& device, const Problem& problem, [[maybe_unused]] Direction direction,
          const Tensor& schedule) {
  check_call(device, problem, schedule);
  if constexpr (kWithCuda) {
    if (device.is_cuda()) gpu::plan(device, problem, direction, schedule);
  }
}

size_t forward_scratch_bytes(const Device& device, const Problem& problem) {
  check_problem(device, problem);
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::forward_scratch_bytes(device, problem);
  }
  return 0;
}

void forward(const Device& device, const Problem& problem, const Tensor& schedule,
             const Tensor& out, const Tensor& scratch) {
  check_call(device, problem, schedule);
  check_output(device, problem, out);
  check_workspace("scratch", scratch, forward_scratch_bytes(device, problem));
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::forward(device, problem, schedule, out, scratch);
  }
  cpu::forward(problem, out);
}

bool can_fuse_silu_backward([[maybe_unused]] const Device& device,
                            [[maybe_unused]] const Problem& problem) {
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::can_fuse_silu_backward(device, problem);
  }
  return false;
}

size_t scratch_bytes(const Device& device, const Problem& problem, const Gradients& gradients) {
  check_problem(device, problem);
  check_bias_gradient(problem, gradients);
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::scratch_bytes(device, problem, gradients);
  }
  return 0;
}

void backward(const Device& device, const Problem& problem, const Tensor& schedule,
              const Gradients& gradients) {
  check_call(device, problem, schedule);
  check_gradients(device, problem, gradients);
  check_workspace("scratch", gradients.scratch, scratch_bytes(device, problem, gradients));
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::backward(device, problem, schedule, gradients);
  }
  cpu::backward(problem, gradients);
}

}  // namespace hastu::attention
