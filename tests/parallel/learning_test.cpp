// Models on several ranks against the same in one process, which each rank also runs.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>

#include "core/error.h"
#include "infer/window_scorer.h"
#include "model/combination_rig.h"
#include "model/feature_rig.h"
#include "model/retrieval_rig.h"
#include "parallel/ranks.h"

namespace hastu::test {
namespace {

using model::ModelConfig;
using model::Window;
using parallel::Collectives;

struct Shape {
  int ranks, parts;
};
constexpr Shape kShapes[] = {{2, 1}, {2, 2}, {4, 1}, {4, 2}, {4, 4}};

// In batches of 6, the last has one window, which leaves all but one replica idle.
const data::Interactions& log() {
  static const data::Interactions made = featured_log(
      45, {9, 3, 40, 2, 5, 7, 1, 1, 22, 4, 6, 2, 13, 3, 3, 8, 2, 30, 5, 5, 1, 11, 2, 6, 17});
  return made;
}

// Both devices' ways of running a layer, both blocks, and every kind of table and of loss.
std::map<std::string, ModelConfig> recipes() {
  std::map<std::string, ModelConfig> featured = feature_recipes();
  ModelConfig dense = smooth_config();
  ModelConfig wide = featured.at("bare");
  wide.head_dim = 128;

  ModelConfig counted = featured.at("candidates");
  counted.ranking->activation = model::Activation::kGelu;
  counted.schema.features[0].table.config.optimizer = embedding::Optimizer::kAdam;
  counted.schema.features[0].table.config.admission_threshold = 4;
  counted.schema.features[1].table.config.optimizer = embedding::Optimizer::kRowwiseAdagrad;

  std::map<std::string, ModelConfig> all{{"retrieval", dense},
                                         {"candidates", counted},
                                         {"classes", featured.at("classes")},
                                         {"wide", wide}};
  for (auto& [name, config] : all) config.heads = 4;
  return all;
}

std::vector<Window> windows_for(const ModelConfig& config) {
  return whole_windows(log(), config);
}

// A retrieval model's ranks, or a ranking model's logits.
std::vector<float> predictions_of(const Session& session, std::span<const Window> windows) {
  infer::WindowScorer scorer(session.model, log().item_ids);
  if (session.model.config().ranking) return scorer.logits(session.events, windows);
  const std::vector<int32_t> ranks = test::target_ranks(scorer, session.events, log(), windows);
  return {ranks.begin(), ranks.end()};
}

model::Snapshots whole_tables(const model::Model& model) {
  model::Snapshots tables = model.export_tables();
  if (model.mesh() == nullptr) return tables;
  for (auto& [name, table] : tables) table = test::whole_table(model.mesh()->world, table);
  return tables;
}

NamedArrays whole_weights(const model::Model& model) {
  NamedArrays weights = collected(model.export_weights());
  for (const auto& [name, table] : whole_tables(model))
    weights["table " + name].values = table.rows;
  return weights;
}

// All but the values, which are rounded differently.
model::Snapshots bookkeeping_of(const model::Model& model) {
  model::Snapshots tables = whole_tables(model);
  for (auto& [name, table] : tables) {
    table.rows = table.first_moments = table.second_moments = table.square_sums = {};
  }
  return tables;
}

struct Result {
  std::vector<float> losses;
  NamedArrays weights;
  std::map<std::string, embedding::Snapshot> bookkeeping;
  NamedArrays first_moments;
  int64_t steps;
};

Result trained(Session& session, int first_epoch, int epochs) {
  std::vector<float> losses;
  for (int epoch = first_epoch; epoch < first_epoch + epochs; ++epoch) {
    std::ranges::copy(session.epoch(epoch, windows_for(session.model.config())),
                      std::back_inserter(losses));
  }
  const store::OptimizerState state = state_of(session.model, session.learner);
  return {losses, whole_weights(session.model), bookkeeping_of(session.model),
          collected(state.first_moments), state.steps};
}

// A few roundings of fp32 a step, which Adam's division makes larger where a gradient is small.
constexpr double kLossError = 5e-6;
constexpr double kWeightError = 1e-4;  // relative, for each parameter

void expect_same(const Result& found, const Result& expected, bool with_tables) {
  EXPECT_LE(max_difference(found.losses, expected.losses), kLossError);
  expect_near(found.first_moments, expected.first_moments, 10 * kWeightError);
  EXPECT_EQ(found.steps, expected.steps);
  if (!with_tables) return;
  ASSERT_EQ(found.bookkeeping, expected.bookkeeping);
  expect_near(found.weights, expected.weights, kWeightError);
}

const model::StepConfig kSteps{.batch_size = 6, .negatives = 8, .learning_rate = 2e-3F};

model::StepConfig steps_for(const ModelConfig& config) {
  model::StepConfig steps = kSteps;
  steps.negatives_from = usual_negatives(config);
  return steps;
}

// Dynamic items under a softmax over the catalogue, which every replica then reads whole.
std::map<std::string, Task> catalogue_tasks() {
  std::map<std::string, Task> tasks = combined_tasks();
  std::erase_if(tasks, [](const auto& entry) {
    const auto& [config, steps] = entry.second;
    return config.ranking || !config.schema.item().is_dynamic() || !steps.reads_catalogue();
  });
  return tasks;
}

using OnRanksTraining = OnRanks;
INSTANTIATE_TEST_SUITE_P(OnRanks, OnRanksTraining, ::testing::Values("cpu"), path_name);

TEST_P(OnRanksTraining, FiftyStepsMatchOneProcess) {
  for (const auto& [name, config] : recipes()) {
    if (name == "wide") continue;  // which differs only on a GPU
    Session alone(device(), config, steps_for(config), log());
    const Result expected = trained(alone, 0, 10);
    ASSERT_EQ(expected.losses.size(), 50U);
    for (const auto [ranks, parts] : kShapes) {
      if (ranks > all_ranks().size()) continue;
      SCOPED_TRACE(fmt::format("{} on {} ranks in {} parts", name, ranks, parts));
      const Layout layout(device(), ranks, parts);
      Session shared(device(), config, steps_for(config), log(), &layout.mesh);
      const Result found = trained(shared, 0, 10);
      expect_same(found, expected, layout.is_first());

      // Every rank has the first one's bits.
      for (const auto& [parameter, array] : collected(shared.model.export_weights())) {
        const std::vector<float> all = layout.world->all_gather(array.values);
        EXPECT_TRUE(std::equal(array.values.begin(), array.values.end(), all.begin())) << parameter;
      }
    }
  }
}

TEST_P(OnRanksTraining, DynamicItemsUnderASoftmaxOverTheCatalogueMatchOneProcess) {
  for (auto [name, task] : catalogue_tasks()) {
    task.steps.batch_size = kSteps.batch_size;
    task.steps.learning_rate = kSteps.learning_rate;
    task.model.schema.features[0].table.config.optimizer = embedding::Optimizer::kAdam;
    Session alone(device(), task.model, task.steps, log());
    const Result expected = trained(alone, 0, 2);
    for (const auto [ranks, parts] : {Shape{4, 1}, Shape{4, 2}}) {
      SCOPED_TRACE(fmt::format("{} on {} ranks in {} parts", name, ranks, parts));
      const Layout layout(device(), ranks, parts);
      Session shared(device(), task.model, task.steps, log(), &layout.mesh);
      Result found = trained(shared, 0, 2);
      if (layout.is_first()) {
        // An item occurs once for each replica that has a batch: all in four steps, one in the
        // fifth.
        std::vector<int64_t>& frequencies = found.bookkeeping.at("item").frequencies;
        EXPECT_THAT(frequencies, ::testing::Each(2 * (4 * ranks / parts + 1)));
        frequencies = expected.bookkeeping.at("item").frequencies;
      }
      expect_same(found, expected, layout.is_first());
    }
  }
}

// Mixed negatives are those of a replica's windows, so a batch of one is as in one process.
TEST_P(OnRanksTraining, ShardedItemsMatchOneProcess) {
  ModelConfig config = recipes().at("retrieval");
  config.shards_items = true;
  model::StepConfig full = kSteps, mixed = kSteps;
  full.loss = model::Loss::kFullSoftmax;
  mixed.negatives_from = model::Negatives::kMixed;
  mixed.batch_size = 1;
  for (const model::StepConfig& steps : {full, mixed}) {
    Session alone(device(), config, steps, log());
    const Result expected = trained(alone, 0, 2);
    const std::vector<Window> windows = windows_for(config);
    for (const auto [ranks, parts] : {Shape{2, 2}, Shape{4, 1}, Shape{4, 2}}) {
      SCOPED_TRACE(
          fmt::format("batches of {} on {} ranks in {} parts", steps.batch_size, ranks, parts));
      const Layout layout(device(), ranks, parts);
      Session shared(device(), config, steps, log(), &layout.mesh);
      EXPECT_LE(shared.model.own_item_rows().master.size(0),
                ops::catalogue_rows(ceil_div(log().item_count(), ranks / parts)));
      expect_same(trained(shared, 0, 2), expected, true);
      shared.model.import_weights(alone.model.export_weights());
      EXPECT_EQ(predictions_of(shared, windows), predictions_of(alone, windows));
    }
  }
}

TEST_P(OnRanksTraining, AShardedSearchFindsTheSameItems) {
  ModelConfig config = recipes().at("retrieval");
  config.shards_items = true;
  const Layout layout(device(), 4, 1);
  const infer::Predictions predictions = infer::predictions_of(log(), windows_for(config), false);
  const auto ranks_on = [&](const parallel::Mesh* mesh, const infer::Allowed& allowed) {
    const Session session(device(), config, {.loss = model::Loss::kFullSoftmax}, log(), mesh);
    const infer::Ranks ranks =
        infer::WindowScorer(session.model, log().item_ids)
            .rank(session.events, predictions, model::Removed::kHistory, nullptr, 20, allowed);
    return std::pair(ranks.of_targets, ranks.best);
  };
  const auto some = std::make_shared<infer::ItemSet>(log().item_count());
  for (int32_t item = 0; item < log().item_count(); item += 3) some->insert(item);
  for (const infer::Allowed& allowed : {infer::Allowed(), infer::Allowed(some)}) {
    EXPECT_EQ(ranks_on(&layout.mesh, allowed), ranks_on(nullptr, allowed));
  }
}

TEST_P(OnRanksTraining, NegativesFromTheBatchAreThoseOfAReplica) {
  const ModelConfig config = feature_recipes().at("projected retrieval");
  Session alone(device(), config, steps_for(config), log());
  const Result expected = trained(alone, 0, 10);

  const Layout one_replica(device(), 2, 2);
  Session split(device(), config, steps_for(config), log(), &one_replica.mesh);
  expect_same(trained(split, 0, 10), expected, one_replica.is_first());

  const Layout two_replicas(device(), 2, 1);
  Session shared(device(), config, steps_for(config), log(), &two_replicas.mesh);
  const Result found = trained(shared, 0, 10);
  EXPECT_LT(found.losses[45], found.losses[0]);
  if (two_replicas.is_first()) {
    EXPECT_EQ(found.bookkeeping, expected.bookkeeping);
  }
}

// One window leaves all but one replica with no batch, and their shards still have to answer.
TEST_P(OnRanksTraining, EveryRankGetsAllPredictions) {
  std::map<std::string, ModelConfig> all = recipes();
  all["dynamic retrieval"] = feature_recipes().at("projected retrieval");
  for (const auto& [name, config] : all) {
    Session alone(device(), config, steps_for(config), log());
    trained(alone, 0, 1);
    const Layout layout(device(), 4, name == "classes" || name == "retrieval" ? 2 : 1);
    Session shared(device(), config, steps_for(config), log(), &layout.mesh);
    shared.model.import_weights(alone.model.export_weights());
    shared.model.import_tables(alone.model.export_tables());
    const std::vector<Window> windows = windows_for(config);
    for (const size_t count : {windows.size(), size_t{1}, size_t{0}}) {
      const auto some = std::span(windows).first(count);
      EXPECT_LE(max_difference(predictions_of(shared, some), predictions_of(alone, some)), 1e-5)
          << name << ", " << count;
    }
  }
}

TEST_P(OnRanksTraining, AnOverflowOnOneRankSkipsTheStepOnAll) {
  ModelConfig config = recipes().at("candidates");
  config.precision = model::Precision::kFloat16;
  const Layout layout(device(), 4, 2);
  Session shared(device(), config, steps_for(config), log(), &layout.mesh);
  const NamedArrays before = collected(shared.model.export_weights());
  if (layout.world->rank() == 1) {  // a head that the first part does not have
    const Tensor gradient = shared.model.parameters().at("layers.0.uvqk.weight").gradient;
    *gradient.data<float>() = INFINITY;
  }
  const std::vector<Window> windows = windows_for(config);
  shared.epoch(0, std::span(windows).first(6));
  const store::OptimizerState state = shared.learner.export_state();
  EXPECT_EQ(state.steps, 0);
  EXPECT_EQ(state.loss_scale, ops::LossScale::kInitial / 2);
  expect_near(collected(shared.model.export_weights()), before, 0);
}

TEST_P(OnRanksTraining, ImpossibleLayoutsAreRefused) {
  using ::testing::HasSubstr;
  using ::testing::ThrowsMessage;
  EXPECT_THAT([&] { const Layout layout(device(), 2, 3); },
              ThrowsMessage<InputError>(HasSubstr("size of 3 does not divide the 2 ranks")));
  const Layout layout(device(), 2, 2);
  ModelConfig config = smooth_config();
  config.heads = 3;
  EXPECT_THAT(
      [&] { const model::Model model(device(), config, model::Use::kTraining, &layout.mesh); },
      ThrowsMessage<InputError>(HasSubstr("a divisor of the heads, got 2 for 3")));
}

// The sharded GPU code against the unsharded, by the gradients of one batch and of one window.
class OnRanksGradients : public OnRanks {
 protected:
  // SGD at a rate of 1 moves each weight by its gradient.
  NamedArrays gradients_of(const Task& task, size_t count, const parallel::Mesh* mesh) {
    const ModelConfig& config = task.model;
    Session session(device(), config,
                    {.batch_size = 25,
                     .loss = task.steps.loss,
                     .negatives = 8,
                     .optimizer = model::DenseOptimizer::kSgd,
                     .learning_rate = 0},
                    log(), mesh);
    session.model.import_weights(streamed(lively_weights(session.model.config())));
    const std::vector<Window> windows = windows_for(config);
    session.epoch(0, windows);  // gives every key its row
    const NamedArrays before = whole_weights(session.model);
    session.learner.set_learning_rate(1);
    session.epoch(1, std::span(windows).last(count));
    NamedArrays moves = whole_weights(session.model);
    for (auto& [name, move] : moves) {
      std::ranges::transform(move.values, before.at(name).values, move.values.begin(),
                             std::minus());
    }
    return moves;
  }

  void expect_gradients(const Layout& layout, double error) {
    std::map<std::string, Task> tasks;
    for (const auto& [name, config] : recipes()) tasks[name] = {config};
    tasks["candidates"].model.schema = feature_recipes().at("candidates").schema;  // SGD
    tasks["full softmax"] = combined_tasks().at("dynamic items among dense features; full");
    tasks["sharded items"] = combined_tasks().at("dense with summed actions; full");
    tasks["sharded items"].model.shards_items = true;
    for (const auto& [name, task] : tasks) {
      SCOPED_TRACE(fmt::format("{} on {} ranks in {} parts", name, layout.world->size(),
                               layout.mesh.tensor_parallel.size()));
      for (const size_t count : {25, 1}) {
        const NamedArrays found = gradients_of(task, count, &layout.mesh);
        if (layout.is_first()) expect_near(found, gradients_of(task, count, nullptr), error);
      }
    }
  }
};
INSTANTIATE_TEST_SUITE_P(OnRanks, OnRanksGradients, kEachDevice, path_name);

// bf16 has 8 bits, and split heads round each rank's term before the sum.
TEST_P(OnRanksGradients, RanksThatShareADeviceMatchOneProcess) {
  for (const auto [ranks, parts] : {Shape{2, 1}, Shape{2, 2}, Shape{4, 2}}) {
    if (ranks > all_ranks().size()) continue;
    expect_gradients(Layout(device(), ranks, parts), device().is_cuda() ? 0.05 : 1e-3);
  }
}

TEST_P(OnRanksGradients, NcclOnOneRankMatchesNone) {
  if (!device().is_cuda()) GTEST_SKIP() << "NCCL is for GPUs";
  const Layout layout(device(), 1, 1, Collectives::kNccl);
  expect_gradients(layout, 0.01);
}

}  // namespace
}  // namespace hastu::test
