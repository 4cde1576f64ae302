// A large item table as a GPU serves it: held once, as the vectors that the search reads, in 3
// bytes a value where a parameter and those would take 9. The embedder reads their 16-bit values,
// which are finer than the activations that they become.
#pragma once

#include <functional>

#include "model/parameters.h"
#include "ops/topk/unit_vectors.h"

namespace hastu::model {

class RoundedItems {
 public:
  RoundedItems(Arena& arena, int32_t rows, int width);  // of zeros

  const ops::UnitVectors& vectors() const { return vectors_; }

  // Both may have fewer rows than it. Throws InputError for another shape, and for values that are
  // not finite.
  void import(const Array& table, Growth growth) const;
  void import(const RoundedItems& table) const;

  // `change` queues work on those rows, as F32 [count, padded(width)]. It waits for the device.
  void edit(int32_t first, int32_t count, const std::function<void(const Tensor&)>& change) const;

 private:
  mutable ops::UnitVectors vectors_;  // a view, as a Parameter is
  int width_;
};

}  // namespace hastu::model
