// What the benchmarks of a search and of whole requests share.
#pragma once

#include <cstdint>
#include <functional>

#include "bench/ceilings.h"
#include "bench/search_timing.h"
#include "core/random.h"
#include "infer/score/item_set.h"
#include "ops/gemm/gemm.h"

namespace hastu::bench {

// Users and items all have one distribution: normal factors, mixed by one random matrix. The pieces
// of the catalogue share their factors, each with signs of its own. Rows are F32.
class SyntheticVectors {
 public:
  static constexpr int32_t kPieceItems = 1 << 18;

  // Throws InputError for a width that the search does not take.
  SyntheticVectors(const Device& device, const SearchShape& shape, int users);

  void write_users(const Tensor& rows) const;
  void write_piece(int32_t first_item, const Tensor& rows) const;

 private:
  void write_mixed(const Tensor& factors, RandomKey signs, const Tensor& rows) const;

  Arena arena_;
  ops::Gemm gemm_;
  int users_;
  Tensor factors_, mixer_;
};

// Null for a share of 1.
infer::Allowed random_set(int32_t items, double share);

// Reading the int8 vectors once, or multiplying them at twice the rate of the floating type.
Work search_work(const SearchShape& shape, int batch);

// `work` gets the index of the call, from 0 for the warm-up.
double median_host_seconds(const std::function<void(int)>& work);

}  // namespace hastu::bench
