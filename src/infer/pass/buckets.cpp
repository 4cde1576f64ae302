#include "infer/pass/buckets.h"

#include <algorithm>
#include <bit>

#include "infer/pass/query.h"

namespace hastu::infer {
namespace {

// A GPU wants large passes, to have few launches; the CPU small ones, that stay in its caches.
struct Budget {
  int least_rows, most_rows;
  int activations;  // in one [rows, width] matrix
  int key_times;    // that a model with a time bias uploads
};
constexpr Budget kGpuBudget{32, 1 << 15, 1 << 24, 1 << 20};
constexpr Budget kCpuBudget{2, 1 << 12, 1 << 20, 1 << 16};

constexpr int64_t kSmallPassMultiplies = int64_t{1} << 31;  // in one [width, heads x head_dim] GEMM
constexpr int kLargeSizesAnOctave = 32;

}  // namespace

Buckets::Buckets(const model::Model& model, int max_batch)
    : history_(model.config().layout().history_tokens(model.config().max_history)),
      candidates_(model.config().ranking ? kMostCandidates : 0) {
  const model::ModelConfig& config = model.config();
  const Budget& budget = model.device().is_cuda() ? kGpuBudget : kCpuBudget;
  const int widest = std::max(config.width, config.heads * config.head_dim);
  const int one_query = history_ + candidates_;
  const auto within = [&](int wanted) {
    return static_cast<int>(std::clamp<int64_t>(wanted, one_query, int64_t{one_query} * max_batch));
  };
  least_rows_ = budget.least_rows;
  largest_ = {max_batch, within(std::min(budget.most_rows, budget.activations / widest))};
  most_small_rows_ = static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(
      kSmallPassMultiplies / config.width / config.heads / config.head_dim, 256, 1 << 30)));
  most_keys_ = within(config.time_bias != model::TimeBias::kNone ? budget.key_times : INT32_MAX);
}

int Buckets::longest_sequence(Bucket bucket) const {
  return history_ + std::min(candidates_, bucket.rows);
}

int Buckets::key_rows(Bucket bucket) const {
  const int64_t keys = int64_t{history_} * bucket.sequences + (candidates_ > 0 ? bucket.rows : 0);
  return std::max(static_cast<int>(std::min<int64_t>(keys, most_keys_)), bucket.rows);
}

// A small size is a power of two, or one and a half times one.
int Buckets::round_rows(int rows) const {
  const auto power = static_cast<int>(std::bit_ceil<unsigned>(std::max(rows, least_rows_)));
  if (rows > most_small_rows_) {
    return std::min(round_up(rows, power / 2 / kLargeSizesAnOctave), largest_.rows);
  }
  const bool between = power > least_rows_ && rows <= power / 4 * 3;
  return std::min(between ? power / 4 * 3 : power, largest_.rows);
}

Bucket Buckets::fit(int sequences, int rows) const {
  return {std::min(static_cast<int>(std::bit_ceil<unsigned>(sequences)), largest_.sequences),
          round_rows(rows)};
}

std::vector<Bucket> Buckets::all() const {
  std::vector<Bucket> buckets;
  for (int fewest = 1; fewest <= largest_.sequences; fewest = buckets.back().sequences + 1) {
    const int64_t sequences = fit(fewest, 1).sequences;
    const int64_t most_rows =
        std::min<int64_t>(sequences * (history_ + candidates_), largest_.rows);
    buckets.push_back(fit(fewest, std::min<int>(fewest, most_rows)));  // a query has a row or more
    while (buckets.back().rows < most_rows) buckets.push_back(fit(fewest, buckets.back().rows + 1));
  }
  return buckets;
}

}  // namespace hastu::infer
