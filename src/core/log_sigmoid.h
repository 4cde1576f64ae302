// The logarithm of a logit's probability, which neither overflows nor rounds to 0 at either end.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>

namespace hastu {

template <std::floating_point Real>
Real log_sigmoid(Real logit) {
  return std::min<Real>(logit, 0) - std::log1p(std::exp(-std::abs(logit)));
}

}  // namespace hastu
