#include "gpu/normal_fill.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/memory.h"
#include "core/random.h"

namespace hastu {
namespace {

constexpr int64_t kPeriod = 1'000'003;

// The Box-Muller transform.
std::vector<float> normal_block() {
  const RandomKey key(0);
  std::vector<float> block(kPeriod);
  for (int64_t index = 0; index < kPeriod; ++index) {
    block[index] = std::sqrt(-2 * std::log(1 - key.uniform(2 * index))) *
                   std::cos(2 * std::numbers::pi_v<float> * key.uniform(2 * index + 1));
  }
  return block;
}

}  // namespace

void fill_normal(const Device& device, const Tensor& dense, float deviation) {
  static const std::vector<float> block = normal_block();
  const int64_t total = dense.elements();
  const Tensor flat = dense.reshape({total});
  const int64_t first = std::min(kPeriod, total);
  std::vector<float> scaled(block.begin(), block.begin() + first);
  for (float& value : scaled) value *= deviation;
  upload_floats(device, scaled, flat.rows(first));
  for (int64_t filled = first; filled < total; filled *= 2) {
    const Tensor next = flat.slice(0, filled, std::min(filled, total - filled));
    device.copy(next.data(), flat.data(), next.bytes());
  }
}

}  // namespace hastu
