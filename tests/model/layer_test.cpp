#include <gmock/gmock.h>
#include <omp.h>

#include <cmath>
#include <numeric>

#include "core/error.h"
#include "model/layer_rig.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

using model::LayerConfig;
using model::LayerLimits;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr int kLongest = 150;

LayerConfig papers(int width, int heads, int head_dim) {
  return {.layers = 2,
          .width = width,
          .heads = heads,
          .head_dim = head_dim,
          .dropout = 0.2F,
          .divisor = kLongest,
          .position_entries = 2 * kLongest - 1,
          .time_buckets = 129};
}

LayerConfig nvidias(int width, int heads, int head_dim) {
  return {.layers = 2,
          .width = width,
          .heads = heads,
          .head_dim = head_dim,
          .learned_norms = true,
          .uvqk_bias = true,
          .projection_bias = false,
          .norm_epsilon = 1e-5F,
          .dropout = 0.2F,
          .uvqk_deviation = std::nullopt,
          .alpha = 1 / std::sqrt(static_cast<float>(head_dim)),
          .divisor = kLongest};
}

// A sequence's values depend on its length alone, whatever else is in the batch.
HostLayerBatch random_batch(const LayerConfig& config, const std::vector<int>& lengths) {
  HostLayerBatch batch{.offsets = {0}};
  for (const int length : lengths) {
    batch.offsets.push_back(batch.offsets.back() + length);
    for (auto [values, seed] :
         {std::pair{&batch.input, 2 * length}, {&batch.dout, 2 * length + 1}}) {
      const std::vector<float> own = random_values(size_t{1} * length * config.width, seed);
      values->insert(values->end(), own.begin(), own.end());
    }
    for (int position = 0; position < length; ++position) {
      batch.key_times.push_back(position * position);
      batch.query_times.push_back((position + 1) * (position + 1));
      batch.dropout_keys.push_back(RandomKey(length).child(position));
    }
  }
  return batch;
}

// Large enough that no part of the layer is negligible, and with no bias at zero.
NamedArrays random_weights(const LayerConfig& config) {
  NamedArrays weights;
  for (const model::ParameterSpec& spec : model::layer_parameters(config)) {
    const int64_t count = Tensor(nullptr, DType::kF32, spec.shape).elements();
    const float deviation = spec.shape.size() > 2 && spec.name.ends_with("weight")
                                ? 1 / std::sqrt(static_cast<float>(config.width))
                                : 0.5F;
    weights[spec.name] = {spec.shape, random_values(count, 1000 + weights.size(), deviation)};
  }
  return weights;
}

LayerLimits limits_for(const HostLayerBatch& batch, int spare_rows = 0) {
  return {batch.offsets.back() + spare_rows, static_cast<int>(batch.offsets.size()) - 1, kLongest};
}

NamedArrays run(const Device& device, const LayerConfig& config, const HostLayerBatch& batch,
                int spare_rows = 0) {
  LayerRig rig(device, config, batch, limits_for(batch, spare_rows));
  rig.set_weights(random_weights(config));
  return rig.run(batch.offsets.back() + spare_rows);
}

double norm_of(const std::vector<float>& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

// The error's length may be `tolerance` times that of the expected values, which are not all zero.
void expect_close(const std::vector<float>& got, std::vector<float> expected, double tolerance,
                  const std::string& name) {
  ASSERT_EQ(got.size(), expected.size()) << name;
  const double length = norm_of(expected);
  EXPECT_GT(length, 0) << name;
  for (size_t index = 0; index < got.size(); ++index) expected[index] -= got[index];
  EXPECT_LE(norm_of(expected), tolerance * length) << name;
}

void expect_close(const NamedArrays& got, const NamedArrays& expected, double tolerance) {
  for (const auto& [name, array] : expected) {
    expect_close(got.at(name).values, array.values, tolerance, name);
  }
}

// Each gradient against central differences of sum(out * dout), one element at a time.
void check_by_differences(const LayerConfig& config, HostLayerBatch batch) {
  const int rows = batch.offsets.back();
  NamedArrays weights = random_weights(config);
  LayerRig rig(Device::cpu(), config, batch, limits_for(batch));
  rig.set_weights(weights);
  const NamedArrays gradients = rig.run(rows);

  const auto check = [&](const std::string& name, std::vector<float>& values) {
    constexpr float kStep = 0x1p-9F;
    std::vector<float> slopes;
    for (float& value : values) {
      const auto loss_at = [&](float moved) {
        std::swap(value, moved);
        rig.set_weights(weights);
        rig.load(batch);
        std::swap(value, moved);
        rig.forward(rows);
        const std::vector<float> out = rig.output();
        return std::inner_product(out.begin(), out.end(), batch.dout.begin(), 0.0);
      };
      slopes.push_back(
          static_cast<float>((loss_at(value + kStep) - loss_at(value - kStep)) / (2 * kStep)));
    }
    expect_close(gradients.at(name).values, slopes, 2e-3, name);
  };
  check("input", batch.input);
  for (auto& [name, array] : weights) check(name, array.values);
}

TEST(LayerGradients, MatchFiniteDifferencesInThePapersBlock) {
  LayerConfig config = papers(6, 2, 3);
  config.divisor = 7;
  config.position_entries = 13;
  config.time_buckets = 12;
  check_by_differences(config, random_batch(config, {7, 0, 1, 4}));
}

TEST(LayerGradients, MatchFiniteDifferencesInNvidiasLayer) {
  for (const bool residual : {true, false}) {
    LayerConfig config = nvidias(9, 2, 3);
    config.divisor = 7;
    config.residual = residual;
    config.mask.target_group_size = 2;
    HostLayerBatch batch = random_batch(config, {7, 5});
    batch.contexts = {2, 0};
    batch.targets = {3, 1};
    check_by_differences(config, batch);
  }
}

class Layer : public OnDevice {
 protected:
  // Two runs of the same sums in another order. On a GPU that can move a rounding to bf16.
  double reordering_error() const { return device().is_cuda() ? 0x1p-7 : 1e-5; }
};
INSTANTIATE_TEST_SUITE_P(, Layer, kEachKernel, path_name);

using GpuLayer = OnDevice;
INSTANTIATE_TEST_SUITE_P(, GpuLayer, ::testing::Values("sm80", "sm90"), path_name);

// Two layers round to bf16 some thirty times in a row, each time by about 2^-9 of a value.
TEST_P(GpuLayer, MatchesTheCpu) {
  for (const LayerConfig& config :
       {papers(50, 1, 50), papers(50, 2, 25), papers(100, 3, 20), nvidias(32, 1, 16),
        nvidias(520, 4, 128), nvidias(136, 3, 100), nvidias(64, 6, 256), nvidias(200, 2, 200)}) {
    SCOPED_TRACE(::testing::Message()
                 << config.width << " wide, " << config.heads << " x " << config.head_dim);
    const HostLayerBatch batch = random_batch(config, {kLongest, 0, 1, 65, 90});
    expect_close(run(device(), config, batch, 100), run(Device::cpu(), config, batch), 0x1p-4);
  }
}

// On Hopper the UVQK GEMM is then that of ops/gemm/fused_gemm.h, and stores no u.
TEST_P(GpuLayer, MatchesTheCpuWithATileForEachMultiprocessor) {
  const LayerConfig config = nvidias(72, 2, 128);
  const int rows = device().gpu().multiprocessors / 8 * 256;
  const HostLayerBatch batch = random_batch(config, std::vector<int>(rows / kLongest, kLongest));
  expect_close(run(device(), config, batch), run(Device::cpu(), config, batch), 0x1p-4);
}

TEST_P(Layer, IgnoresPaddingRowsAndEarlierBatches) {
  for (const LayerConfig& config : {papers(50, 2, 25), nvidias(72, 3, 24)}) {
    HostLayerBatch earlier = random_batch(config, {kLongest, 140});
    std::ranges::fill(earlier.input, NAN);
    std::ranges::fill(earlier.dout, NAN);
    const HostLayerBatch batch = random_batch(config, {33, 70});

    LayerRig rig(device(), config, earlier, limits_for(earlier, 20));
    rig.set_weights(random_weights(config));
    const auto step = device().capture([&] {
      device().zero(rig.parameters().flat().gradient);
      rig.forward(300);
      rig.backward(300);
    });
    step();
    rig.load(batch);
    step();
    expect_close(rig.results(), run(device(), config, batch), reordering_error());
  }
}

TEST_P(Layer, AddsToGradientsUntilTheyAreCleared) {
  const LayerConfig config = papers(50, 1, 50);
  const HostLayerBatch batch = random_batch(config, {20, 45});
  LayerRig rig(device(), config, batch, limits_for(batch));
  rig.set_weights(random_weights(config));
  const NamedArrays once = rig.run(65);

  NamedArrays twice = once;
  for (auto& [name, array] : twice) {
    for (float& value : array.values) value *= name.starts_with("layers.") ? 2 : 1;
  }
  rig.load(batch);
  expect_close(rig.run(65), twice, reordering_error());
  device().zero(rig.parameters().flat().gradient);
  rig.load(batch);
  expect_close(rig.run(65), once, reordering_error());
}

TEST_P(Layer, GivesAUserTheSameOutputBesideALongerOne) {
  const LayerConfig config = papers(50, 2, 25);
  const std::vector<float> alone =
      run(device(), config, random_batch(config, {9})).at("out").values;
  const std::vector<float> both =
      run(device(), config, random_batch(config, {131, 9})).at("out").values;
  expect_close({both.end() - std::ssize(alone), both.end()}, alone, reordering_error(), "out");
}

TEST_P(Layer, DropsOnlyWithKeysAndNeedsNoSavedActivationsForInference) {
  for (LayerConfig config : {papers(50, 1, 50), nvidias(72, 3, 24)}) {
    config.layers = 3;
    HostLayerBatch batch = random_batch(config, {20, 45});
    const std::vector<float> dropped = run(device(), config, batch).at("out").values;
    LayerConfig no_dropout = config;
    no_dropout.dropout = 0;
    const std::vector<float> expected = run(device(), no_dropout, batch).at("out").values;
    EXPECT_GT(max_difference(dropped, expected), 0.1);

    batch.dropout_keys.clear();
    LayerRig rig(device(), config, batch, {65, 2, kLongest, false});
    rig.set_weights(random_weights(config));
    rig.forward(65);
    expect_close(rig.output(), expected, reordering_error(), "out");
    EXPECT_THROW(rig.backward(65), Error);
  }
}

// Contexts see the whole history, so a change to its end reaches them, in each layer alike.
TEST_P(Layer, UsesTheContextMaskInEveryLayer) {
  for (const int contexts : {0, 2}) {
    for (const int silent_layer : {0, 1}) {
      const LayerConfig config = nvidias(32, 2, 16);
      NamedArrays weights = random_weights(config);
      std::ranges::fill(
          weights.at(model::layer_parameter_name(silent_layer, "projection.weight")).values, 0);
      HostLayerBatch batch = random_batch(config, {6});
      batch.contexts = {contexts};
      LayerRig rig(device(), config, batch, limits_for(batch));
      rig.set_weights(weights);
      const NamedArrays before = rig.run(6);
      batch.input.back() += 8;
      rig.load(batch);
      const NamedArrays after = rig.run(6);
      for (int row = 0; row < 5; ++row) {
        const auto row_of = [&](const NamedArrays& results) {
          const float* first = &results.at("out").values[row * config.width];
          return std::vector<float>(first, first + config.width);
        };
        EXPECT_EQ(row_of(before) != row_of(after), row < contexts) << "row " << row;
      }
    }
  }
}

TEST(CpuLayer, GivesTheSameBitsOnAnyNumberOfThreads) {
  const int threads = omp_get_max_threads();
  for (const LayerConfig& config : {papers(50, 2, 25), nvidias(40, 2, 16)}) {
    const HostLayerBatch batch = random_batch(config, {kLongest, 149, 148, 147, 3, 99});
    omp_set_num_threads(1);
    const NamedArrays alone = run(Device::cpu(), config, batch);
    omp_set_num_threads(3);
    expect_close(run(Device::cpu(), config, batch), alone, 0);
  }
  omp_set_num_threads(threads);
}

TEST(CpuLayer, RefusesWhatItWasNotPlannedFor) {
  const LayerConfig config = papers(8, 1, 8);
  HostLayerBatch batch = random_batch(config, {3, 4});
  EXPECT_THAT(
      [&] {
        LayerRig(Device::cpu(), config, batch, {7, 1, kLongest}).forward(7);
      },
      ThrowsMessage<InputError>(HasSubstr("up to 7 rows in 1 sequences")));
  EXPECT_THAT(
      [&] {
        LayerRig(Device::cpu(), config, batch, {7, 2, 3}).forward(7);
      },
      ThrowsMessage<InputError>(HasSubstr("length 4")));
  batch.query_times.clear();
  EXPECT_THAT([&] { run(Device::cpu(), config, batch); },
              ThrowsMessage<InputError>(HasSubstr("time bias")));
  EXPECT_THAT([] { model::layer_parameters(papers(50, 0, 50)); },
              ThrowsMessage<InputError>(HasSubstr("number of heads")));
}

}  // namespace
}  // namespace hastu::test
