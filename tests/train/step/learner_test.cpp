#include "train/step/learner.h"

#include <omp.h>

#include <cmath>

#include "core/error.h"
#include "infer/window_scorer.h"
#include "model/retrieval_rig.h"
#include "support/fixtures.h"

namespace hastu::train {
namespace {

using namespace model;
using namespace test;

NamedArrays weights_of(const Training& training) {
  return collected(training.model.export_weights());
}

NamedArrays first_moments_of(const Training& training) {
  return collected(state_of(training.model, training.learner).first_moments);
}

// Steps that move nothing, and leave their gradient as the first moment.
StepConfig probing(Loss loss, int batch_size) {
  return {.batch_size = batch_size, .loss = loss, .negatives = 40, .learning_rate = 0, .beta1 = 0};
}

const std::vector<std::pair<Variant, Loss>> kRecipes{{Variant::kPaper, Loss::kSampledSoftmax},
                                                     {Variant::kPaper, Loss::kFullSoftmax},
                                                     {Variant::kNvidia, Loss::kSampledSoftmax}};

TEST(Learner, GradientsMatchFiniteDifferences) {
  for (const auto& [variant, loss] : kRecipes) {
    ModelConfig config = smooth_config();
    config.variant = variant;
    config.max_history = config.positions = 12;
    const TinyLog log = random_log(config.schema.item().values, {12, 1, 7});
    const NamedArrays weights = lively_weights(config);
    Training training(Device::cpu(), config, probing(loss, 4), log);
    training.model.import_weights(streamed(weights));
    training.epoch(0, log.windows);
    expect_slopes(weights, first_moments_of(training), [&](const NamedArrays& at) {
      training.model.import_weights(streamed(at));
      return training.epoch(0, log.windows);
    });
  }
}

void expect_resumes_bit_for_bit(const StepConfig& steps) {
  const ModelConfig config = smooth_config();
  const TinyLog log = random_log(config.schema.item().values, {150, 99, 3, 70, 1, 140, 33});
  const int usual_threads = omp_get_max_threads();
  omp_set_num_threads(1);
  Training unbroken(Device::cpu(), config, steps, log);
  unbroken.epoch(0, log.windows);

  omp_set_num_threads(3);
  Training before(Device::cpu(), config, steps, log);
  before.epoch(0, std::span(log.windows).first(3));
  Training after(Device::cpu(), config, steps, log);
  after.model.import_weights(before.model.export_weights());
  after.learner.import_state(state_of(before.model, before.learner));
  after.epoch(0, std::span(log.windows).subspan(3));
  omp_set_num_threads(usual_threads);

  EXPECT_EQ(after.learner.export_state().steps, 3);
  expect_near(weights_of(after), weights_of(unbroken), 0);
}

TEST(Learner, ResumesBitForBitOnAnyNumberOfThreads) {
  expect_resumes_bit_for_bit({.batch_size = 3});
  expect_resumes_bit_for_bit({.batch_size = 3, .negatives_from = Negatives::kMixed});
}

TEST(Learner, ManyMixedNegativesGiveTheFullSoftmaxsGradient) {
  ModelConfig config = smooth_config();
  config.input_dropout = config.layer_dropout = 0;
  const TinyLog log = random_log(config.schema.item().values, {12, 1, 7});
  const auto gradients_with = [&](const StepConfig& steps) {
    Training training(Device::cpu(), config, steps, log);
    training.model.import_weights(streamed(lively_weights(config)));
    training.epoch(0, log.windows);
    return first_moments_of(training);
  };
  StepConfig mixed = probing(Loss::kSampledSoftmax, 3);
  mixed.negatives = 1 << 16;
  mixed.negatives_from = Negatives::kMixed;
  expect_near(gradients_with(mixed), gradients_with(probing(Loss::kFullSoftmax, 3)), 0.05);
}

TEST(Learner, AStepWithMixedNegativesChangesOnlyTheRowsThatItReads) {
  ModelConfig config = smooth_config();
  config.schema = dense_items(5000);
  const TinyLog log = random_log(5000, {12, 1, 7});
  Training training(
      Device::cpu(), config,
      {.batch_size = 3, .negatives = 16, .negatives_from = Negatives::kMixed, .weight_decay = 0.1F},
      log);
  const std::vector<float> before = weights_of(training).at("item_embedding.weight").values;
  training.epoch(0, log.windows);
  const std::vector<float> after = weights_of(training).at("item_embedding.weight").values;
  int changed = 0;
  for (size_t first = 0; first < after.size(); first += config.width) {
    changed += after[first] != before[first] ? 1 : 0;
  }
  EXPECT_EQ(changed, 23 + 8);  // the events' items, and the uniform negatives
}

TEST(Learner, StartsFromThePapersDeviations) {
  const NamedArrays weights = collected(
      Model(Device::cpu(), {.schema = dense_items(1000)}, Use::kInference).export_weights());
  const auto deviation = [&](const char* name) {
    const std::vector<float>& values = weights.at(name).values;
    return std::sqrt(dot(values, values) / static_cast<double>(values.size()));
  };
  EXPECT_NEAR(deviation("item_embedding.weight"), 0.02 * 0.8796, 3e-4);  // less, by truncation
  EXPECT_LE(max_abs(weights.at("item_embedding.weight").values), 0.04F);
  EXPECT_NEAR(deviation("position_embedding.weight"), 0.0875, 3e-3);
  EXPECT_EQ(weights.at("layers.1.position_bias").shape, Shape{421});
}

TEST(Learner, RefusesWhatItCannotTrainOn) {
  const Device cpu = Device::cpu();
  const ModelConfig config = smooth_config();
  const TinyLog log = random_log(config.schema.item().values, {200});
  Training training(cpu, config, {.batch_size = 1}, log);
  for (const Window window : {Window{0, 0}, {0, 151}, {-1, 5}, {196, 5}}) {
    EXPECT_THROW(training.learner.begin_epoch(0, std::span(&window, 1)), InputError);
  }
  EXPECT_THROW(training.learner.queue_step(), Error);

  const std::vector<Window> valid{{0, 5}};
  const TinyLog foreign = random_log(1000, {200}),
                timeless{.items = log.items, .windows = log.windows};
  EXPECT_THROW(Training(cpu, config, {.batch_size = 1}, foreign).epoch(0, valid), InputError);
  EXPECT_THROW(Training(cpu, config, {.batch_size = 1}, timeless).epoch(0, valid), InputError);
  for (const StepConfig steps :
       {StepConfig{.batch_size = 0}, {.learning_rate = NAN}, {.beta2 = 1}, {.epsilon = 0}}) {
    EXPECT_THROW(Training(cpu, config, steps, log), InputError);
  }
  for (const ModelConfig& bad : {ModelConfig{.schema = dense_items(0)},
                                 {.schema = dense_items(5), .positions = 0},
                                 {.schema = dense_items(5), .width = 0},
                                 {.schema = dense_items(5), .temperature = 0}}) {
    EXPECT_THROW(Model(cpu, bad, Use::kTraining), InputError);
  }
  Model frozen(cpu, config, Use::kInference);
  EXPECT_THROW(Learner(frozen, training.events, {}), Error);
}

using Learning = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Learning, kEachKernel, path_name);

TEST_P(Learning, AtRateZeroARepeatedBatchHasTheSameGradient) {
  const ModelConfig config = smooth_config();
  const TinyLog log = random_log(config.schema.item().values, {30, 5, 77});
  Training training(device(), config, probing(Loss::kSampledSoftmax, 3), log);
  const NamedArrays weights = weights_of(training);
  const double loss = training.epoch(0, log.windows);
  const NamedArrays gradients = first_moments_of(training);
  EXPECT_NEAR(training.epoch(0, log.windows), loss, 1e-5);
  expect_near(first_moments_of(training), gradients,
              device().is_cuda() ? 1e-2 : 0);  // a GPU's atomics add in any order
  expect_near(weights_of(training), weights, 0);
  EXPECT_NE(training.epoch(1, log.windows), loss) << "another epoch makes other draws";
}

TEST_P(Learning, TheLossDoesNotDependOnTheBatching) {
  const ModelConfig config = smooth_config();
  const TinyLog log = random_log(config.schema.item().values, {30, 150, 1, 77, 64});
  const auto loss_with = [&](int batch_size, const std::vector<Window>& windows) {
    Training training(device(), config, probing(Loss::kSampledSoftmax, batch_size), log);
    training.model.import_weights(streamed(lively_weights(config)));
    return training.epoch(0, windows);
  };
  EXPECT_NEAR(loss_with(1, log.windows), loss_with(4, {log.windows.rbegin(), log.windows.rend()}),
              device().is_cuda() ? 1e-3 : 1e-6);
}

TEST_P(Learning, OneStepMovesEveryParameter) {
  for (const Variant variant : {Variant::kPaper, Variant::kNvidia}) {
    const ModelConfig config{.schema = dense_items(45), .variant = variant};
    const TinyLog log = random_log(config.schema.item().values, {30, 5});
    Training training(device(), config, {.batch_size = 2}, log);
    const NamedArrays before = weights_of(training);
    training.epoch(0, log.windows);
    for (const auto& [name, after] : weights_of(training)) {
      EXPECT_NEAR(max_difference(after.values, before.at(name).values), 1e-3, 1e-4) << name;
    }
  }
}

TEST_P(Learning, ATinyLogIsMemorised) {
  const ModelConfig config{.schema = dense_items(200)};
  const TinyLog log = random_log(config.schema.item().values, std::vector(8, 6));
  Training training(device(), config, {.batch_size = 8}, log);
  for (int epoch = 0; epoch < 200; ++epoch) training.epoch(epoch, log.windows);
  infer::WindowScorer scorer(training.model, log.interactions(200).item_ids);
  EXPECT_EQ(target_ranks(scorer, training.events, log.interactions(200), log.tests()),
            std::vector(8, 1));
}

TEST_P(Learning, DivergenceIsReportedWithItsStep) {
  const ModelConfig config = smooth_config();
  const TinyLog log = random_log(config.schema.item().values, {9, 9, 9, 9});
  Training training(device(), config, {.batch_size = 1}, log);
  training.learner.begin_epoch(0, log.windows);
  training.learner.queue_step();
  training.learner.set_learning_rate(1e30F);
  while (training.learner.steps_left() > 0) training.learner.queue_step();
  EXPECT_EQ(training.learner.progress().diverged_at, 3);
  EXPECT_EQ(training.learner.export_state().steps, 2);
}

using LearningOnGpu = OnDevice;
INSTANTIATE_TEST_SUITE_P(, LearningOnGpu, testing::Values("sm80", "sm90"), path_name);

// Batches of four: full, then in smaller buckets, then an earlier graph on new data, then short.
const std::vector<int> kLengths{150, 150, 150, 150, 1, 64, 65, 9,   129,
                                30,  128, 17,  40,  3, 90, 77, 100, 20};

TEST_P(LearningOnGpu, LossAndGradientsMatchTheCpus) {
  struct Sizes {
    int items, width, heads, head_dim;
  };
  // The paper's two shapes, the second with atomics for the items' gradients, and a wide layer.
  for (const Sizes sizes : {Sizes{45, 50, 1, 50}, {5000, 50, 2, 25}, {300, 96, 2, 40}}) {
    for (const auto& [variant, loss] : kRecipes) {
      ModelConfig config = smooth_config();
      config.schema = dense_items(sizes.items);
      config.width = sizes.width;
      config.heads = sizes.heads;
      config.head_dim = sizes.head_dim;
      config.variant = variant;
      const TinyLog log = random_log(config.schema.item().values, kLengths);
      Training gpu(device(), config, probing(loss, 4), log);
      Training cpu(Device::cpu(), config, probing(loss, 4), log);
      gpu.model.import_weights(streamed(lively_weights(config)));
      cpu.model.import_weights(streamed(lively_weights(config)));
      for (size_t first = 0; first < log.windows.size(); first += 4) {
        SCOPED_TRACE(testing::Message()
                     << sizes.items << " items, variant " << static_cast<int>(variant) << ", loss "
                     << static_cast<int>(loss) << ", windows from " << first);
        const auto batch =
            std::span(log.windows).subspan(first, std::min<size_t>(4, log.windows.size() - first));
        EXPECT_NEAR(gpu.epoch(0, batch), cpu.epoch(0, batch), 5e-3);
        expect_near(first_moments_of(gpu), first_moments_of(cpu), 0.05);
      }
    }
  }
}

TEST_P(LearningOnGpu, TheLossFallsAsOnTheCpu) {
  const ModelConfig config{.schema = dense_items(300)};
  const TinyLog log = random_log(config.schema.item().values, kLengths);
  Training gpu(device(), config, {.batch_size = 4}, log);
  Training cpu(Device::cpu(), config, {.batch_size = 4}, log);
  for (int epoch = 0; epoch < 6; ++epoch) {
    const double expected = cpu.epoch(epoch, log.windows);
    EXPECT_NEAR(gpu.epoch(epoch, log.windows), expected, 0.01 * expected) << "epoch " << epoch;
  }
}

}  // namespace
}  // namespace hastu::train
