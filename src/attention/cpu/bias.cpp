#include "attention/cpu/bias.h"

#include <algorithm>
#include <bit>

#include "attention/time_bucket.h"

namespace hastu::attention::cpu {
namespace {

// The longest gap in each bucket, found bit by bit from time_bucket() itself.
std::array<uint32_t, kReachableTimeBuckets> find_longest_gaps() {
  std::array<uint32_t, kReachableTimeBuckets> longest{};
  for (int bucket = 0; bucket < kReachableTimeBuckets; ++bucket) {
    for (uint32_t bit = 1U << 31; bit != 0; bit >>= 1) {
      const auto time = static_cast<int32_t>(int64_t{INT32_MIN} + (longest[bucket] | bit));
      if (time_bucket(time, INT32_MIN, kReachableTimeBuckets) <= bucket) longest[bucket] |= bit;
    }
  }
  return longest;
}

}  // namespace

// A float's bits, read as an integer, are its base-2 logarithm less at most 0.09. That gives the
// right bucket or the one before it, and one comparison settles which.
void find_time_buckets(int32_t query_time, std::span<const int32_t> key_times, int buckets,
                       int32_t* __restrict found) {
  static const auto table = find_longest_gaps();
  const uint32_t* longest_gaps = table.data();
  constexpr float kBucketsPerBit = kBucketsPerOctave * 0x1p-23F;
  constexpr auto kBitsOfOne = std::bit_cast<int32_t>(1.0F);
  const auto gap_to = [&](size_t key) {
    return static_cast<uint32_t>(std::max(key_times[key], query_time)) -
           static_cast<uint32_t>(std::min(key_times[key], query_time));
  };
  for (size_t key = 0; key < key_times.size(); ++key) {
    const int32_t logarithm = std::bit_cast<int32_t>(static_cast<float>(gap_to(key))) - kBitsOfOne;
    found[key] = std::max(static_cast<int32_t>(static_cast<float>(logarithm) * kBucketsPerBit), 0);
  }
  for (size_t key = 0; key < key_times.size(); ++key) {
    const int32_t guess = found[key];
    found[key] = std::min(guess + (gap_to(key) > longest_gaps[guess] ? 1 : 0), buckets - 1);
  }
}

TileBias::TileBias(const RelativeBias& bias, const Sequence& sequence, const Tile& tile)
    : bias_(bias),
      rows_(tile.rows()),
      columns_(tile.columns()),
      corner_distance_(tile.keys.begin - sequence.mask.position_of(tile.queries.end - 1)) {
  if (!bias.time_table.present()) return;
  const int32_t* query_times =
      bias.query_times.data<int32_t>() + sequence.first_query + tile.queries.begin;
  const std::span key_times(bias.key_times.data<int32_t>() + sequence.first_key + tile.keys.begin,
                            columns_);
  for (int row = 0; row < rows_; ++row) {
    find_time_buckets(query_times[row], key_times, static_cast<int>(bias.time_table.size(0)),
                      &time_buckets_[row * columns_]);
  }
}

int TileBias::position_entry(int diagonal) const {
  const auto reach = static_cast<int>(bias_.position_table.size(0) / 2);
  return reach + std::clamp(corner_distance_ + diagonal, -reach, reach);
}

void TileBias::add_to(float* scores) const {
  if (bias_.position_table.present()) {
    Diagonals diagonals;
    for (int diagonal = 0; diagonal < rows_ + columns_ - 1; ++diagonal) {
      diagonals[diagonal] = bias_.position_table.data<float>()[position_entry(diagonal)];
    }
    for (int row = 0; row < rows_; ++row) {
      for (int column = 0; column < columns_; ++column) {
        scores[row * columns_ + column] += diagonals[rows_ - 1 - row + column];
      }
    }
  }
  if (bias_.time_table.present()) {
    const float* table = bias_.time_table.data<float>();
#pragma omp simd
    for (int pair = 0; pair < rows_ * columns_; ++pair) scores[pair] += table[time_buckets_[pair]];
  }
}

void TileBias::add_position_gradient(const float* score_gradients, std::span<double> sums) const {
  if (!bias_.position_table.present()) return;
  Diagonals diagonals{};
  for (int row = 0; row < rows_; ++row) {
    for (int column = 0; column < columns_; ++column) {
      diagonals[rows_ - 1 - row + column] += score_gradients[row * columns_ + column];
    }
  }
  for (int diagonal = 0; diagonal < rows_ + columns_ - 1; ++diagonal) {
    sums[position_entry(diagonal)] += diagonals[diagonal];
  }
}

void TileBias::add_time_gradient(const float* score_gradients, std::span<double> sums) const {
  if (!bias_.time_table.present()) return;
  // Neighbouring pairs mostly share a bucket. With one sum each, every addition would wait for the
  // one before it.
  constexpr unsigned kLanes = 8;
  std::array<std::array<float, kLanes>, kReachableTimeBuckets> lanes{};
#pragma GCC unroll 8
  for (int pair = 0; pair < rows_ * columns_; ++pair) {
    lanes[time_buckets_[pair]][pair % kLanes] += score_gradients[pair];
  }
  for (size_t bucket = 0; bucket < std::min(sums.size(), lanes.size()); ++bucket) {
    float sum = 0;
    for (const float lane : lanes[bucket]) sum += lane;
    sums[bucket] += sum;
  }
}

}  // namespace hastu::attention::cpu
