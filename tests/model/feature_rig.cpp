#include "model/feature_rig.h"

#include <algorithm>

#include "model/retrieval_rig.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

const std::string kTablePrefix = "table ";

std::string kind_of(const std::string& column) {
  return column == "birthplace" ? "city" : column;
}

void add_value(data::Feature& feature, uint32_t value) {
  feature.values.push_back(feature.ids.add(kind_of(feature.name) + std::to_string(value)));
}

}  // namespace

data::Interactions featured_log(int32_t items, const std::vector<int>& lengths) {
  const TinyLog plain = random_log(items, lengths);
  data::Interactions log{.times = plain.times,
                         .actions = data::Feature{"action"},
                         .contexts = {{"city"}, {"age"}, {"birthplace"}},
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
    const bool knows_answers =
        config.contexts_see_history || (config.ranking && config.schema.sums());
    windows[user] = {log.offsets[user], length, user, knows_answers ? length : 0, candidates};
  }
  return windows;
}

model::Feature dense_feature(const std::string& name) {
  using model::Scope;
  const Scope scope = name == "item"     ? Scope::kItem
                      : name == "action" ? Scope::kEvent
                                         : Scope::kUser;
  return {.name = name, .scope = scope, .values = 1000};
}

model::Feature dynamic_feature(const std::string& name) {
  model::Feature feature = dense_feature(name);
  feature.storage = model::Storage::kDynamic;
  feature.table = {
      kind_of(name),
      {.capacity = 1000, .initial_bound = 0.4F, .optimizer = embedding::Optimizer::kSgd}};
  return feature;
}

model::Negatives usual_negatives(const model::ModelConfig& config) {
  return config.schema.item().is_dynamic() ? model::Negatives::kBatch
                                           : model::Negatives::kCatalogue;
}

std::map<std::string, model::ModelConfig> feature_recipes() {
  model::ModelConfig base = smooth_config();
  base.max_history = 151;
  base.positions = 20;
  base.divisor = 25;
  base.variant = model::Variant::kNvidia;
  base.position_bias = false;
  base.time_bias = model::TimeBias::kNone;
  base.schema.features = {dynamic_feature("item"), dynamic_feature("action"),
                          dynamic_feature("city"), dynamic_feature("age"),
                          dynamic_feature("birthplace")};

  model::ModelConfig candidates = base;
  candidates.contexts_see_history = true;
  candidates.ranking = {.widths = {13, 3}, .tasks = 3, .max_candidates = 5};

  model::ModelConfig classes = base;
  classes.schema.item_width = 6;
  classes.schema.context_width = 10;
  classes.time_encoding = true;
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
  bare.schema.features.resize(1);
  bare.ranking = {.widths = {1}};

  model::ModelConfig projected = base;
  projected.schema.item_width = projected.schema.context_width = 12;
  return {{"candidates", candidates},
          {"classes", classes},
          {"bare", bare},
          {"retrieval", base},
          {"projected retrieval", projected}};
}

NamedArrays all_weights(const model::Model& model) {
  NamedArrays weights = collected(model.export_weights());
  for (const auto& [name, snapshot] : model.export_tables()) {
    weights[kTablePrefix + name].values = snapshot.rows;
  }
  return weights;
}

void set_all_weights(model::Model& model, NamedArrays weights) {
  auto tables = model.export_tables();
  for (auto& [name, snapshot] : tables) {
    snapshot.rows = weights.extract(kTablePrefix + name).mapped().values;
  }
  model.import_tables(tables);
  model.import_weights(streamed(weights));
}

void enliven(model::Model& model, const data::Interactions& log) {
  const model::Events events(model.device(), model.config(), log);
  train::Learner learner(model, events,
                         {.batch_size = log.user_count(),
                          .negatives_from = usual_negatives(model.config()),
                          .learning_rate = 0});
  learner.begin_epoch(0, whole_windows(log, model.config()));
  learner.queue_step();
  model.device().synchronize();
  model.import_weights(streamed(lively_weights(model.config())));
}

}  // namespace hastu::test
