// The checks behind attention.h. Each throws an InputError that names the argument and its value.
#pragma once

#include "attention/attention.h"

#include "core/message.h"

namespace hastu::attention {

// These read types, shapes, strides and addresses, never a tensor's contents.
void check_head_dim(const Device& device, int64_t head_dim);
void check_lists(const Problem& problem);  // the offsets, the counts and the page table
void check_problem(const Device& device, const Problem& problem);
void check_output(const Device& device, const Problem& problem, const Tensor& out);
void check_gradients(const Device& device, const Problem& problem, const Gradients& gradients);
void check_bias_gradient(const Problem& problem, const Gradients& gradients);
void check_workspace(Argument name, const Tensor& workspace, size_t needed_bytes);

// Reads the offsets, contexts, targets and page IDs, which must be in host memory. A GPU call
// cannot look at them without waiting, so whoever uploads values from outside the program runs this
// first.
void check_sequences(const Problem& problem);

// The rows that a sequence uses, from lists in host memory. `used` may be absent.
inline int length_of(const Tensor& offsets, const Tensor& used, int64_t sequence) {
  const int32_t* span = offsets.data<int32_t>() + sequence;
  return used.present() ? used.data<int32_t>()[sequence] : span[1] - span[0];
}

}  // namespace hastu::attention
