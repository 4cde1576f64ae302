// What defines a model and how it is trained. The defaults are the base MovieLens model of Zhai et
// al. (2024), except for `time_bias`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "embedding/config.h"
#include "ops/activation.h"

namespace hastu::model {

// Whose layer, initial values and attention scale to use.
enum class Variant { kPaper, kNvidia };

// The time from which a row measures the age of earlier events.
enum class TimeBias {
  kNone,
  kOwnEvent,
  kNextEvent,  // the paper's: the time of the event being predicted is an input
};

// Of activations on a GPU. kFloat16 trains with a loss scale.
enum class Precision { kBfloat16, kFloat16 };

struct NamedTable {
  std::string name;
  embedding::TableConfig config;  // the model sets `width` and `seed`
  bool holds_every_key = false;   // that can come; then so do its shards
};

// NVIDIA's inputs. A sequence is its contexts, then each event's item and action, then the
// candidates' items. Every token comes from a dynamic table, and attention has no bias.
struct Features {
  NamedTable items;
  std::optional<NamedTable> actions;
  std::vector<NamedTable> context_tables;
  std::vector<int> contexts;  // for each context token, its index in `context_tables`

  // The widths of tables that MLPs project to the model's; both 0 for no MLPs.
  int item_width = 0;  // of actions too
  int context_width = 0;

  // Only where candidates alone are predicted: otherwise a context would pass on the answers.
  bool contexts_see_history = false;
  bool time_encoding = false;  // positions count back from the latest event, and ages are added
};

using ops::Activation;

// An MLP on each predicted item's output. If its last width is `tasks`, output n is the logit of
// the label's bit n. Otherwise there is one task, and the label is a class.
struct RankingHead {
  std::vector<int> widths;
  Activation activation = Activation::kRelu;
  bool bias = true;
  int tasks = 1;
  int max_candidates = 0;   // in a window
  int candidate_group = 1;  // a candidate sees the earlier ones of its group

  bool multi_class() const { return widths.back() != tasks; }
};

struct ModelConfig {
  int32_t items = 0;      // the size of the catalogue
  int max_history = 200;  // the most events that a window has before its candidates
  int positions = 211;    // rows of the position table; >= max_history without `features`
  int divisor = 0;        // attention's N; 0 for `positions`, or with `features` for max_tokens()

  int width = 50;
  int layers = 2;
  int heads = 1;
  int head_dim = 50;
  Variant variant = Variant::kPaper;
  bool position_bias = true;
  TimeBias time_bias = TimeBias::kOwnEvent;  // must be kNone for events without times
  float norm_epsilon = 1e-6F;

  float input_dropout = 0.2F;
  float layer_dropout = 0.2F;
  float temperature = 0.05F;
  uint64_t seed = 1234;  // of the initial values, dropout and negatives

  Precision precision = Precision::kBfloat16;
  bool recompute_normed = false;  // see layer::Config
  bool recompute_uvqk = false;

  // Without features, items are rows of one dense parameter. Ranking needs features; a model
  // without a ranking head retrieves.
  std::optional<Features> features;
  std::optional<RankingHead> ranking;

  bool reads_times() const {
    return time_bias != TimeBias::kNone || (features && features->time_encoding);
  }
  int context_tokens() const { return features ? static_cast<int>(features->contexts.size()) : 0; }
  int tokens_per_event() const { return features && features->actions ? 2 : 1; }
  int max_tokens() const {
    return context_tokens() + max_history * tokens_per_event() +
           (ranking ? ranking->max_candidates : 0);
  }
  // A ranking model that was trained without candidates reads each as the last event of a window,
  // which leaves room for one event fewer of the history.
  bool candidate_is_event() const { return ranking && ranking->max_candidates == 0; }
  int history_room() const { return max_history - (candidate_is_event() ? 1 : 0); }
};

// Returns `config`, or throws InputError. The layers and the tables check their own parts.
const ModelConfig& checked(const ModelConfig& config);

// With features, a retrieval model draws its negatives from the batch's own items, and has no
// kFullSoftmax.
enum class Loss { kSampledSoftmax, kFullSoftmax };

enum class DenseOptimizer { kAdam, kSgd };

struct StepConfig {
  int batch_size = 128;  // windows
  Loss loss = Loss::kSampledSoftmax;
  int negatives = 128;  // for each position, under kSampledSoftmax

  DenseOptimizer optimizer = DenseOptimizer::kAdam;
  float learning_rate = 1e-3F;  // of the tables too
  float beta1 = 0.9F;
  float beta2 = 0.98F;
  float epsilon = 1e-8F;
  float weight_decay = 0;
  bool prefetch = true;  // rows in host memory are fetched a step ahead
};

}  // namespace hastu::model
