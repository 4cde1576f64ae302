#include "model/feature_rig.h"

#include "model/retrieval_rig.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

const std::string kTablePrefix = "table ";

void add_value(data::Feature& feature, uint32_t value) {
  feature.values.push_back(feature.ids.add(feature.name + std::to_string(value)));
}

model::NamedTable table(const char* name) {
  return {name, {.capacity = 1000, .initial_bound = 0.4F, .optimizer = embedding::Optimizer::kSgd}};
}

}  // namespace

data::Interactions featured_log(int32_t items, const std::vector<int>& lengths) {
  const TinyLog plain = random_log(items, lengths);
  data::Interactions log{.times = plain.times,
                         .actions = data::Feature{"action"},
                         .contexts = {{"city"}, {"age"}, {"city"}},
                         .tasks = {"click", "like", "share"}};
  for (const model::Window& window : plain.windows) {
    const RandomKey key = RandomKey(7).child(window.sample);
    log.user_ids.add("user" + std::to_string(window.sample));
    for (size_t context = 0; context < 3; ++context) {
      add_value(log.contexts[context], key.child(1).below(context, 4));
    }
    for (int event = 0; event <= window.length; ++event) {
      const int32_t item = plain.items[window.first + event];
      log.items.push_back(log.item_ids.add("item" + std::to_string(item)));
      log.labels.push_back(static_cast<int32_t>(key.below(event, 8)));
      add_value(*log.actions, log.labels.back());
    }
    log.offsets.push_back(std::ssize(log.items));
  }
  return log;
}

std::vector<model::Window> whole_windows(const data::Interactions& log,
                                         const model::ModelConfig& config) {
  std::vector<model::Window> windows(log.user_count());
  for (int32_t user = 0; user < log.user_count(); ++user) {
    const auto events = static_cast<int32_t>(log.length(user));
    const int32_t candidates =
        config.ranking ? std::min(config.ranking->max_candidates, events - 1) : 0;
    const int32_t length = events - (config.ranking ? candidates : 1);
    windows[user] = {log.offsets[user], length, user,
                     config.features->contexts_see_history ? length : 0, candidates};
  }
  return windows;
}

std::map<std::string, model::ModelConfig> feature_recipes() {
  model::ModelConfig base = smooth_config();
  base.max_history = 151;
  base.positions = 20;
  base.divisor = 25;
  base.variant = model::Variant::kNvidia;
  base.position_bias = false;
  base.time_bias = model::TimeBias::kNone;
  base.features = {.items = table("item"),
                   .actions = table("action"),
                   .context_tables = {table("age"), table("city")},
                   .contexts = {1, 0, 1}};

  model::ModelConfig candidates = base;
  candidates.features->contexts_see_history = true;
  candidates.ranking = {.widths = {13, 3}, .tasks = 3, .max_candidates = 5};

  model::ModelConfig classes = base;
  classes.features->item_width = 6;
  classes.features->context_width = 10;
  classes.features->time_encoding = true;
  classes.ranking = {.widths = {16, 9, 8},
                     .activation = model::Activation::kGelu,
                     .bias = false,
                     .max_candidates = 4,
                     .candidate_group = 2};
  classes.recompute_normed = classes.recompute_uvqk = true;

  model::ModelConfig bare = base;
  bare.width = 96;
  bare.head_dim = 40;
  bare.recompute_normed = bare.recompute_uvqk = true;
  bare.features = {.items = table("item")};
  bare.ranking = {.widths = {1}};

  model::ModelConfig projected = base;
  projected.features->item_width = projected.features->context_width = 12;
  return {{"candidates", candidates},
          {"classes", classes},
          {"bare", bare},
          {"retrieval", base},
          {"projected retrieval", projected}};
}

model::NamedArrays all_weights(const model::Model& model) {
  model::NamedArrays weights = model.export_weights();
  for (const auto& [name, snapshot] : model.export_tables()) {
    weights[kTablePrefix + name].values = snapshot.rows;
  }
  return weights;
}

void set_all_weights(model::Model& model, model::NamedArrays weights) {
  auto tables = model.export_tables();
  for (auto& [name, snapshot] : tables) {
    snapshot.rows = weights.extract(kTablePrefix + name).mapped().values;
  }
  model.import_tables(tables);
  model.import_weights(weights);
}

void enliven(model::Model& model, const data::Interactions& log) {
  const model::Events events(model.device(), log);
  model::Learner learner(model, events, {.batch_size = log.user_count(), .learning_rate = 0});
  learner.begin_epoch(0, whole_windows(log, model.config()));
  learner.queue_step();
  model.device().synchronize();
  model.import_weights(lively_weights(model.config()));
}

}  // namespace hastu::test
