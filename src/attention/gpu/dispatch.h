// The GPU side of attention.h. Arguments arrive here already checked.
#pragma once

#include "attention/attention.h"

namespace hastu::attention::gpu {

size_t schedule_bytes(const Device& device, const Problem& problem);
void plan(const Device& device, const Problem& problem, Direction direction,
          const Tensor& schedule);
size_t forward_scratch_bytes(const Device& device, const Problem& problem);
void forward(const Device& device, const Problem& problem, const Tensor& schedule,
             const Tensor& out, const Tensor& scratch);
bool can_fuse_silu_backward(const Device& device, const Problem& problem);
size_t scratch_bytes(const Device& device, const Problem& problem, const Gradients& gradients);
void backward(const Device& device, const Problem& problem, const Tensor& schedule,
              const Gradients& gradients);

}  // namespace hastu::attention::gpu
