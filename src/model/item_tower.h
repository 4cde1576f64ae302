// An item's vector, on the input side and on the output side: its own row, plus what the model has
// learnt of its attributes (lexicon.h). No call allocates device memory or waits for the device.
#pragma once

#include <vector>

#include "model/lexicon.h"
#include "model/parameters.h"
#include "ops/gemm/gemm.h"

namespace hastu::model {

ops::Bags copy_bags(Arena& arena, const EncodedRows& rows);

class ItemTower {
 public:
  // `terms` has a row for each of the lexicon's. Only a training step, whose dropout has a `step`,
  // multiplies by `step_gemm`, so that evaluation has the vectors that answers will have.
  ItemTower(Arena& arena, ops::Gemm gemm, ops::Gemm step_gemm, Parameter terms,
            const EncodedRows& rows, Use use);

  // For the items of a list, or if that is null for all. See ops/embedding_bag.h.
  void forward(const int32_t* items, const ops::IdDropout& dropout, const Tensor& own,
               const Tensor& out) const;
  // It turns `gradient` into that of the own rows.
  void backward(const int32_t* items, const ops::IdDropout& dropout, const Tensor& gradient) const;

 private:
  // A column of vectors, and the terms that project it.
  struct Projection {
    Tensor all, listed;  // [items, dimensions]
    int32_t first_term;

    Tensor part_of(const Tensor& terms) const { return terms.slice(0, first_term, all.size(1)); }
  };

  Tensor inputs_of(const Projection& projection, const int32_t* items, int64_t count) const;

  Device device_;
  ops::Gemm gemm_, step_gemm_;
  Parameter terms_;
  ops::Bags bags_;
  std::vector<Projection> projections_;
  Tensor rounded_gradient_;  // for the projections' GEMMs, on a GPU
};

}  // namespace hastu::model
