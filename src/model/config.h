// What defines a model and how it is trained. The defaults are the base MovieLens model of Zhai et
// al. (2024), except for `time_bias`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/portable.h"
#include "data/event_types.h"
#include "model/schema.h"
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
  bool is_positive(int32_t label, size_t output) const {
    return multi_class() ? static_cast<size_t>(label) == output
                         : (static_cast<uint32_t>(label) >> output & 1) != 0;
  }
};

// Ways to read a long history for less than the square of its length. All count events.
struct LongHistory {
  // Semi-local attention: an event attends to itself and the `window` before it, or with 0 to all.
  // It also attends to the contexts and the first `prefix` events. The latest `suffix` events
  // attend to all, as candidates do.
  int window = 0;
  int prefix = 0;
  int suffix = 0;

  // The last `late_layers` read only the latest `late_events` and the candidates. An older event
  // that predicts does so from the output of the layer before those.
  int late_layers = 0;
  int late_events = 128;
};

struct ModelConfig {
  Schema schema;

  int max_history = 200;           // the most events that a window has before its candidates
  int history_stride = 1;          // see events_read()
  int positions = 211;             // rows of the position table; later tokens share the last
  int divisor = 0;                 // attention's N; 0 for `positions`
  bool position_embedding = true;  // without it all tokens share the first row
  bool time_encoding = false;      // positions count back from the latest event, and ages are added
  // Only where candidates alone are predicted: otherwise a context would pass on the answers.
  bool contexts_see_history = false;
  bool baskets = false;      // events of one time have no order: see data/baskets.h
  bool offers_seen = false;  // a user's own items are recommended, unless a request says otherwise
  data::EventTypes event_types;  // in retrieval

  int width = 50;
  int layers = 2;
  int heads = 1;
  int head_dim = 50;
  Variant variant = Variant::kPaper;
  bool position_bias = true;
  TimeBias time_bias = TimeBias::kOwnEvent;  // must be kNone for events without times
  float norm_epsilon = 1e-6F;
  LongHistory long_history;

  float input_dropout = 0.2F;
  float layer_dropout = 0.2F;
  float id_dropout = 0.2F;  // of items with features: see ops::IdDropout
  float temperature = 0.05F;
  uint64_t seed = 1234;  // of the initial values, dropout and negatives

  Precision precision = Precision::kBfloat16;
  bool bf16_on_cpu = false;       // in training steps, where the processor is faster so
  bool recompute_normed = false;  // see layer::Config
  bool recompute_uvqk = false;
  bool fp8 = false;           // for the layers' forward GEMMs on a GPU
  bool shards_items = false;  // on a mesh, each replica holds a range of a dense item table's rows

  std::optional<RankingHead> ranking;  // a model without one retrieves

  bool reads_times() const { return time_bias != TimeBias::kNone || time_encoding || baskets; }
  bool needs_actions() const { return schema.has(Scope::kEvent) || !event_types.empty(); }
  bool contexts_read_history() const { return contexts_see_history && schema.has(Scope::kUser); }
  ops::SequenceLayout layout() const;
  int early_layers() const { return layers - long_history.late_layers; }
  int training_query_step() const;  // see ops::SequenceLayout
  int max_late_events() const;      // that the last layer reads
  int max_tokens() const {
    return layout().history_tokens(max_history) + (ranking ? ranking->max_candidates : 0);
  }

  // A ranking model that was trained without candidates reads each as the last event of a window,
  // which leaves room for one event fewer of the history.
  bool candidate_is_event() const { return ranking && ranking->max_candidates == 0; }
  int history_room() const { return max_history - (candidate_is_event() ? 1 : 0); }

  // The latest events of a history that an answer comes from, if there is `room` for so many. Older
  // ones leave a stride at a time, so that most appends leave the cached keys and values valid.
  int64_t events_read(int64_t length, int64_t room) const {
    const int64_t stride = std::clamp<int64_t>(room / 2, 1, history_stride);
    return length - round_up(std::max<int64_t>(length - room, 0), stride);
  }
};

// Returns `config`, or throws InputError. The layers and the tables check their own parts.
const ModelConfig& checked(const ModelConfig& config);

// Which items do not compete with a held-out one, when a retrieval model is evaluated: those that
// it reads, all that the user took before, or none.
enum class Removed { kInputItems, kHistory, kNothing };

enum class Loss { kSampledSoftmax, kFullSoftmax };

// Where a sampled softmax draws. The batch's own items are known only to a dynamic table.
enum class Negatives { kCatalogue, kBatch, kMixed };
enum class DenseOptimizer { kAdam, kSgd };

struct StepConfig {
  int batch_size = 128;  // windows
  Loss loss = Loss::kSampledSoftmax;
  int negatives = 128;  // for each position, under kSampledSoftmax

  Negatives negatives_from = Negatives::kCatalogue;
  DenseOptimizer optimizer = DenseOptimizer::kAdam;
  float learning_rate = 1e-3F;  // of the tables too
  float beta1 = 0.9F;
  float beta2 = 0.98F;
  float epsilon = 1e-8F;
  float weight_decay = 0;
  bool prefetch = true;  // rows in host memory are fetched a step ahead

  bool reads_catalogue() const {
    return loss == Loss::kFullSoftmax || negatives_from == Negatives::kCatalogue;
  }
};

}  // namespace hastu::model
