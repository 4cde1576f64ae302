// Steps of models whose items and users have attributes, and whose events have types.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <string>

#include "data/items/attribute_reader.h"
#include "infer/score/item_index.h"
#include "model/combination_rig.h"
#include "model/feature_rig.h"
#include "ops/buffers.h"
#include "train/step/probe.h"

namespace hastu::test {
namespace {

// A column of each type, for so many rows that any of the tests' logs fits.
std::shared_ptr<const model::Attributes> some_attributes() {
  std::string csv = "item_id,shelf,tags,price,vector\n";
  for (int row = 0; row < 300; ++row) {
    csv += fmt::format("{},s{},t{}|u{},{},\"[{}, {}, {}]\"\n", row, row % 3, row % 4, row % 5,
                       row % 3 * 2.5, row % 7, row % 2, row % 5);
  }
  const ScratchFolder folder;
  model::Attributes attributes{data::read_attributes(folder.write("table.csv", csv))};
  attributes.lexicon = model::extended({}, attributes.table, 300);
  return std::make_shared<const model::Attributes>(std::move(attributes));
}

std::map<std::string, Task> tasks_with_attributes() {
  const std::map<std::string, Task> all = combined_tasks();
  std::map<std::string, Task> tasks;
  for (const char* name : {"dense with a context and summed actions; full",
                           "dense with a context and summed actions; catalogue", "dense ranking"}) {
    model::ModelConfig& config = (tasks[name] = all.at(name)).model;
    config.id_dropout = 0;  // whose draws follow the step
    config.schema.features.front().attributes = some_attributes();
    config.schema.features.back().attributes = some_attributes();
  }
  return tasks;
}

TEST(Attributes, HaveTrueGradients) {
  for (const auto& [name, task] : tasks_with_attributes()) {
    SCOPED_TRACE(name);
    expect_true_gradients(task.model, task.steps);
  }
}

using AttributesOnGpu = OnDevice;
INSTANTIATE_TEST_SUITE_P(, AttributesOnGpu, kGpuOnly, path_name);

TEST_P(AttributesOnGpu, HaveTheCpusGradients) {
  for (const auto& [name, task] : tasks_with_attributes()) {
    SCOPED_TRACE(name);
    expect_the_cpus_gradients(device(), task.model, task.steps);
  }
}

// On loading, and when an item's features are taken out again, as a posted change begins.
TEST_P(AttributesOnGpu, EnterRoundedItemsAsTheyDoAParameter) {
  const data::Interactions log = featured_log(45, {9});
  const model::ModelConfig config = fitted(
      tasks_with_attributes().at("dense with a context and summed actions; full").model, log);
  const NamedArrays weights = lively_weights(config);
  const auto vectors_with = [&](model::Start start) {
    model::Model model(device(), config, model::Use::kInference, nullptr, start);
    model.import_weights(streamed(weights));
    model.add_attributes(3, config.schema.item().attributes->table, 3, 2, /*sign=*/-1);
    Arena arena(device());
    infer::ItemIndex index(arena, model, log.item_ids, {.users = 1});
    index.refresh();
    return index.item_vectors(0, index.size());
  };
  EXPECT_LE(
      max_difference(vectors_with(model::Start::kRoundedZeros), vectors_with(model::Start::kZeros)),
      2e-4);
}

using EventTypes = OnDevice;
INSTANTIATE_TEST_SUITE_P(, EventTypes, kEachDevice, path_name);

TEST_P(EventTypes, AnEventPredictsTheNextTargetWithItsWeight) {
  data::Interactions log = TinyLog{
      .items = {0, 1, 2, 3, 4, 5, 6},
      .times = {0, 1, 2, 3, 3, 3, 4},
      .windows = {{0, 6}}}.interactions(7);
  log.actions = {.name = "action", .values = {0, 0, 1, 0, 2, 0, 1}};
  for (const char* action : {"view", "cart", "buy"}) log.actions->ids.add(action);
  model::ModelConfig config = smooth_config();
  config.schema = dense_items(7);
  config.baskets = true;
  config.event_types = {{"cart", "buy"}, {{"buy", 4}}};
  const model::Model model(device(), config, model::Use::kTraining);
  const model::Events events(device(), config, log);
  Arena arena(device());
  const model::BatchShape shape{1, 6, 6};
  const model::Encoder encoder(arena, model, shape, model::Use::kTraining);
  std::vector<ops::PlacedWindow> placed;
  encoder.place(events, std::vector<model::Window>{{0, 6}}, placed);
  encoder.load(events, bytes_on(arena, placed), RandomKey(1), shape);
  EXPECT_EQ(read_array(device(), encoder.batch().targets, 6), std::vector({2, 2, 4, 6, 6, 6}));
  EXPECT_EQ(read_array(device(), encoder.batch().weights, 6),
            std::vector({0.5F, 0.5F, 2.0F, 0.5F, 0.5F, 0.5F}));
}

}  // namespace
}  // namespace hastu::test
