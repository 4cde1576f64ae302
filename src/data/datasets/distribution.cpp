#include "data/datasets/distribution.h"

#include <fmt/format.h>

#include <numbers>

#include "core/error.h"

namespace hastu::data {
namespace {

using Kind = Distribution::Kind;

constexpr int64_t kLargest = int64_t{1} << 62;

double above(double least, std::optional<double> value, std::string_view field,
             std::string_view kind) {
  if (!value) throw InputError(fmt::format("a {} distribution needs a {}", kind, field));
  if (std::isfinite(*value) && *value > least) return *value;
  throw InputError(
      fmt::format("a {} distribution needs {} > {}, not {}", kind, field, least, *value));
}

// Box and Muller's transform.
double standard_normal(RandomKey key) {
  const auto unit = [&](int index) { return static_cast<double>(key.bits(index) >> 11) * 0x1p-53; };
  return std::sqrt(-2 * std::log(1 - unit(0))) * std::cos(2 * std::numbers::pi * unit(1));
}

}  // namespace

Sampler::Sampler(const Distribution& distribution)
    : kind_(distribution.kind),
      low_(distribution.low),
      high_(distribution.high.value_or(kLargest)) {
  if (kind_ == Kind::kUniform && !distribution.high) {
    throw InputError("a uniform distribution needs a high");
  }
  const bool is_open = kind_ == Kind::kUniform;
  if (low_ < 0 || high_ < low_ || (is_open && high_ == low_)) {
    throw InputError(fmt::format("a distribution needs 0 <= low {} high, not low={} and high={}",
                                 is_open ? "<" : "<=", low_, high_));
  }
  if (kind_ == Kind::kZipf) {
    zipf_.emplace(kLargest, above(1, distribution.alpha.value_or(1.5), "alpha", "zipf"));
  } else if (kind_ == Kind::kNormal) {
    centre_ = above(-INFINITY, distribution.mean, "mean", "normal");
    spread_ = above(0, distribution.deviation, "std", "normal");
  } else if (kind_ == Kind::kLogNormal) {
    const double mean = above(0, distribution.mean, "mean", "lognormal");
    const double deviation =
        above(0, distribution.deviation.value_or(mean / 2), "std", "lognormal");
    const double variance = 2 * (std::log(std::hypot(mean, deviation)) - std::log(mean));
    centre_ = std::log(mean) - variance / 2;
    spread_ = std::sqrt(variance);
  }
}

int64_t Sampler::operator()(RandomKey key) const {
  if (kind_ == Kind::kUniform) {
    return low_ + static_cast<int64_t>(key.bits(0) % static_cast<uint64_t>(high_ - low_));
  }
  if (zipf_) return low_ + std::min((*zipf_)(key)-1, high_ - low_);
  const double normal = centre_ + spread_ * standard_normal(key);
  const double value = kind_ == Kind::kLogNormal ? std::exp(normal) : normal;
  return std::clamp<int64_t>(std::llround(std::clamp(value, 0.0, static_cast<double>(kLargest))),
                             low_, high_);
}

}  // namespace hastu::data
