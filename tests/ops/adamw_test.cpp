#include "ops/optim/adamw.h"

#include "ops/buffers.h"

namespace hastu::ops {
namespace {

using namespace test;

constexpr int kCount = 2056;
constexpr float kRate = 0.01F;
constexpr AdamWSettings kSettings{
    .beta1 = 0.9F, .beta2 = 0.98F, .epsilon = 1e-3F, .weight_decay = 0.1F};

struct Optimizer {
  explicit Optimizer(const Device& device) : arena(device) {
    buffers.master = floats_on(arena, DType::kF32, {kCount}, random_values(kCount, 0));
    buffers.gradient = arena.zeros(DType::kF32, {kCount});
    buffers.first_moment = arena.zeros(DType::kF32, {kCount});
    buffers.second_moment = arena.zeros(DType::kF32, {kCount});
    buffers.working = device.is_cuda() ? arena.zeros(DType::kBF16, {kCount}) : buffers.master;
    state = array_on<StepState>(arena, {{.control = {.learning_rate = kRate}}});
  }

  // On a batch of 3,000 rows with this loss each.
  StepState step(const std::vector<float>& gradient, float loss) {
    const Device& device = arena.device();
    upload(device, gradient, buffers.gradient);
    record_step(device, floats_on(arena, DType::kF32, {3000}, std::vector<float>(3000, loss)),
                array_on<int32_t>(arena, {3000}), state);
    adamw(device, kSettings, state, buffers);
    EXPECT_EQ(max_abs(download_floats(device, buffers.gradient)), 0);
    return read_array(device, state, 1)[0];
  }

  Arena arena;
  AdamWBuffers buffers;
  StepState* state;
};

using AdamW = OnDevice;
INSTANTIATE_TEST_SUITE_P(, AdamW, kEachDevice, path_name);

TEST_P(AdamW, MatchesThePlainFormula) {
  Optimizer optimizer(device());
  std::vector<float> weights = random_values(kCount, 0), first(kCount), second(kCount);
  for (int step = 1; step <= 4; ++step) {
    const auto gradient = random_values(kCount, step, 0.01F);
    for (int at = 0; at < kCount; ++at) {
      first[at] = 0.9 * first[at] + 0.1 * gradient[at];
      second[at] = 0.98 * second[at] + 0.02 * gradient[at] * gradient[at];
      weights[at] -= kRate * (0.1 * weights[at] +
                              first[at] / (1 - std::pow(0.9, step)) /
                                  (std::sqrt(second[at] / (1 - std::pow(0.98, step))) + 1e-3));
    }
    const StepState state = optimizer.step(gradient, 0.5F);
    EXPECT_EQ(state.steps, step);
    EXPECT_EQ(state.tally.tokens, 3000 * step);
    EXPECT_EQ(state.tally.sum, 1500 * step);
  }
  expect_close(device(), optimizer.buffers.master, weights, "the weights");
  expect_close(device(), optimizer.buffers.working, weights, "the working copy");
  expect_close(device(), optimizer.buffers.first_moment, first, "the first moment");
  expect_close(device(), optimizer.buffers.second_moment, second, "the second moment");
}

TEST_P(AdamW, NothingMovesFromTheFirstNonFiniteLossOn) {
  for (const float bad_loss : {NAN, INFINITY}) {
    Optimizer optimizer(device());
    const auto gradient = random_values(kCount, 1);
    EXPECT_EQ(optimizer.step(gradient, 1).diverged_at, 0);
    const auto weights = download_floats(device(), optimizer.buffers.master);
    optimizer.step(gradient, bad_loss);
    const StepState state = optimizer.step(gradient, 1);
    EXPECT_EQ(state.diverged_at, 2);
    EXPECT_EQ(state.steps, 1);
    EXPECT_EQ(download_floats(device(), optimizer.buffers.master), weights);
  }
}

TEST(LossScale, HalvesAtAnOverflowAndDoublesAfterGoodSteps) {
  StepState state{.scale = {.adapts = true, .value = 4, .overflowed = 1}};
  state.record(1, 1);
  EXPECT_EQ(state.control.skipped, 1);
  EXPECT_EQ(state.steps, 0);
  for (int step = 0; step < LossScale::kStepsToDouble; ++step) {
    EXPECT_EQ(state.scale.value, 2);
    state.record(1, 1);
    EXPECT_EQ(state.control.skipped, 0);
    EXPECT_EQ(state.control.gradient_scale, 0.5F);
  }
  EXPECT_EQ(state.scale.value, 4);
  for (int step = 0; step < 3; ++step) {
    EXPECT_EQ(state.diverged_at, 0);
    state.scale.overflowed = 1;
    state.record(1, 1);
  }
  EXPECT_EQ(state.diverged_at, LossScale::kStepsToDouble + 1) << "no scale is left to halve";
}

}  // namespace
}  // namespace hastu::ops
