// What the benchmarks of a search and of whole requests share.
#pragma once

#include <cstdint>
#include <functional>

#include "bench/ceilings.h"
#include "bench/search_timing.h"
#include "infer/score/item_set.h"
#include "ops/gemm/gemm.h"

namespace hastu::bench {

// Each piece of the catalogue mixes the same normal factors by a random matrix of its own, and the
// users mix others by the first piece's. Rows are F32, and these only queue their work.
class SyntheticVectors {
 public:
  static constexpr int32_t kPieceItems = 1 << 18;

  // Throws InputError for a width that the search does not take.
  SyntheticVectors(const Device& device, const SearchShape& shape, int users);

  void write_users(const Tensor& rows) const;
  void write_piece(int32_t first_item, const Tensor& rows) const;

 private:
  Arena arena_;
  ops::Gemm gemm_;
  int users_;
  Tensor factors_, mixers_;
};

// Null for a share of 1.
infer::Allowed random_set(int32_t items, double share);

// Reading the int8 vectors once, or multiplying them at twice the rate of the floating type.
Work search_work(const SearchShape& shape, int batch);

// `work` is told the number of its turn.
double median_host_seconds(const std::function<void(int)>& work);

}  // namespace hastu::bench
