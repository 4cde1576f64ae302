// Zipf's law over any number of ranks, in constant time and memory: rejection-inversion (Hörmann
// and Derflinger, 1996).
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/random.h"

namespace hastu::data {

class Zipf {
 public:
  // Rank k, from 1 to `ranks` <= 2^62, has a chance in proportion to k^-exponent; exponent > 0.
  Zipf(int64_t ranks, double exponent)
      : ranks_(static_cast<double>(ranks)),
        exponent_(exponent),
        least_area_(area(1.5) - 1),
        most_area_(area(ranks_ + 0.5)),
        sure_distance_(2 - inverse_area(area(2.5) - std::pow(2, -exponent))) {}

  // Draws x from the density x^-exponent and rounds it. The curve is convex, so the area that
  // rounds to k is a little over k^-exponent, and the excess is drawn again.
  int64_t operator()(RandomKey key) const {
    for (uint64_t attempt = 0;; ++attempt) {
      const double share = static_cast<double>(key.bits(attempt) >> 11) * 0x1p-53;
      const double drawn = least_area_ + share * (most_area_ - least_area_);
      const double x = inverse_area(drawn);
      const double rank = std::clamp(std::floor(x + 0.5), 1.0, ranks_);
      if (rank - x <= sure_distance_ || drawn >= area(rank + 0.5) - std::pow(rank, -exponent_)) {
        return static_cast<int64_t>(rank);
      }
    }
  }

 private:
  // The integral of t^-exponent from 1 to x.
  double area(double x) const {
    const double rise = 1 - exponent_;
    return rise == 0 ? std::log(x) : std::expm1(rise * std::log(x)) / rise;
  }
  double inverse_area(double y) const {
    const double rise = 1 - exponent_;
    return std::exp(rise == 0 ? y : std::log1p(std::max(rise * y, -1.0)) / rise);
  }

  double ranks_, exponent_;
  double least_area_, most_area_;
  double sure_distance_;  // an x this close below its rank is never in the excess
};

}  // namespace hastu::data
