#include "bench/embedding_timing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/error.h"
#include "data/datasets/zipf.h"
#include "embedding/kernels/table_view.h"
#include "embedding/table.h"
#include "gpu/normal_fill.h"
#include "gpu/timing.h"

namespace hastu::bench {
namespace {

using embedding::Access;
using embedding::Optimizer;

constexpr float kLearningRate = 0.01F;
constexpr int kCallsOfATiming = 1 + kWarmUpReplays + kTimedReplays;

int64_t id_of_rank(int64_t rank) {
  return static_cast<int64_t>(RandomKey(2).bits(rank));
}

embedding::TableConfig table_config_of(const Device& device, const EmbeddingCase& work) {
  if (work.batch < 1 || work.batch > work.rows) {
    throw InputError(
        fmt::format("--batch must be from 1 to --rows, {}, got {}", work.rows, work.batch));
  }
  if (work.ids && (*work.ids < 1 || *work.ids > int64_t{1} << 62)) {
    throw InputError(fmt::format("--ids must be from 1 to 2^62, got {}", *work.ids));
  }
  if (!(work.exponent > 0 && work.exponent <= 16)) {
    throw InputError(
        fmt::format("--exponent must be above 0 and at most 16, got {}", work.exponent));
  }
  if (work.gpu_mib && !device.is_cuda()) throw InputError("--gpu-mib needs --device cuda");
  return {.width = work.width,
          .capacity = work.rows,
          .eviction = embedding::eviction_named(work.eviction),
          .optimizer = embedding::optimizer_named(work.optimizer),
          .epsilon = 10,  // a small one would magnify the rounding that the check allows
          .gpu_bytes = work.gpu_mib ? std::optional(*work.gpu_mib << 20) : std::nullopt};
}

// What the first step adds to a row whose gradients sum to `sums`.
std::vector<double> first_change(const embedding::TableConfig& config, std::vector<double> sums) {
  const double root_mean_square =
      std::sqrt(std::inner_product(sums.begin(), sums.end(), sums.begin(), 0.0) / config.width);
  for (double& sum : sums) {
    if (config.optimizer == Optimizer::kAdam) sum /= std::abs(sum) + config.epsilon;
    if (config.optimizer == Optimizer::kRowwiseAdagrad) sum /= root_mean_square + config.epsilon;
    sum *= -kLearningRate;
  }
  return sums;
}

class Bench {
 public:
  Bench(const Device& device, const EmbeddingCase& work)
      : device_(device),
        work_(work),
        table_(device, table_config_of(device, work)),
        arena_(device),
        found_(arena_, table_.config(), work.batch),
        rows_(arena_.zeros(DType::kF32, {work.batch, work.width})),
        gradients_(arena_.zeros(DType::kF32, {work.batch, work.width})),
        batches_(arena_.zeros(DType::kI64, {kCallsOfATiming + 1, work.batch})),
        control_(arena_.zeros(DType::kU8, {sizeof(ops::UpdateControl)})) {
    fill_normal(device, gradients_);
    upload(device, std::vector{ops::UpdateControl{kLearningRate}}, control_);
    fill_table();
  }

  EmbeddingTiming run() {
    EmbeddingTiming timing{};
    timing.error = check_first_step();

    const int64_t evicted_before = table_.counts().evicted;
    int steps = 0;
    timing.step_seconds = time_on_fresh_batches([&](int index) { step(index); }, steps);
    timing.evictions_a_step = static_cast<double>(table_.counts().evicted - evicted_before) / steps;
    std::vector<int64_t> ids = download<int64_t>(device_, batch(steps - 1));
    std::ranges::sort(ids);
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
    timing.distinct_ids = std::ssize(ids);
    timing.share_on_host = static_cast<double>(table_.count_in_host_memory(ids)) / ids.size();

    timing.find_seconds = time_on_fresh_batches([&](int index) { find(index); }, steps);
    timing.read_seconds = time_repeated([&] { table_.read(found_, rows_); });
    timing.update_seconds = time_repeated([&] { update(); });
    return timing;
  }

 private:
  Tensor batch(int index) const { return batches_.select(0, index); }
  void find(int index) { table_.find({batch(index)}, Access::kTraining, found_); }
  void update() { table_.update(found_, gradients_, control_.data<ops::UpdateControl>()); }
  void step(int index) {
    find(index);
    table_.read(found_, rows_);
    update();
  }

  // Inserts the most frequent IDs, in an order that scatters them over its memory.
  void fill_table() {
    constexpr int64_t kPrime = 2'654'435'761;  // above any capacity
    std::vector<int64_t> ids(work_.batch);
    for (int64_t first = 0; first < work_.rows; first += work_.batch) {
      for (int64_t index = 0; index < work_.batch; ++index) {
        ids[index] = id_of_rank(1 + (first + index) % work_.rows * kPrime % work_.rows);
      }
      upload(device_, ids, batch(0));
      find(0);
    }
  }

  std::vector<int64_t> draw_batch(int index) {
    const data::Zipf zipf(work_.ids.value_or(work_.rows), work_.exponent);
    const RandomKey draws(++drawn_batches_);
    std::vector<int64_t> ids(work_.batch);
#pragma omp parallel for if (work_.batch > 10'000)
    for (int64_t at = 0; at < work_.batch; ++at) ids[at] = id_of_rank(zipf(draws.child(at)));
    upload(device_, ids, batch(index));
    return ids;
  }

  // No batch is used twice. `calls` becomes the count of those that were used.
  double time_on_fresh_batches(const std::function<void(int)>& work, int& calls) {
    std::vector<std::function<void()>> graphs(kCallsOfATiming);
    for (int index = 0; index <= kCallsOfATiming; ++index) draw_batch(index);
    for (int index = 0; index < kCallsOfATiming; ++index) {
      graphs[index] = device_.capture([&work, index] { work(index); });
    }
    calls = 0;
    const std::function<void()> next = [&] {
      if (prefetching_) table_.prefetch({batch(calls + 1)});
      graphs.at(calls++)();
    };
    const double seconds = median_seconds(device_, {&next, 1});
    prefetching_ = false;  // the phases are timed without it
    return seconds;
  }

  double time_repeated(const std::function<void()>& work) {
    const std::function<void()> graph = device_.capture(work);
    return median_seconds(device_, {&graph, 1});
  }

  // Checks every occurrence of a sample of the IDs, before and after the update.
  double check_first_step() {
    constexpr int64_t kSamples = 1024;
    const embedding::TableConfig& config = table_.config();
    const std::vector<int64_t> ids = draw_batch(0);
    step(0);
    const std::vector<float> before = download<float>(device_, rows_);
    table_.find({batch(0)}, Access::kEvaluation, found_);
    table_.read(found_, rows_);
    const std::vector<float> after = download<float>(device_, rows_);
    const std::vector<float> gradients = download<float>(device_, gradients_);

    std::map<int64_t, std::vector<int64_t>> positions;
    for (int64_t at = 0; at < work_.batch; at += ceil_div(work_.batch, kSamples))
      positions[ids[at]];
    for (int64_t at = 0; at < work_.batch; ++at) {
      if (positions.contains(ids[at])) positions[ids[at]].push_back(at * config.width);
    }
    double worst = 0;
    for (const auto& [id, offsets] : positions) {
      std::vector<double> sums(config.width);
      for (const int64_t offset : offsets) {
        for (int column = 0; column < config.width; ++column)
          sums[column] += gradients[offset + column];
      }
      const std::vector<double> change = first_change(config, sums);
      double scale = kLearningRate;
      for (const double value : change) scale = std::max(scale, std::abs(value));
      const RandomKey values = RandomKey(config.seed).child(id);
      for (const int64_t offset : offsets) {
        for (int column = 0; column < config.width; ++column) {
          const double initial = embedding::initial_value(values, column, config.initial_bound);
          const double error = std::abs(before[offset + column] - initial) +
                               std::abs(after[offset + column] - (initial + change[column]));
          worst = std::isnan(error) ? INFINITY : std::max(worst, error / scale);
        }
      }
    }
    return worst;
  }

  Device device_;
  EmbeddingCase work_;
  embedding::Table table_;
  Arena arena_;
  embedding::Found found_;
  Tensor rows_, gradients_, batches_, control_;
  uint64_t drawn_batches_ = 0;
  bool prefetching_ = work_.prefetch;
};

}  // namespace

EmbeddingTiming time_embedding(const Device& device, const EmbeddingCase& work) {
  return Bench(device, work).run();
}

}  // namespace hastu::bench
