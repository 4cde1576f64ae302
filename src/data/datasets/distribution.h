// Distributions of whole numbers: NVIDIA's RandomDistribution.
#pragma once

#include <cstdint>
#include <optional>

#include "core/random.h"
#include "data/datasets/zipf.h"

namespace hastu::data {

// kUniform draws from [low, high). The others are rounded, and then moved into [low, high].
struct Distribution {
  enum class Kind { kUniform, kNormal, kZipf, kLogNormal };

  Kind kind = Kind::kUniform;
  int64_t low = 0;  // kZipf's most likely value
  std::optional<int64_t> high;
  // Of the values themselves, for kLogNormal too, whose deviation is by default half of its mean.
  std::optional<double> mean, deviation;
  std::optional<double> alpha;  // kZipf's exponent; by default 1.5
};

class Sampler {
 public:
  // Throws an InputError, in the words of NVIDIA's fields, if one is missing or out of range.
  explicit Sampler(const Distribution& distribution);

  int64_t operator()(RandomKey key) const;

 private:
  Distribution::Kind kind_;
  int64_t low_, high_;
  double centre_ = 0, spread_ = 0;  // of the underlying normal distribution
  std::optional<Zipf> zipf_;
};

}  // namespace hastu::data
