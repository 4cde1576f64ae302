#include "model/combination_rig.h"

#include <utility>
#include <vector>

#include "model/feature_rig.h"
#include "model/retrieval_rig.h"

namespace hastu::test {
namespace {

using model::TimeBias;

model::Feature summed(model::Feature feature) {
  feature.combine = model::Combine::kSum;
  return feature;
}

model::Feature dynamic_catalogue() {
  model::Feature item = dynamic_feature("item");
  item.table.holds_every_key = true;
  return item;
}

// Long windows have more tokens than it has positions.
model::ModelConfig reading(std::vector<model::Feature> features, TimeBias time_bias) {
  model::ModelConfig config = smooth_config();
  config.schema = {.features = std::move(features)};
  config.max_history = 151;
  config.positions = 100;
  config.time_bias = time_bias;
  return config;
}

model::ModelConfig with_projections(model::ModelConfig config) {
  config.schema.item_width = 12;
  config.schema.context_width = 10;
  return config;
}

model::ModelConfig with_head(model::ModelConfig config, model::Variant variant, int candidates) {
  config.variant = variant;
  config.position_bias = false;
  config.ranking = {.widths = {13, 3},
                    .activation = model::Activation::kGelu,
                    .tasks = 3,
                    .max_candidates = candidates};
  return config;
}

}  // namespace

std::map<std::string, model::ModelConfig> retrieval_combinations() {
  const auto dense = dense_feature;
  const auto dynamic = dynamic_feature;
  constexpr TimeBias kOwn = TimeBias::kOwnEvent, kNext = TimeBias::kNextEvent;
  return {
      {"dense with action tokens", reading({dense("item"), dense("action")}, kOwn)},
      {"dense with summed actions", reading({dense("item"), summed(dense("action"))}, kNext)},
      {"dense with contexts and action tokens",
       reading({dense("item"), dense("action"), dense("city"), dense("age")}, kNext)},
      {"dense with a context and summed actions",
       reading({dense("item"), summed(dense("action")), dense("age")}, kOwn)},
      {"dynamic items alone", reading({dynamic_catalogue()}, kNext)},
      {"dynamic and projected",
       with_projections(reading({dynamic_catalogue(), summed(dynamic("action")), dynamic("city"),
                                 dynamic("age"), dynamic("birthplace")},
                                kOwn))},
      {"dynamic items among dense features",
       reading({dynamic_catalogue(), dense("action"), dense("city")}, kOwn)},
      {"dense items among dynamic features",
       with_projections(reading(
           {dense("item"), dynamic("action"), dynamic("city"), dense("age"), dynamic("birthplace")},
           kNext))},
  };
}

std::map<std::string, model::ModelConfig> ranking_combinations() {
  using model::Variant;
  const auto dense = dense_feature;
  const auto dynamic = dynamic_feature;
  constexpr TimeBias kOwn = TimeBias::kOwnEvent;
  return {
      {"dense ranking", with_head(reading({dense("item"), dense("action"), dense("city")}, kOwn),
                                  Variant::kPaper, 3)},
      {"ranking with summed actions",
       with_head(reading({dynamic("item"), summed(dense("action"))}, kOwn), Variant::kNvidia, 4)},
      {"dense ranking with a dynamic context",
       with_head(with_projections(reading({dense("item"), dynamic("age")}, TimeBias::kNone)),
                 Variant::kNvidia, 2)},
  };
}

std::map<std::string, model::ModelConfig> long_history_combinations() {
  const auto dense = dense_feature;
  const auto with = [](model::LongHistory spans, model::ModelConfig config) {
    config.long_history = spans;
    config.layers = 2 + spans.late_layers;
    return config;
  };
  const auto ranking = [](model::Feature action, TimeBias time_bias, int candidates) {
    return with_head(
        reading({dense_feature("item"), std::move(action), dense_feature("city")}, time_bias),
        model::Variant::kNvidia, candidates);
  };
  model::ModelConfig one_token = ranking(summed(dense("action")), TimeBias::kOwnEvent, 2);
  one_token.contexts_see_history = true;
  model::ModelConfig unbiased =
      reading({dense("item"), dense("action"), dense("age")}, TimeBias::kNone);
  unbiased.position_bias = false;
  return {
      {"a window and a prefix", with({.window = 2, .prefix = 1}, unbiased)},
      {"a window and a suffix", with({.window = 3, .suffix = 2},
                                     reading({dense("item"), dense("city")}, TimeBias::kOwnEvent))},
      {"late layers",
       with({.late_layers = 2, .late_events = 5},
            reading({dense("item"), dense("action"), dense("age")}, TimeBias::kNextEvent))},
      {"one token an event, a window and candidates", with({.window = 2, .prefix = 2}, one_token)},
      {"one token an event, a suffix and a late layer",
       with({.window = 1, .suffix = 3, .late_layers = 1, .late_events = 6}, one_token)},
      {"ranking without candidates, and a late layer",
       with({.late_layers = 1, .late_events = 4}, ranking(dense("action"), TimeBias::kNone, 0))},
  };
}

std::map<std::string, Task> combined_tasks() {
  std::map<std::string, Task> tasks;
  for (const auto& [name, config] : retrieval_combinations()) {
    tasks[name + "; catalogue"] = {config, {.negatives = 40}};
    tasks[name + "; full"] = {config, {.loss = model::Loss::kFullSoftmax}};
    if (config.schema.item().is_dynamic()) {
      tasks[name + "; batch"] = {config,
                                 {.negatives = 40, .negatives_from = model::Negatives::kBatch}};
    } else if (config.schema.has(model::Scope::kUser)) {
      tasks[name + "; mixed"] = {config,
                                 {.negatives = 400, .negatives_from = model::Negatives::kMixed}};
    }
  }
  for (const auto& [name, config] : ranking_combinations()) tasks[name] = {config};
  for (const auto& [name, config] : long_history_combinations()) {
    tasks[name] = {config, {.loss = model::Loss::kFullSoftmax}};
  }
  return tasks;
}

Request request_for(const model::ModelConfig& config, const data::Interactions& log,
                    const model::Window& window) {
  Request request{.top = log.item_count(), .include_seen = true};
  History& history = request.history;
  const int64_t end = window.first + window.length;
  for (int64_t event = window.first; event < end + window.candidates; ++event) {
    (event < end ? history.items : request.candidates).emplace_back(log.item_ids[log.items[event]]);
    if (event >= end) continue;
    if (config.reads_times()) history.times.push_back(log.times[event]);
    if (config.schema.has(model::Scope::kEvent)) {
      history.actions.emplace_back(log.actions->ids[log.actions->values[event]]);
    }
  }
  for (const data::Feature& context : log.contexts) {
    for (const model::Feature& feature : config.schema.features) {
      if (feature.name != context.name) continue;
      history.contexts[context.name] = context.ids[context.values[window.sample]];
    }
  }
  if (config.time_bias == TimeBias::kNextEvent) request.query_time = log.times[end];
  return request;
}

}  // namespace hastu::test
