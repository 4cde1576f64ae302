#include "signals/trend_signals.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "core/portable.h"
#include "core/silu.h"
#include "core/vectorized.h"
#include "signals/simd_log.h"

namespace hastu::signals {
namespace {

// Of each trending item, by its place.
using ByPlace = std::array<float, round_up(kMostTrendingItems, kLanes)>;

}  // namespace

void prepare_blend(const Combiner& combiner, const ItemCounts& counts, int32_t last_item,
                   Trending& trending) {
  const auto count = static_cast<int>(trending.items.size());
  if (count == 0) return;
  const auto events_of = [&](int32_t item) {
    return std::cmp_less(item, counts.events.size()) ? counts.events[item] : 0;
  };
  const float first = inverse_temperature(combiner) / kScoreScale;
  const float second = second_weight(combiner);
  ByPlace logits{}, events{};
  std::ranges::transform(trending.items, events.begin(), events_of);
  for (size_t block = 0; block < trending.blocks.size(); ++block) {
    const InputBlock& inputs = trending.blocks[block];
    const Lanes terms = term_of(combiner, inputs);
    for (int lane = 0; lane < kLanes; ++lane)
      logits[block * kLanes + lane] =
          first * inputs[0][lane] + second * inputs[1][lane] + terms[lane];
  }
  const float top = *std::max_element(logits.begin(), logits.begin() + count);
  float total = 0;
#pragma omp simd reduction(+ : total)
  for (int place = 0; place < count; ++place) total += simd_exp(logits[place] - top);
  const float mean = top + std::log(total / static_cast<float>(count));
  const float of_last = std::log(1 + events_of(last_item)) / 4;

  vectorized([&] {
    for (size_t block = 0; block < trending.blocks.size(); ++block) {
      const InputBlock& old = trending.blocks[block];
      InputBlock inputs{};
#pragma omp simd simdlen(kLanes)
      for (int lane = 0; lane < kLanes; ++lane) {
        const float logit = logits[block * kLanes + lane] - mean;
        inputs[1][lane] = (logit > -12 ? logit : -12) / 2;
        inputs[2][lane] = simd_log(1 + events[block * kLanes + lane]) / 4;
        inputs[3][lane] = events[block * kLanes + lane] == 0 ? 1 : 0;
        inputs[4][lane] = of_last;
        inputs[5][lane] = old[kShareInput][lane];
        inputs[6][lane] = old[kSeenInput][lane];
        inputs[7][lane] = old[kPauseInput][lane];
        inputs[8][lane] = old[kEvidenceInput][lane];
      }
      trending.blocks[block] = inputs;
    }
  });
}

void add_trend_terms(const Combiner& blend, const Trending& prepared,
                     std::span<const int32_t> items, std::span<float> scores) {
  ByPlace values{};
  for_each_match(items, prepared.items, std::identity(), [&](size_t index, size_t place) {
    values[place] = std::isinf(scores[index]) ? 0 : kScoreScale * scores[index];
  });
  const float temperature = 1 / inverse_temperature(blend);
  const float of_chance = second_weight(blend);
  for (size_t block = 0; block < prepared.blocks.size(); ++block) {
    InputBlock inputs = prepared.blocks[block];
    std::copy_n(&values[block * kLanes], kLanes, inputs[0].begin());
    const Lanes terms = term_of(blend, inputs);
    for (int lane = 0; lane < kLanes; ++lane)
      values[block * kLanes + lane] = temperature * (of_chance * inputs[1][lane] + terms[lane]);
  }
  for_each_match(items, prepared.items, std::identity(),
                 [&](size_t index, size_t place) { scores[index] += values[place]; });
}

}  // namespace hastu::signals
