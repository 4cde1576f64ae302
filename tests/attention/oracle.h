// Attention written pair by pair from its formulas. It shares no code with the kernels.
#pragma once

#include "attention/batch.h"

namespace hastu::test {

// Whether the query at `position` sees `key`, in a sequence of `keys`.
struct PlainMask {
  int window_left, window_right;
  int keys, contexts, targets, target_group_size;
  int global_keys = -1, global_queries = -1;

  bool sees(int position, int key) const;
};

// The mask of one of a batch's sequences, with its key intervals. It is false where the sequence
// has no such query or key.
class BatchMask {
 public:
  BatchMask(const Batch& batch, int sequence);
  bool sees(int position, int key) const;

 private:
  const Batch& batch_;
  int sequence_;
  PlainMask plain_;
};

// The 16-bit precisions round the result of each step, as a tensor library would. In fp16 only the
// final results can underflow, so a kernel that divides by a large N too early is not excused.
enum class Precision { kFp64, kBf16, kFp16 };

// A batch with a cache gets no gradients.
Results oracle(const Batch& batch, Precision precision);

}  // namespace hastu::test
