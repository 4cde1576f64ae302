#include "serve/rig.h"

#include <algorithm>
#include <cmath>
#include <future>

#include "data/log/id_key.h"
#include "model/feature_rig.h"
#include "model/retrieval_rig.h"
#include "support/fixtures.h"
#include "train/ranker.h"
#include "train/recommender.h"

namespace hastu::test {
namespace {

const std::vector<std::string> kCandidates{"item3", "item17", "no such item", "item3",
                                           "item8", "item1",  "item40"};

// Every item occurs, whatever the users' random events.
data::Interactions log_for(const model::ModelConfig& config) {
  data::Interactions log = featured_log(config.items, {4, 20, 40, 69, 100, 9});
  for (int32_t item = 0; item < config.items; ++item) {
    log.item_ids.add("item" + std::to_string(item));
  }
  log.contexts[2].name = "birthplace";
  log.contexts.resize(config.context_tokens());
  if (config.tokens_per_event() == 1) log.actions.reset();
  if (config.ranking) log.tasks.resize(config.ranking->tasks);
  return log;
}

embedding::Snapshot table_of(const std::vector<const data::IdMap*>& columns, int width) {
  embedding::Snapshot table;
  for (const data::IdMap* ids : columns) {
    std::ranges::copy(data::keys_of(*ids), std::back_inserter(table.keys));
  }
  std::ranges::sort(table.keys);
  table.keys.erase(std::unique(table.keys.begin(), table.keys.end()), table.keys.end());
  table.rows = random_values(table.keys.size() * width, table.keys.size(), 0.25F);
  return table;
}

std::map<std::string, embedding::Snapshot> tables_for(const model::Model& model,
                                                      const data::Interactions& log) {
  std::map<std::string, embedding::Snapshot> tables;
  const std::optional<model::Features>& features = model.config().features;
  if (!features) return tables;
  const int width = model.table(model.table_count() - 1).config().width;
  tables[features->items.name] = table_of({&log.item_ids}, width);
  if (log.actions) tables[features->actions->name] = table_of({&log.actions->ids}, width);
  std::vector<const data::IdMap*> contexts(log.contexts.size());
  std::ranges::transform(log.contexts, contexts.begin(),
                         [](const auto& each) { return &each.ids; });
  for (const model::NamedTable& table : features->context_tables) {
    tables[table.name] = table_of(contexts, model.table(0).config().width);
  }
  return tables;
}

}  // namespace

std::vector<std::string> serving_recipes() {
  return {"own_event", "next_event", "unbiased", "retrieval", "projected retrieval",
          "causal",    "candidates", "classes",  "bare",      "last with ages"};
}

model::ModelConfig serving_recipe(const std::string& name) {
  const auto featured = feature_recipes();
  model::ModelConfig config = featured.contains(name) ? featured.at(name) : smooth_config();
  if (name == "own_event") config.time_bias = model::TimeBias::kOwnEvent;
  if (name == "unbiased") {
    config.time_bias = model::TimeBias::kNone;
    config.position_bias = false;
  }
  if (name == "causal") {
    config = featured.at("candidates");
    config.features->contexts_see_history = false;
    config.positions = 200;
  }
  if (name == "last with ages") {
    config = featured.at("classes");
    config.ranking->max_candidates = 0;
  }
  config.max_history = 70;
  return config;
}

Rig::Rig(const Device& device, const model::ModelConfig& config, float scale)
    : config_(config),
      log_(log_for(config)),
      model_(device, config, model::Use::kInference),
      weights_(lively_weights(config)),
      tables_(tables_for(model_, log_)) {
  for (auto& [name, array] : weights_) {
    for (float& value : array.values) value *= scale;
  }
  model_.import_weights(weights_);
  model_.import_tables(tables_);
}

serve::Source Rig::source() const {
  return {.load =
              [this](const Device& device) {
                auto model =
                    std::make_unique<model::Model>(device, config_, model::Use::kInference);
                model->import_weights(weights_);
                model->import_tables(tables_);
                return serve::Trained{std::move(model), log_, "the rig's model"};
              },
          .version = [] { return std::string(); }};
}

EngineOptions Rig::options(CacheSize size) const {
  const size_t page = serve::page_bytes(model_, size.page_size);
  return {.cache_bytes = page * size.pages,
          .host_cache_bytes = page * size.host_pages,
          .page_size = size.page_size,
          .max_batch = 16,
          .reload_milliseconds = 0};
}

History Rig::history(uint64_t seed, int events) const {
  const RandomKey key(seed);
  const auto any_of = [&](const data::IdMap& ids, int purpose, int index) {
    return std::string(ids[static_cast<int32_t>(key.child(purpose).below(index, ids.size()))]);
  };
  History history;
  int64_t time = 1'800'000'000;
  for (int event = 0; event < events; ++event) {
    time += key.child(0).below(event, 1U << key.child(1).below(event, 21));
    history.items.push_back(any_of(log_.item_ids, 2, event));
    if (config_.reads_times()) history.times.push_back(time);
    if (log_.actions) history.actions.push_back(any_of(log_.actions->ids, 3, event));
  }
  for (const data::Feature& context : log_.contexts) {
    history.contexts[context.name] = any_of(context.ids, 4, std::ssize(context.name));
  }
  return history;
}

History Rig::logged(int32_t user) const {
  History history;
  for (int64_t event = log_.offsets[user]; event < log_.offsets[user + 1]; ++event) {
    history.items.emplace_back(log_.item_ids[log_.items[event]]);
    if (config_.reads_times()) history.times.push_back(log_.times[event]);
    if (log_.actions) history.actions.emplace_back(log_.actions->ids[log_.actions->values[event]]);
  }
  for (const data::Feature& context : log_.contexts) {
    history.contexts[context.name] = context.ids[context.values[user]];
  }
  return history;
}

int Rig::tokens(int events) const {
  const bool extends = config_.ranking && config_.ranking->max_candidates == 0;
  return model_.layout().history_tokens(std::min(events, config_.max_history - (extends ? 1 : 0)));
}

serve::Action Rig::action() const {
  return config_.ranking ? serve::Action::kRank : serve::Action::kRecommend;
}

Request Rig::request(const History& history) const {
  if (config_.ranking) return {.history = history, .candidates = kCandidates};
  return {.history = history, .top = config_.items, .include_seen = true};
}

Request Rig::request(const std::string& user) const {
  Request asked = request(History{});
  asked.user = user;
  return asked;
}

Answer Rig::expected(const History& history) const {
  if (config_.ranking) return expected_ranking(history);
  const auto indices = [](const std::vector<std::string>& texts, const data::IdMap& ids) {
    std::vector<int32_t> found(texts.size());
    std::ranges::transform(texts, found.begin(),
                           [&](const auto& id) { return ids.find(id).value(); });
    return found;
  };
  const std::vector<int32_t> items = indices(history.items, log_.item_ids);
  const std::vector<int32_t> actions =
      log_.actions ? indices(history.actions, log_.actions->ids) : std::vector<int32_t>();
  std::vector<int32_t> contexts(log_.contexts.size());
  std::ranges::transform(log_.contexts, contexts.begin(), [&](const data::Feature& context) {
    return context.ids.find(history.contexts.at(context.name)).value();
  });
  const model::Query query{
      .items = items,
      .times = history.times,
      .query_time = history.times.empty() ? 0 : history.times.back() + train::median_gap(log_),
      .actions = actions,
      .contexts = contexts};
  if (!retriever_) retriever_.emplace(model_, log_);
  const model::Recommendation best = retriever_->recommend({&query, 1}, config_.items)[0];
  Answer answer{.scores = best.scores};
  answer.items.reserve(best.items.size());
  for (const int32_t item : best.items) answer.items.emplace_back(log_.item_ids[item]);
  return answer;
}

Answer Rig::expected_ranking(const History& history) const {
  data::Interactions own{
      .offsets = {0, std::ssize(history.items)}, .times = history.times, .tasks = log_.tasks};
  own.user_ids.add("user");
  if (log_.actions) own.actions.emplace();
  for (size_t event = 0; event < history.items.size(); ++event) {
    own.items.push_back(own.item_ids.add(history.items[event]));
    if (own.actions) own.actions->values.push_back(own.actions->ids.add(history.actions[event]));
  }
  for (const data::Feature& context : log_.contexts) {
    data::Feature& copy = own.contexts.emplace_back();
    copy.values = {copy.ids.add(history.contexts.at(context.name))};
  }
  return {.items = kCandidates,
          .scores = train::rank_candidates(model_, own, 0, kCandidates).scores};
}

::testing::AssertionResult Rig::agree(const Answer& answer, const Answer& expected) const {
  if (answer.items.empty() || answer.items.size() != expected.items.size() ||
      answer.scores.size() != expected.scores.size()) {
    return ::testing::AssertionFailure()
           << answer.items.size() << " items, not " << expected.items.size();
  }
  const size_t width = answer.scores.size() / answer.items.size();
  for (size_t index = 0; index < answer.scores.size(); ++index) {
    const std::string& item = expected.items[index / width];
    const size_t place = std::ranges::find(answer.items, item) - answer.items.begin();
    const float score =
        place < answer.items.size() ? answer.scores[place * width + index % width] : NAN;
    for (const float compared : {score, answer.scores[index]}) {
      if (std::abs(compared - expected.scores[index]) <= tolerance()) continue;
      return ::testing::AssertionFailure()
             << item << ", or its place, has " << compared << " and not " << expected.scores[index];
    }
  }
  return ::testing::AssertionSuccess();
}

History part_of(const History& history, size_t begin, size_t end) {
  const auto cut = [&]<class T>(const std::vector<T>& list) {
    return list.empty() ? list : std::vector<T>(list.begin() + begin, list.begin() + end);
  };
  return {cut(history.items), cut(history.times), cut(history.actions), history.contexts};
}

Gate::Gate(serve::Engine& engine) {
  const auto reached = std::make_shared<std::promise<void>>();
  std::future<void> held = reached->get_future();
  engine.submit(serve::Action::kEraseUser, {.user = "nobody"},
                [reached, opened = opened_.get_future().share()](const serve::Outcome&) {
                  reached->set_value();
                  opened.wait();
                });
  held.wait();
}

std::vector<serve::Outcome> together(serve::Engine& engine, const std::vector<Asking>& requests) {
  std::vector<std::future<serve::Outcome>> futures(requests.size());
  {
    const Gate gate(engine);
    for (size_t index = 0; index < requests.size(); ++index) {
      const auto promise = std::make_shared<std::promise<serve::Outcome>>();
      futures[index] = promise->get_future();
      engine.submit(requests[index].first, requests[index].second,
                    [promise](serve::Outcome outcome) { promise->set_value(std::move(outcome)); });
    }
  }
  std::vector<serve::Outcome> outcomes(futures.size());
  std::ranges::transform(futures, outcomes.begin(), [](auto& future) { return future.get(); });
  return outcomes;
}

}  // namespace hastu::test
