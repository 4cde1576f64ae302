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

TEST_P(AdamW, ASparseUpdateIsTheDenseOneOnEachListedRow) {
  constexpr int kWidth = 8;
  const std::vector<int32_t> listed{5, -1, 256, 5, 0, 5, 17};
  const std::vector<float> rows = random_values(listed.size() * kWidth, 1, 0.01F);
  std::vector<float> gradient(kCount);
  for (size_t at = 0; at < rows.size(); ++at) {
    if (listed[at / kWidth] >= 0)
      gradient[size_t{kWidth} * listed[at / kWidth] + at % kWidth] += rows[at];
  }
  Optimizer dense(device()), sparse(device());
  dense.step(gradient, 0.5F);
  std::vector<float> expected = download_floats(device(), dense.buffers.master);
  const std::vector<float> before = random_values(kCount, 0);
  for (int at = 0; at < kCount; ++at) {
    if (std::ranges::count(listed, at / kWidth) == 0) expected[at] = before[at];
  }

  const auto as_table = [](const Tensor& flat) { return flat.reshape({kCount / kWidth, kWidth}); };
  const AdamWBuffers table{as_table(sparse.buffers.master), as_table(sparse.buffers.gradient),
                           as_table(sparse.buffers.first_moment),
                           as_table(sparse.buffers.second_moment)};
  const RowList list{array_on(sparse.arena, listed), std::ssize(listed)};
  const Tensor scratch = sparse.arena.zeros(DType::kI32, {kCount / kWidth});
  const Tensor listed_rows = floats_on(sparse.arena, DType::kF32, {list.count, kWidth}, rows);
  for (const float loss : {0.5F, NAN}) {  // the second step is skipped
    scatter_add_rows(device(), listed_rows, list, table.gradient);
    record_step(device(), floats_on(sparse.arena, DType::kF32, {1}, {loss}),
                array_on<int32_t>(sparse.arena, {1}), sparse.state);
    sparse_adamw(device(), kSettings, sparse.state, table, list, scratch);
    EXPECT_LE(max_difference(download_floats(device(), table.master), expected), 1e-6);
    EXPECT_EQ(max_abs(download_floats(device(), table.gradient)), 0);
  }

  gather_rows(device(), table.master, list, listed_rows);
  const std::vector<float> gathered = download_floats(device(), listed_rows);
  EXPECT_EQ(gathered[kWidth], 0);
  EXPECT_NEAR(gathered[2 * kWidth + 3], expected[256 * kWidth + 3], 1e-6);
}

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
