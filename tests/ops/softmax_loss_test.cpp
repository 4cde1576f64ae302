#include <omp.h>

#include <array>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "ops/buffers.h"
#include "ops/loss/full_softmax.h"
#include "ops/loss/sampled_softmax.h"
#include "ops/plain_kernel.h"

namespace hastu::ops {
namespace {

using namespace test;

struct Results {
  std::vector<float> losses, user_gradient, catalogue_gradient;
  bool operator==(const Results&) const = default;
};

// Vectors of about unit length, rows of weight 1, 2 and 0.5, and five padding rows at the end.
class Case {
 public:
  Case(LossLimits limits, float temperature)
      : limits_(limits),
        temperature_(temperature),
        tokens_(static_cast<int32_t>(limits.rows) - 5),
        users_(random_values(limits.rows * limits.width, 1, 1 / std::sqrt(limits.width))),
        catalogue_(random_values(size_t{1} * limits.items * limits.width, 2,
                                 1 / std::sqrt(limits.width))) {
    catalogue_.resize(catalogue_rows(limits.items) * limits.width);
    for (int row = 0; row < limits.rows; ++row) {
      keys_.emplace_back(row);
      row_weights_.push_back(std::array{1.0F, 2.0F, 0.5F}[row % 3]);
      targets_.push_back(row < tokens_ ? (row * 37 + limits.items - 1) % limits.items : kNoItem);
    }
  }

  // The items become a shared sample, with biases, and each target a further row of the catalogue.
  // Each five rows leave out three items.
  void share_sample() {
    const auto first_target = static_cast<int32_t>(catalogue_rows(limits_.items));
    const std::vector<float> more =
        random_values(limits_.rows * limits_.width, 3, 1 / std::sqrt(limits_.width));
    catalogue_.insert(catalogue_.end(), more.begin(), more.end());
    item_bias_ = random_values(first_target + limits_.rows, 4, 2);
    for (int row = 0; row < limits_.rows; ++row) {
      if (row < tokens_) targets_[row] = first_target + row;
      items_left_out_.push_back({row / 5 * 3, row / 5 * 3 + 3});
    }
    for (int item = 0; item < limits_.items; ++item) {
      rows_left_out_.push_back({item / 3 * 5, item / 3 * 5 + 5});
    }
  }

  // In fp64. With no negatives, over the whole catalogue.
  Results plain(int negatives) const {
    const int width = limits_.width;
    std::vector<double> losses(limits_.rows), dusers(users_.size()), ditems(catalogue_.size());
    for (int row = 0; row < tokens_; ++row) {
      std::vector<int64_t> items{targets_[row]};
      for (int sample = 0; sample < (negatives > 0 ? negatives : limits_.items); ++sample) {
        const int64_t item = negatives > 0 ? keys_[row].below(sample, limits_.items) : sample;
        const bool left_out = is_sample() && items_left_out_[row].contains(sample);
        if (item != targets_[row] && !left_out) items.push_back(item);
      }
      const float* user = &users_[row * width];
      std::vector<double> weights;
      weights.reserve(items.size());
      for (const int64_t item : items) {
        weights.push_back(std::exp(
            std::inner_product(user, user + width, &catalogue_[item * width], 0.0) / temperature_ +
            (is_sample() ? item_bias_[item] : 0)));
      }
      const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
      losses[row] = -row_weights_[row] * std::log(weights[0] / total);
      for (size_t sample = 0; sample < items.size(); ++sample) {
        const double dscore =
            row_weights_[row] * (weights[sample] / total - (sample == 0)) / temperature_ / tokens_;
        for (int column = 0; column < width; ++column) {
          dusers[row * width + column] += dscore * catalogue_[items[sample] * width + column];
          ditems[items[sample] * width + column] += dscore * user[column];
        }
      }
    }
    return {{losses.begin(), losses.end()},
            {dusers.begin(), dusers.end()},
            {ditems.begin(), ditems.end()}};
  }

  // Runs twice, to show that nothing is left over and that the catalogue's gradient is added to.
  template <class Loss>
  Results run(Arena& arena, const Loss& loss) const {
    const Device& device = arena.device();
    const DType type = device.activation_type();
    const Shape users{limits_.rows, limits_.width};
    const Shape catalogue{std::ssize(catalogue_) / limits_.width, limits_.width};
    LossProblem problem{.users = floats_on(arena, type, users, users_),
                        .catalogue = floats_on(arena, type, catalogue, catalogue_),
                        .targets = array_on(arena, targets_),
                        .mean = {array_on<int32_t>(arena, {tokens_})},
                        .keys = array_on(arena, keys_),
                        .temperature = temperature_,
                        .losses = poisoned(arena, DType::kF32, {limits_.rows}),
                        .user_gradient = poisoned(arena, type, users),
                        .catalogue_gradient = arena.zeros(DType::kF32, catalogue),
                        .weights = array_on(arena, row_weights_)};
    if (is_sample()) {
      problem.sample = {array_on(arena, item_bias_), array_on(arena, items_left_out_),
                        array_on(arena, rows_left_out_)};
    }
    loss(problem);
    loss(problem);
    Results results{download_floats(device, problem.losses),
                    download_floats(device, problem.user_gradient),
                    download_floats(device, problem.catalogue_gradient)};
    for (float& sum : results.catalogue_gradient) sum /= 2;
    return results;
  }

  // The sum of what each shard gives. They run one after the other, and so again and again, until
  // each all-reduce in turn has had the terms of all.
  Results run_in_shards(const Device& device, int shards) const {
    std::vector<std::vector<float>> known;
    for (;;) {
      std::vector<float> next;
      Results sum{std::vector<float>(limits_.rows), std::vector<float>(users_.size())};
      for (int index = 0; index < shards; ++index) {
        size_t calls = 0;
        const auto all_reduce = [&](const Tensor& terms) {
          if (calls < known.size()) upload(device, known[calls], terms);
          if (calls++ == known.size()) add_to(next, download_floats(device, terms));
        };
        const SoftmaxShard shard{{index, shards}, all_reduce};
        const int64_t values = int64_t{shard.size_of(limits_.items)} * limits_.width;
        Case own = *this;
        own.catalogue_.assign(catalogue_rows(shard.size_of(limits_.items)) * limits_.width, 0);
        std::copy_n(&catalogue_[size_t{1} * shard.first_of(limits_.items) * limits_.width], values,
                    own.catalogue_.begin());
        Arena arena(device);
        const Results part = own.run(arena, FullSoftmax(arena, Gemm(arena), limits_, shard));
        add_to(sum.losses, part.losses);
        add_to(sum.user_gradient, part.user_gradient);
        std::copy_n(part.catalogue_gradient.begin(), values,
                    std::back_inserter(sum.catalogue_gradient));
      }
      sum.catalogue_gradient.resize(catalogue_.size());
      if (next.empty()) return sum;
      known.push_back(next);
    }
  }

 private:
  static void add_to(std::vector<float>& sum, const std::vector<float>& terms) {
    sum.resize(terms.size());
    std::ranges::transform(sum, terms, sum.begin(), std::plus());
  }

  bool is_sample() const { return !item_bias_.empty(); }

  LossLimits limits_;
  float temperature_;
  int32_t tokens_;
  std::vector<float> users_, catalogue_, row_weights_;
  std::vector<int32_t> targets_;
  std::vector<RandomKey> keys_;
  std::vector<float> item_bias_;
  std::vector<attention::Interval> items_left_out_, rows_left_out_;
};

// A gradient passes through up to `roundings` roundings to the activation type.
void expect_agree(const Device& device, const Results& found, const Results& plain, int roundings) {
  const double error = roundings * rounding_of(device.activation_type());
  EXPECT_LE(max_difference(found.losses, plain.losses), 1e-5 * (1 + max_abs(plain.losses)));
  EXPECT_LE(max_difference(found.user_gradient, plain.user_gradient),
            error * max_abs(plain.user_gradient));
  EXPECT_LE(max_difference(found.catalogue_gradient, plain.catalogue_gradient),
            error * max_abs(plain.catalogue_gradient));
}

using SoftmaxLoss = OnDevice;
INSTANTIATE_TEST_SUITE_P(, SoftmaxLoss, kEachDevice, path_name);

TEST_P(SoftmaxLoss, SampledMatchesThePlainFormula) {
  struct Sizes {
    int items, width, negatives;
    float temperature = 0.05F;
  };
  // Each of the GPU's kernels; repeats and collisions with the target; scores past e^88.
  for (const Sizes sizes : {Sizes{1683, 56, 128},
                            {2, 8, 7},
                            {19, 64, 33},
                            {50021, 24, 1},
                            {300, 72, 64},
                            {300, 256, 31},
                            {90, 264, 40},
                            {90, 1000, 40},
                            {90, 1032, 9},
                            {300, 16, 100, 0.005F}}) {
    const LossLimits limits{.rows = 71, .items = sizes.items, .width = sizes.width};
    const Case inputs(limits, sizes.temperature);
    const Results plain = inputs.plain(sizes.negatives);
    for (const ItemGradients method : {ItemGradients::kGemm, ItemGradients::kAtomics}) {
      SCOPED_TRACE(testing::Message() << sizes.items << " items of width " << sizes.width
                                      << (method == ItemGradients::kGemm ? ", GEMM" : ", atomics"));
      Arena arena(device());
      const SampledSoftmax loss(arena, Gemm(arena), limits, sizes.negatives, method);
      expect_agree(device(), inputs.run(arena, loss), plain, 3);
    }
  }
}

using FullSoftmaxLoss = OnDevice;
INSTANTIATE_TEST_SUITE_P(, FullSoftmaxLoss, kEachKernel, path_name);

struct FullSizes {
  LossLimits limits;
  float temperature = 0.05F;
};

// Each width of the fused kernels, whole and padded, and one past them; several tiles each way;
// scores past e^88.
constexpr FullSizes kFullSizes[] = {{{.rows = 45, .items = 2, .width = 56}},
                                    {{.rows = 45, .items = 2501, .width = 64}},
                                    {{.rows = 401, .items = 64, .width = 8}},
                                    {{.rows = 150, .items = 300, .width = 72}},
                                    {{.rows = 70, .items = 257, .width = 128}},
                                    {{.rows = 131, .items = 161, .width = 136}},
                                    {{.rows = 90, .items = 333, .width = 256}},
                                    {{.rows = 45, .items = 101, .width = 264}},
                                    {{.rows = 40, .items = 300, .width = 64}, 0.002F},
                                    {{.rows = 20, .items = 50, .width = 264}, 0.01F}};

void check_full_softmax(const Device& device, const FullSizes& sizes, bool is_sample) {
  const LossLimits& limits = sizes.limits;
  SCOPED_TRACE(testing::Message() << limits.items << " items of width " << limits.width);
  Case inputs(limits, sizes.temperature);
  if (is_sample) inputs.share_sample();
  const Results plain = inputs.plain(0);
  for (const int64_t chunk_rows : {limits.rows, int64_t{7}}) {
    Arena arena(device);
    const FullSoftmax loss(arena, Gemm(arena), limits, chunk_rows * catalogue_rows(limits.items));
    expect_agree(device, inputs.run(arena, loss), plain, 3);
  }
}

TEST_P(FullSoftmaxLoss, MatchesThePlainFormula) {
  for (const FullSizes& sizes : kFullSizes) check_full_softmax(device(), sizes, false);
}

TEST_P(FullSoftmaxLoss, MatchesThePlainFormulaOnASharedSample) {
  for (const FullSizes& sizes : kFullSizes) check_full_softmax(device(), sizes, true);
}

TEST_P(FullSoftmaxLoss, ShardsAddUpToTheWhole) {
  for (const float temperature : {0.05F, 0.005F}) {
    const Case inputs({.rows = 45, .items = 301, .width = 24}, temperature);
    expect_agree(device(), inputs.run_in_shards(device(), 3), inputs.plain(0), 3);
  }
}

TEST_P(FullSoftmaxLoss, IsRightWhenABlockTakesSeveralWorkTiles) {
  if (!device().is_cuda()) GTEST_SKIP() << "only a GPU has blocks";
  for (const int width : {8, 72, 136}) {
    check_full_softmax(device(), {{.rows = width == 8 ? 140 : 7, .items = 30001, .width = width}},
                       false);
  }
}

constexpr const MicroKernel* kEigen = nullptr;

Results full_softmax_with(const MicroKernel* kernel, const LossLimits& limits, const Case& inputs,
                          int64_t chunk_rows) {
  Arena arena(Device::cpu());
  return inputs.run(arena, FullSoftmax(arena, Gemm(arena).with_cpu_kernel(kernel), limits,
                                       chunk_rows * catalogue_rows(limits.items)));
}

// Several blocks of rows; several tiles in a group; a width of two packed blocks; scores past e^88.
TEST(CpuFullSoftmax, IsRightAcrossTilesBlocksAndChunks) {
  struct Sizes {
    LossLimits limits;
    int64_t chunk_rows;
    float temperature = 0.05F;
  };
  for (const Sizes& sizes : {Sizes{{.rows = 301, .items = 131, .width = 8}, 301},
                             {{.rows = 75, .items = 4300, .width = 8}, 40},
                             {{.rows = 23, .items = 140, .width = 264}, 23},
                             {{.rows = 40, .items = 300, .width = 16}, 40, 0.005F}}) {
    SCOPED_TRACE(testing::Message() << sizes.limits.items << " items");
    const Case inputs(sizes.limits, sizes.temperature);
    const Results plain = inputs.plain(0);
    for (const MicroKernel* kernel : {micro_kernel(DType::kF32), kEigen}) {
      expect_agree(Device::cpu(), full_softmax_with(kernel, sizes.limits, inputs, sizes.chunk_rows),
                   plain, 3);
    }
  }
}

// The inputs are exact in bf16, so only the gradient by the scores is rounded, as on a GPU.
void check_bf16_full_softmax(const MicroKernel& kernel) {
  for (const LossLimits& limits : {LossLimits{.rows = 45, .items = 301, .width = 24},
                                   LossLimits{.rows = 9, .items = 5, .width = 520}}) {
    const Case inputs(limits, 0.05F);
    const Results plain = inputs.plain(0);
    const Results found = full_softmax_with(&kernel, limits, inputs, limits.rows);
    const double error = 2 * rounding_of(DType::kBF16);
    EXPECT_LE(max_difference(found.losses, plain.losses), 1e-5 * (1 + max_abs(plain.losses)));
    EXPECT_LE(max_difference(found.user_gradient, plain.user_gradient),
              error * max_abs(plain.user_gradient));
    EXPECT_LE(max_difference(found.catalogue_gradient, plain.catalogue_gradient),
              error * max_abs(plain.catalogue_gradient));
  }
}

TEST(CpuFullSoftmax, PacksForBf16) {
  check_bf16_full_softmax(PlainKernel(DType::kBF16));
}

TEST(CpuFullSoftmax, Bf16ProductsAgreeWithFp32) {
  const MicroKernel* kernel = micro_kernel(DType::kBF16);
  if (kernel == nullptr) GTEST_SKIP() << "needs libxsmm and a processor with AVX512-BF16";
  check_bf16_full_softmax(*kernel);
}

TEST(CpuFullSoftmax, HasTheSameBitsOnAnyNumberOfThreads) {
  const LossLimits limits{.rows = 300, .items = 700, .width = 8};
  const Case inputs(limits, 0.05F);
  const int usual_threads = omp_get_max_threads();
  omp_set_num_threads(1);
  const Results alone = full_softmax_with(fastest_micro_kernel(), limits, inputs, limits.rows);
  omp_set_num_threads(3);
  EXPECT_TRUE(full_softmax_with(fastest_micro_kernel(), limits, inputs, limits.rows) == alone);
  omp_set_num_threads(usual_threads);
}

TEST(SampledSoftmax, HasTheSameBitsOnAnyNumberOfThreads) {
  const LossLimits limits{.rows = 300, .items = 101, .width = 24};
  const Case inputs(limits, 0.05F);
  Arena arena(Device::cpu());
  const SampledSoftmax loss(arena, Gemm(arena), limits, 50);
  const int usual_threads = omp_get_max_threads();
  omp_set_num_threads(1);
  const Results alone = inputs.run(arena, loss);
  omp_set_num_threads(3);
  EXPECT_TRUE(inputs.run(arena, loss) == alone);
  omp_set_num_threads(usual_threads);
}

TEST(SampledSoftmax, RefusesNoNegativesAndTooManyRows) {
  Arena arena(Device::cpu());
  const LossLimits limits{.rows = 10, .items = 5, .width = 8};
  EXPECT_THROW(SampledSoftmax(arena, Gemm(arena), limits, 0), InputError);
  const Case larger({.rows = 11, .items = 5, .width = 8}, 1);
  EXPECT_THROW(larger.run(arena, SampledSoftmax(arena, Gemm(arena), limits, 3)), InputError);
}

}  // namespace
}  // namespace hastu::ops
