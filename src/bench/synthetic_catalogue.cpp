#include "bench/synthetic_catalogue.h"

#include <algorithm>
#include <vector>

#include "core/error.h"
#include "core/portable.h"
#include "core/stopwatch.h"
#include "gpu/normal_fill.h"
#include "gpu/timing.h"

namespace hastu::bench {
namespace {

constexpr double kSecondsOfACase = 2;  // after which it is not repeated further

}  // namespace

SyntheticVectors::SyntheticVectors(const Device& device, const SearchShape& shape, int users)
    : arena_(device), gemm_(arena_), users_(users) {
  if (shape.width % 8 != 0 || shape.factors % 8 != 0) {
    throw InputError("{} and {} must be multiples of 8", option("width"), option("factors"));
  }
  const int64_t factors = shape.factors > 0 ? shape.factors : shape.width;
  factors_ =
      arena_.zeros(device.activation_type(), {users + std::min(shape.items, kPieceItems), factors});
  mixer_ = arena_.zeros(factors_.dtype(), {factors, shape.width});
  fill_normal(device, factors_);
}

void SyntheticVectors::write_users(const Tensor& rows) const {
  write_mixed(factors_.rows(users_), RandomKey(4), rows);
}

void SyntheticVectors::write_piece(int32_t first_item, const Tensor& rows) const {
  write_mixed(factors_.slice(0, users_, rows.size(0)), RandomKey(4).child(first_item), rows);
}

// A factor's sign goes into its row of the matrix.
void SyntheticVectors::write_mixed(const Tensor& factors, RandomKey signs,
                                   const Tensor& rows) const {
  std::vector<float> mixer(mixer_.elements());
  for (int64_t index = 0; index < std::ssize(mixer); ++index) {
    const float value = RandomKey(3).uniform(index) - 0.5F;
    mixer[index] = signs.bits(index / mixer_.size(1)) % 2 == 0 ? value : -value;
  }
  upload_floats(arena_.device(), mixer, mixer_);
  gemm_({.a = factors, .b = mixer_, .out = rows});
}

infer::Allowed random_set(int32_t items, double share) {
  if (share == 1) return nullptr;
  infer::ItemSet set(items);
  const RandomKey key(1);
  for (int32_t item = 0; item < items; ++item) {
    if (key.uniform(item) < share) set.insert(item);
  }
  return std::make_shared<const infer::ItemSet>(std::move(set));
}

Work search_work(const SearchShape& shape, int batch) {
  const double values = 1.0 * shape.items * shape.width;
  return {.flops = values * batch, .bytes = values};
}

double median_host_seconds(const std::function<void(int)>& work) {
  work(0);
  std::vector<double> times;
  for (const Stopwatch all; times.size() < kTimedReplays && all.seconds() < kSecondsOfACase;) {
    const Stopwatch one;
    work(static_cast<int>(times.size()) + 1);
    times.push_back(one.seconds());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace hastu::bench
