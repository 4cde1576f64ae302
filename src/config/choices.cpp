// The auto recipe: the settings that follow from a log's statistics. docs/recipe.md has the rules
// as a table.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "config/keys.h"
#include "data/log/statistics.h"

namespace hastu::config {
namespace {

constexpr int kMostEpochs = 200;
constexpr int kHeadWidth = 64;
constexpr int kMostItemsOfFullSoftmax = 50'000;
constexpr int kMixedNegatives = 4096;
constexpr int kFewestMixedNegatives = 1024;
constexpr double kLeastRepeatsToOffer = 0.01;  // of the events

// The keys that may be chosen.
constexpr std::array kChosenKeys{keys::kHistoryLength,
                                 keys::kSequenceLength,
                                 "TrainerArgs.num_epochs",
                                 "TrainerArgs.early_stopping_patience",
                                 "TrainerArgs.train_batch_size",
                                 "NetworkArgs.num_layers",
                                 "NetworkArgs.hidden_size",
                                 "NetworkArgs.num_attention_heads",
                                 "NetworkArgs.kv_channels",
                                 "NetworkArgs.hidden_dropout",
                                 "NetworkArgs.position_embedding",
                                 "NetworkArgs.actions",
                                 "NetworkArgs.contexts",
                                 "OptimizerArgs.learning_rate",
                                 "OptimizerArgs.weight_decay",
                                 "RetrievalArgs.loss",
                                 "RetrievalArgs.num_negatives",
                                 "RetrievalArgs.negatives_from",
                                 "RetrievalArgs.temperature",
                                 "RetrievalArgs.eval_remove_seen",
                                 "NetworkArgs.history_stride"};

// Each choice is made in the light of the earlier ones, and of the keys that were bound.
class Chooser {
 public:
  Chooser(Config config, const data::Interactions& log)
      : config_(std::move(config)), log_(log), lengths_(log.user_count()) {
    for (int32_t user = 0; user < log.user_count(); ++user) lengths_[user] = log.length(user);
    std::ranges::sort(lengths_);
  }

  std::vector<gin::Binding> choose(bool has_item_table) && {
    if (has_item_table && config_.given.item_features && config_.has_dynamic_tables()) {
      set("NetworkArgs.embeddings", "'dense'");
    }
    choose_history();
    choose_size();
    choose_regularisation();
    choose_batch_and_length();
    if (!ranks()) choose_retrieval();
    return std::move(choices_);
  }

 private:
  bool ranks() const { return config_.model.ranking.has_value(); }
  bool is_bound(const char* key) const { return config_.given.origins.contains(key); }
  double events_per(int32_t count) const { return static_cast<double>(log_.event_count()) / count; }
  bool is_dense() const { return config::is_dense(log_); }

  template <class Value>
  void set(const char* key, const Value& value) {
    if (is_bound(key)) return;
    choices_.push_back(gin::parse(fmt::format("{} = {}", key, value), "the auto recipe").front());
    keys::assign(*keys::find_key(keys::keys_of(config_), key), choices_.back());
  }

  // The shortest of 50, 100 and 200 events that covers the 90th percentile of the lengths, or 200.
  void choose_history() {
    const int64_t long_history = lengths_[lengths_.size() * 9 / 10];
    if (!is_bound(keys::kHistoryLength) && !is_bound(keys::kSequenceLength)) {
      const int length = long_history <= 50 ? 50 : long_history <= 100 ? 100 : 200;
      set(ranks() ? keys::kHistoryLength : keys::kSequenceLength, length);
    }
    if (!ranks()) set("NetworkArgs.history_stride", std::max(config_.model.max_history / 8, 1));
    // Inference reads the position just past a user's training events. Unless many users fill a
    // window, its embedding may never have been trained, so only the relative bias is used.
    const bool fills_windows = long_history > config_.model.max_history;
    if (config_.model.position_bias)
      set("NetworkArgs.position_embedding", fills_windows ? "True" : "False");
  }

  // A label says far less than a next item, and a large catalogue has to fit in memory.
  int width() const {
    const int64_t events = log_.event_count();
    const int32_t items = log_.item_count();
    if (ranks() || events < 20'000 || items < 500 || items >= 4'000'000) return 64;
    return events < 100'000 || items < 8'000 || items >= 500'000 ? 128 : 256;
  }

  void choose_size() {
    const model::ModelConfig& network = config_.model;
    set("NetworkArgs.hidden_size", width());
    set("NetworkArgs.num_layers", !ranks() && is_dense() && log_.event_count() >= 500'000 ? 6 : 2);
    const int head_width = is_bound("NetworkArgs.kv_channels") ? network.head_dim
                           : ranks()                           ? kHeadWidth / 2
                                                               : kHeadWidth;
    set("NetworkArgs.num_attention_heads", std::max(network.width / head_width, 1));
    set("NetworkArgs.kv_channels", std::clamp(network.width / network.heads, 1, head_width));
  }

  void choose_regularisation() {
    const double events_per_item = events_per(log_.item_count());
    set("NetworkArgs.hidden_dropout", ranks() || events_per_item >= 1000 ? 0.2
                                      : events_per_item >= 40            ? 0.4
                                                                         : 0.5);
    set("OptimizerArgs.learning_rate", ranks() || config_.model.width <= 128 ? 0.003 : 0.001);
    set("OptimizerArgs.weight_decay", !ranks() && is_dense() ? 0.3 : 0.1);
  }

  // An epoch has 64 steps or more if it can, and a large log has larger batches.
  void choose_batch_and_length() {
    const int64_t history = config_.model.max_history;
    uint64_t windows = 0;
    for (const int64_t length : lengths_) windows += ceil_div(length, history);
    const uint64_t usual = std::max(std::min<uint64_t>(windows / 64, 256), windows / 512);
    const uint64_t fitting = std::max<int64_t>((1 << 16) / history, 1);
    set("TrainerArgs.train_batch_size",
        std::bit_floor(std::min(std::max<uint64_t>(usual, 8), fitting)));

    // A small log's epochs are short, and a dense one's gains are slow.
    const int64_t steps = ceil_div(static_cast<int64_t>(windows), config_.whole_batch());
    const int64_t patience = std::clamp<int64_t>(200 / steps, !ranks() && is_dense() ? 8 : 3, 30);
    const bool is_given = is_bound("TrainerArgs.num_epochs") || config_.max_steps;
    set("TrainerArgs.early_stopping_patience",
        is_given || !config_.split.validation ? 0 : patience);
    if (!config_.max_steps) set("TrainerArgs.num_epochs", config_.patience > 0 ? kMostEpochs : 20);
  }

  void choose_retrieval() {
    if (log_.actions && !config_.given.actions) set("NetworkArgs.actions", "'sum'");
    if (!log_.contexts.empty()) set("NetworkArgs.contexts", "'token'");
    const bool samples = log_.item_count() > kMostItemsOfFullSoftmax ||
                         config_.has_dynamic_tables() || is_bound("RetrievalArgs.num_negatives");
    set("RetrievalArgs.loss", samples ? "'sampled_softmax'" : "'full_softmax'");
    if (config_.step.loss == model::Loss::kSampledSoftmax) choose_negatives();
    set("RetrievalArgs.temperature", 0.07);
    const data::Statistics statistics = data::summarise(log_);
    const auto repeats =
        static_cast<double>(statistics.repeated_events - statistics.duplicate_events);
    const bool offers_seen =
        repeats >= kLeastRepeatsToOffer * static_cast<double>(log_.event_count());
    set("RetrievalArgs.eval_remove_seen", offers_seen ? "False" : "True");
  }

  // Mixed negatives are shared by the whole batch, so they are cheap, but many are needed.
  void choose_negatives() {
    const bool are_few =
        is_bound("RetrievalArgs.num_negatives") && config_.step.negatives < kFewestMixedNegatives;
    if (!config_.has_dynamic_tables() && !are_few) set("RetrievalArgs.negatives_from", "'mixed'");
    set("RetrievalArgs.num_negatives",
        config_.step.negatives_from == model::Negatives::kMixed ? kMixedNegatives : 256);
  }

  Config config_;
  const data::Interactions& log_;
  std::vector<int64_t> lengths_;  // of the histories, sorted
  std::vector<gin::Binding> choices_;
};

}  // namespace

bool is_dense(const data::Interactions& log) {
  return log.event_count() >= int64_t{40} * std::max(log.user_count(), log.item_count());
}

std::vector<gin::Binding> choices_for(const Config& config, const data::Interactions& log,
                                      bool has_item_table) {
  return config.has_stages() ? Chooser(config, log).choose(has_item_table)
                             : std::vector<gin::Binding>();
}

bool keys::is_chosen_from_log(const std::string& key) {
  return std::ranges::count(kChosenKeys, key) > 0;
}

}  // namespace hastu::config
