#include "serve/rig.h"

#include <algorithm>
#include <cmath>
#include <future>
#include <iterator>
#include <map>
#include <optional>

#include "core/structs.h"
#include "data/log/id_key.h"
#include "infer/window_scorer.h"
#include "model/feature_rig.h"
#include "model/retrieval_rig.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

using model::Scope;

const std::vector<std::string> kCandidates{"item3", "item17", "no such item", "item3",
                                           "item8", "item1",  "item40"};

model::ModelConfig with_time_bias(model::ModelConfig config, model::TimeBias bias) {
  config.time_bias = bias;
  return config;
}

model::ModelConfig with_summed_actions(model::ModelConfig config) {
  config.schema.features.at(1).combine = model::Combine::kSum;
  return config;
}

model::ModelConfig with_dense_features(model::ModelConfig config) {
  config.schema.features = {dense_feature("item"), dense_feature("action"), dense_feature("city"),
                            dense_feature("age")};
  return config;
}

std::map<std::string, model::ModelConfig> all_recipes() {
  using enum model::TimeBias;
  std::map<std::string, model::ModelConfig> all = feature_recipes();
  all["next_event"] = smooth_config();
  all["own_event"] = with_time_bias(smooth_config(), kOwnEvent);
  all["unbiased"] = with_time_bias(smooth_config(), kNone);
  all["unbiased"].position_bias = false;

  all["action tokens"] = with_dense_features(all["own_event"]);
  all["action tokens, next event"] = with_dense_features(all["next_event"]);
  all["summed actions"] = with_summed_actions(all["action tokens"]);
  all["summed actions, next event"] = with_summed_actions(all["action tokens, next event"]);
  all["biased tables"] = all["own_event"];
  all["biased tables"].schema = all["retrieval"].schema;
  all["summed tables, next event"] =
      with_summed_actions(with_time_bias(all["biased tables"], kNextEvent));

  all["causal"] = all["candidates"];
  all["causal"].contexts_see_history = false;
  all["causal"].positions = 200;
  all["last with ages"] = all["classes"];
  all["last with ages"].ranking->max_candidates = 0;
  all["dense ranking"] = with_dense_features(all["causal"]);
  all["timed ranking"] = with_time_bias(all["causal"], kOwnEvent);
  all["timed candidates"] = with_time_bias(all["candidates"], kOwnEvent);
  all["timed last"] = all["timed ranking"];
  all["timed last"].ranking->max_candidates = 0;
  all["summed ranking"] = with_summed_actions(all["causal"]);

  const auto add_long = [&](const char* name, const char* base, model::LongHistory spans) {
    all[name] = all[base];
    all[name].long_history = spans;
    all[name].layers = 3;
  };
  add_long("prefix", "summed ranking", {.window = 5, .prefix = 3});
  add_long("suffix", "action tokens", {.window = 4, .suffix = 6});
  add_long("suffix and candidates", "timed candidates", {.window = 4, .suffix = 6});
  add_long("late layers", "action tokens, next event", {.late_layers = 2, .late_events = 9});
  add_long("late layer and window", "summed ranking",
           {.window = 7, .late_layers = 1, .late_events = 40});
  add_long("late layer, last", "timed last", {.late_layers = 1, .late_events = 8});

  for (auto& [name, config] : all) {
    config.max_history = 70;
    config.schema.features.front().values = 45;
  }
  return all;
}

// It has the columns that the model reads, and every item, whatever the users' random events.
data::Interactions log_for(const model::ModelConfig& config) {
  const model::Schema& schema = config.schema;
  data::Interactions log = featured_log(schema.item().values, {4, 20, 40, 69, 100, 9});
  for (int32_t item = 0; item < schema.item().values; ++item) {
    log.item_ids.add("item" + std::to_string(item));
  }
  log.contexts.resize(schema.context_tokens());
  if (!schema.has(Scope::kEvent)) log.actions.reset();
  if (config.ranking) log.tasks.resize(config.ranking->tasks);
  return log;
}

model::Arrays scaled_weights(const model::ModelConfig& config, float scale) {
  NamedArrays weights = lively_weights(config);
  for (auto& [name, array] : weights) {
    for (float& value : array.values) value *= scale;
  }
  return streamed(weights);
}

// A random row for every ID of the vocabulary.
model::Snapshots tables_for(const model::Model& model, const model::Vocabulary& vocabulary) {
  model::Snapshots tables;
  for (const model::Feature& feature : model.config().schema.features) {
    if (!feature.is_dynamic()) continue;
    std::ranges::copy(data::keys_of(vocabulary.ids_of(feature)),
                      std::back_inserter(tables[feature.table.name].keys));
  }
  for (auto& [name, table] : tables) {
    std::ranges::sort(table.keys);
    table.keys.erase(std::unique(table.keys.begin(), table.keys.end()), table.keys.end());
    const size_t values = table.keys.size() * model.table(name).config().width;
    table.rows = random_values(values, table.keys.size(), 0.25F);
  }
  return tables;
}

int32_t index_in(const data::IdMap& ids, const std::string& id) {
  return ids.find(id).value_or(model::kUnknown);
}

}  // namespace

// Evaluation's way to scores: it puts a history in a log, and encodes whole windows of that.
class Rig::Uncached {
 public:
  explicit Uncached(const Rig& rig) : rig_(rig), arena_(rig.model_.device()) {
    if (rig.config_.ranking) {
      scorer_.emplace(rig.model_, rig.log_.item_ids);
      return;
    }
    const int rows = rig.config_.max_tokens();
    encoder_.emplace(arena_, rig.model_, model::BatchShape{1, rows, 1}, model::Use::kInference);
    index_.emplace(arena_, rig.model_, rig.log_.item_ids,
                   infer::ItemIndex::Limits{.users = 1, .top = rig.log_.item_count()});
    index_->refresh();
    window_ = allocate_structs<ops::PlacedWindow>(arena_, 1);
  }

  // Each candidate follows a copy of the history, alone and at the time of its latest event.
  Answer rank(const History& history) {
    const model::ModelConfig& config = rig_.config_;
    data::Interactions log = log_with_contexts(history);
    std::vector<model::Window> windows;
    for (const std::string& candidate : kCandidates) {
      model::Window& window = windows.emplace_back(append(history, candidate, 0, log));
      window.unscored = window.length;
      ++(config.candidate_is_event() ? window.length : window.candidates);
    }
    const model::Events events(arena_.device(), config, log);
    return {.items = kCandidates,
            .scores = infer::probabilities_of(*config.ranking, scorer_->logits(events, windows))};
  }

  // The window's target, which no score reads, comes one usual gap after the history.
  Answer recommend(const History& history) {
    data::Interactions log = log_with_contexts(history);
    model::Window window = append(history, "item0", rig_.vocabulary_.usual_gap, log);
    window.unscored = window.length - 1;
    const model::Events events(arena_.device(), rig_.config_, log);
    std::vector<ops::PlacedWindow> placed;
    const auto shape = model::BatchShape::of(1, encoder_->place(events, {&window, 1}, placed));
    upload(arena_.device(), placed, window_);
    encoder_->load(events, window_, RandomKey(), shape);
    index_->set_users(0, 1, encoder_->forward(shape), encoder_->batch().predicting_rows);
    const ops::SearchQuery everything{.top = index_->size()};
    const infer::Scores best = infer::scores_of(index_->search().find({&everything, 1})[0].best);
    Answer answer{.scores = best.values};
    answer.items.reserve(best.items.size());
    for (const int32_t item : best.items) answer.items.emplace_back(log.item_ids[item]);
    return answer;
  }

 private:
  // Of one user, with the rig's IDs and no events.
  data::Interactions log_with_contexts(const History& history) const {
    const data::Interactions& known = rig_.log_;
    data::Interactions log{
        .item_ids = known.item_ids, .actions = known.actions, .contexts = known.contexts};
    log.user_ids.add("user");
    if (log.actions) log.actions->values.clear();
    for (data::Feature& context : log.contexts) {
      context.values = {index_in(context.ids, history.contexts.at(context.name))};
    }
    return log;
  }

  // Adds the events that the model has room for, which make the window, and `gap` seconds later one
  // of the item `next`.
  model::Window append(const History& history, const std::string& next, int64_t gap,
                       data::Interactions& log) const {
    const int length = std::min<int>(history.items.size(), rig_.config_.history_room());
    const model::Window window{.first = std::ssize(log.items), .length = length};
    const auto add = [&](const std::string& item, size_t like, int64_t later) {
      log.items.push_back(index_in(log.item_ids, item));
      if (!history.times.empty()) log.times.push_back(history.times[like] + later);
      if (log.actions) {
        log.actions->values.push_back(index_in(log.actions->ids, history.actions[like]));
      }
    };
    for (size_t event = history.items.size() - length; event < history.items.size(); ++event) {
      add(history.items[event], event, 0);
    }
    add(next, history.items.size() - 1, gap);
    log.offsets = {0, std::ssize(log.items)};
    return window;
  }

  const Rig& rig_;
  Arena arena_;
  std::optional<infer::WindowScorer> scorer_;  // for a ranking model, or else the rest
  std::optional<model::Encoder> encoder_;
  std::optional<infer::ItemIndex> index_;
  Tensor window_;
};

std::vector<std::string> serving_recipes() {
  std::vector<std::string> names;
  std::ranges::transform(all_recipes(), std::back_inserter(names),
                         [](const auto& recipe) { return recipe.first; });
  return names;
}

model::ModelConfig serving_recipe(const std::string& name) {
  return all_recipes().at(name);
}

Rig::Rig(const Device& device, const model::ModelConfig& config, float scale)
    : log_(log_for(config)),
      config_(fitted(config, log_)),
      vocabulary_(model::vocabulary_of(log_)),
      model_(device, config_, model::Use::kInference, nullptr, model::Start::kZeros),
      weights_(scaled_weights(config_, scale)),
      tables_(tables_for(model_, vocabulary_)) {
  model_.import_weights(weights_);
  model_.import_tables(tables_);
}

Rig::~Rig() = default;

serve::Source Rig::source() const {
  const auto load = [this](const Device& device) {
    auto model = std::make_unique<model::Model>(device, config_, model::Use::kInference, nullptr,
                                                model::Start::kZeros);
    model->import_weights(weights_);
    model->import_tables(tables_);
    return infer::Trained{std::move(model), vocabulary_, log_, "the rig's model"};
  };
  return {.load = load, .version = [] { return std::string(); }};
}

EngineOptions Rig::options(CacheSize size) const {
  const size_t page = infer::page_bytes(model_, size.page_size);
  return {.state_folder = states_ / std::to_string(++states_made_),
          .cache_bytes = page * size.pages,
          .host_cache_bytes = page * size.host_pages,
          .page_size = size.page_size,
          .max_batch = 16,
          .reload_milliseconds = 0,
          .recent_users = size.recent_users};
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
  return config_.layout().history_tokens(std::min(events, config_.history_room()));
}

serve::Action Rig::action() const {
  return config_.ranking ? serve::Action::kRank : serve::Action::kRecommend;
}

Request Rig::request(const History& history) const {
  if (config_.ranking) return {.history = history, .candidates = kCandidates};
  return {.history = history, .top = log_.item_count(), .include_seen = true};
}

Request Rig::request(const std::string& user) const {
  Request asked = request(History{});
  asked.user = user;
  return asked;
}

Answer Rig::expected(const History& history) const {
  if (!uncached_) uncached_ = std::make_unique<Uncached>(*this);
  return config_.ranking ? uncached_->rank(history) : uncached_->recommend(history);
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
  engine.submit(serve::Action::kRank, {.user = "nobody", .candidates = {"none"}},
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
