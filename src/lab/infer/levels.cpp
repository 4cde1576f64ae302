// The work is done on logarithms, so that only ratios matter, and units do not.
//
//  1. Fit the nearest curve that never falls. It ignores dips and spikes, and keeps steps sharp.
//  2. Cut it into flat stretches, the widest first.
//  3. Keep a stretch as a level if a real step parts it from the wider ones kept so far.
#include "lab/infer/levels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <queue>

#include "core/error.h"
#include "core/table.h"
#include "core/text.h"

namespace hastu::lab {
namespace {

constexpr size_t kFewestSizes = 4;
constexpr double kFlatRise = 0.1;    // a flat stretch rises by at most a tenth,
constexpr double kLeastSpan = 0.33;  // and its sizes span a factor of 1.4 or more
constexpr double kLeastStep = 0.18;  // levels differ by a fifth; TLB misses add less
constexpr double kEdgeShare = 0.1;   // a level ends when this share of its loads miss

// Samples `first` to `last`, both included.
struct Stretch {
  size_t first = 0;
  size_t last = 0;
  double span = 0;
  double height = 0;
};

double median(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

std::vector<Reading> one_sample_a_size(std::vector<Reading> samples) {
  std::ranges::sort(samples, {}, &Reading::bytes);
  std::vector<Reading> merged;
  for (auto sample = samples.begin(); sample != samples.end();) {
    const double bytes = sample->bytes;
    std::vector<double> repeats;
    for (; sample != samples.end() && sample->bytes == bytes; ++sample) {
      repeats.push_back(sample->latency);
    }
    merged.push_back({bytes, median(std::move(repeats))});
  }
  return merged;
}

// Isotonic regression with the least absolute error. The heap's top is the best last value for the
// values so far.
std::vector<double> rising_fit(const std::vector<double>& values) {
  std::vector<double> fit;
  std::priority_queue<double> breakpoints;
  for (const double value : values) {
    breakpoints.push(value);
    if (breakpoints.top() > value) {
      breakpoints.pop();
      breakpoints.push(value);
    }
    fit.push_back(breakpoints.top());
  }
  for (size_t index = fit.size() - 1; index > 0; --index) {
    fit[index - 1] = std::min(fit[index - 1], fit[index]);
  }
  return fit;
}

class Staircase {
 public:
  explicit Staircase(std::vector<Reading> samples) : samples_(std::move(samples)) {
    for (const Reading& sample : samples_) {
      x_.push_back(std::log(sample.bytes));
      y_.push_back(std::log(sample.latency));
    }
    fit_ = rising_fit(y_);

    // The median scatter about the fit, as a standard deviation.
    std::vector<double> residuals;
    residuals.reserve(y_.size());
    for (size_t index = 0; index < y_.size(); ++index) {
      residuals.push_back(std::abs(y_[index] - fit_[index]));
    }
    noise_ = 1.5 * median(std::move(residuals));
    flat_rise_ = std::max(kFlatRise, 2 * noise_);
    least_step_ = std::max(kLeastStep, 4 * noise_);
  }

  std::vector<Level> levels() const {
    const std::vector<Stretch> plateaus = find_plateaus();
    std::vector<Level> levels;
    levels.reserve(plateaus.size() + 1);
    for (const Stretch& plateau : plateaus) levels.push_back({.latency = latency_of(plateau)});
    if (ends_on_a_rise(plateaus.back())) {
      levels.push_back({.latency = samples_.back().latency, .settled = false});
    }
    for (size_t index = 0; index + 1 < levels.size(); ++index) {
      const double missing =
          std::lerp(levels[index].latency, levels[index + 1].latency, kEdgeShare);
      size_t edge = plateaus[index].last;
      while (edge + 2 < fit_.size() && fit_[edge + 1] <= std::log(missing)) ++edge;
      levels[index].bytes = samples_[edge].bytes;
      levels[index].next_bytes = samples_[edge + 1].bytes;
    }
    return levels;
  }

 private:
  // Adds the widest flat stretch of [begin, end), and then those on either side of it.
  void add_flat_stretches(size_t begin, size_t end, std::vector<Stretch>& stretches) const {
    Stretch widest;
    for (size_t first = begin, last = begin; last < end; ++last) {
      while (fit_[last] - fit_[first] > flat_rise_) ++first;
      const double span = x_[last] - x_[first];
      if (span > widest.span) widest = {first, last, span};
    }
    if (widest.span < kLeastSpan) return;
    widest.height = std::log(latency_of(widest));
    stretches.push_back(widest);
    add_flat_stretches(begin, widest.first, stretches);
    add_flat_stretches(widest.last + 1, end, stretches);
  }

  std::vector<Stretch> find_plateaus() const {
    std::vector<Stretch> stretches;
    add_flat_stretches(0, x_.size(), stretches);
    if (stretches.empty()) throw InputError("the curve is nowhere flat, so it shows no level");
    std::ranges::stable_sort(stretches, std::greater(), &Stretch::span);

    std::vector<Stretch> plateaus;  // by size
    for (const Stretch& stretch : stretches) {
      const auto above = std::ranges::upper_bound(plateaus, stretch.first, {}, &Stretch::first);
      Stretch* const below = above == plateaus.begin() ? nullptr : &above[-1];
      if (below != nullptr && stretch.height - below->height < least_step_) {
        below->last = stretch.last;  // the same level, a little slower
      } else if ((below == nullptr || has_step(*below, stretch)) &&
                 (above == plateaus.end() || has_step(stretch, *above))) {
        plateaus.insert(above, stretch);
      }
    }
    return plateaus;
  }

  // A cache that evicts at random nears the next level along a slow curve, parts of which pass for
  // flat. A step is far steeper than the stretches that it parts.
  bool has_step(const Stretch& low, const Stretch& high) const {
    if (high.height - low.height < least_step_) return false;
    const double steep = 2 * flat_rise_ / std::min(low.span, high.span);
    for (size_t from = low.first, to = from; from < high.first; ++from) {
      while (to < high.last && x_[to] - x_[from] < kLeastSpan) ++to;
      if (fit_[to] - fit_[from] >= steep * (x_[to] - x_[from]) + 3 * noise_) return true;
    }
    return false;
  }

  // One high sample at the end of a dense curve is only a spike.
  bool ends_on_a_rise(const Stretch& plateau) const {
    const size_t end = x_.size() - 1;
    const size_t witness = x_[end] - x_[end - 1] >= kLeastSpan ? end : end - 1;
    return witness > plateau.last && fit_[witness] - fit_[plateau.last] >= least_step_;
  }

  double latency_of(const Stretch& stretch) const {
    std::vector<double> latencies;
    for (size_t index = stretch.first; index <= stretch.last; ++index) {
      latencies.push_back(samples_[index].latency);
    }
    return median(std::move(latencies));
  }

  std::vector<Reading> samples_;
  std::vector<double> x_;
  std::vector<double> y_;
  std::vector<double> fit_;
  double noise_;
  double flat_rise_;
  double least_step_;
};

}  // namespace

std::vector<Level> find_levels(std::vector<Reading> samples) {
  samples = one_sample_a_size(std::move(samples));
  if (samples.size() < kFewestSizes) {
    throw InputError(fmt::format("a curve needs at least {} different sizes, and this has {}",
                                 kFewestSizes, samples.size()));
  }
  return Staircase(std::move(samples)).levels();
}

std::string to_text(const std::vector<Level>& levels) {
  Table rows{{"Level", "Latency", "Holds", "Overflows at"}};
  for (const Level& level : levels) {
    rows.push_back({std::to_string(rows.size()),
                    figure(level.latency) + (level.settled ? "" : " or more"),
                    level.bytes ? byte_size(*level.bytes) : "the rest",
                    level.bytes ? byte_size(level.next_bytes) : ""});
  }
  return aligned(rows);
}

}  // namespace hastu::lab
