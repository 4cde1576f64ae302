// The settings of a run, and how gin bindings set them. docs/configs.md describes every key.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/gin.h"
#include "data/splits.h"
#include "model/config.h"
#include "model/vocabulary.h"

namespace hastu::config {

// A log that is drawn at random, as BenchmarkDatasetArgs describes it. See dataset.h.
struct BenchmarkConfig {
  std::vector<std::string> features;  // references to FeatureArgs
  std::vector<std::string> tables;    // references to EmbeddingArgs and DynamicEmbeddingArgs
  std::string item;                   // these three are names of features
  std::string action;                 // empty for none
  std::vector<std::string> contexts;
  int batches = 100;
};

// Strings are empty where the config says nothing.
struct DatasetConfig {
  std::string name;     // of a published data set
  std::string path;     // the folder in which that is, or without a name the log itself
  std::string columns;  // as --columns
  std::optional<BenchmarkConfig> benchmark;
  bool shuffle_labels = false;  // among all events: a control, with nothing left to learn
};

using data::SplitConfig;
using data::SplitKind;

// The defaults of one of two published models: see defaults.cpp.
enum class Preset { kPaper, kNvidia };

// kAuto chooses settings from the log, and trains in stages: see train/stages.h. kFixed trains
// once, with the settings as they are.
enum class Recipe { kAuto, kFixed };

struct Metric {
  enum class Kind { kHitRate, kNdcg, kMrr, kAuc, kLogLoss };
  Kind kind = Kind::kNdcg;
  int cutoff = 0;  // of HR and NDCG, and otherwise 0

  std::string name() const;  // "HR@10", "NDCG@10", "MRR", "AUC" or "log_loss"
  bool of_ranking() const { return kind == Kind::kAuc || kind == Kind::kLogLoss; }
  bool lower_is_better() const { return kind == Kind::kLogLoss; }
  bool operator==(const Metric&) const = default;
};

// Values as the config gave them, from which the rest of a Config is worked out.
struct Given {
  std::map<std::string, std::string> origins;  // where each bound key was set: "base.gin:12"
  // By "scope/Class.field", for the classes with one instance for each scope: see instances.h.
  std::map<std::string, gin::Binding> instances;

  BenchmarkConfig benchmark;
  int benchmark_candidates = 0;
  std::optional<int> sequence_length;  // in ranking it counts contexts and candidates too

  Preset preset = Preset::kPaper;
  model::Storage storage = model::Storage::kDense;
  std::optional<model::Combine> actions, contexts;  // unset, they are not read
  bool item_features = true;
  int divisor = 0;
  int item_width = 0;
  int context_width = 0;
  bool time_encoding = false;
  bool causal_contexts = false;
  std::string pipeline = "prefetch";

  model::RankingHead head{.tasks = 0};  // no widths, or no tasks, to go by the log
  bool negatives_by_batch = false;
  bool removes_seen = true;

  // These are only checked and reported.
  bool profile = false;
  int profile_start = 100;
  int profile_end = 200;
  bool balanced_shuffler = false;
  std::string embedding_backend;
  float l2_norm_epsilon = 1e-6F;
};

struct Config {
  // configure() says whether `model` has a ranking head. fit() completes it, and makes the schema.
  model::ModelConfig model;
  model::StepConfig step;

  // Unset, these follow from the log and the other settings. fit() passes them to `model`.
  std::optional<int> positions;
  std::optional<model::TimeBias> time_bias;

  Recipe recipe = Recipe::kFixed;
  // These three are the auto recipe's.
  bool counted_signals = true;
  bool train_on_validation = true;  // the tested model also trains on the validation events
  bool refit = true;                // the model that answers is trained on all events

  DatasetConfig dataset;
  SplitConfig split;
  bool shuffle = true;
  bool train_on_older_events = false;       // those before a user's latest window too
  std::optional<double> stochastic_length;  // its alpha: see train/shuffle.h
  // The final epochs, over which the learning rate decays. Unset, there are none, or under the auto
  // recipe the latter half.
  std::optional<int> decay_epochs;
  bool loss_on_history = true;  // in ranking; without candidates there is nothing else to train on

  // Training ends at the first of these limits: see last_step().
  int epochs = 100;  // 0 for no limit, which means one epoch if `max_steps` has none either
  std::optional<int> max_steps;

  // Intervals are 0 for never. The end of training is always evaluated and saved.
  int steps_between_logs = 0;
  int epochs_between_evaluations = 1;
  int steps_between_evaluations = 0;
  int epochs_between_checkpoints = 0;
  int steps_between_checkpoints = 0;
  float seconds_between_checkpoints = 60;

  model::Removed removed = model::Removed::kInputItems;
  std::vector<Metric> metrics;  // to report besides the usual ones; never ranking's
  std::optional<int> eval_batch_size;
  std::optional<int> max_eval_batches;  // see max_eval_windows()

  // With a validation split. Training stops after `patience` evaluations in a row that did not
  // improve on the best one, and never if that is 0.
  int patience = 0;
  Metric stopping_metric{Metric::Kind::kNdcg, 10};  // in ranking, a mean over the tasks

  std::string save_folder;  // the run's, unless --out names one; may be empty
  std::string load_folder;  // a run whose weights to start from, or empty
  int tensor_parallel_size = 1;
  int batch_size_multiple = 1;  // a step takes so many times step.batch_size windows
  int ranks = 1;                // that are running now; no key sets it

  Given given;

  bool has_stages() const { return recipe == Recipe::kAuto; }
  // The paper's protocol removes only what its model reads.
  model::Removed removed_items(bool offers_seen) const {
    if (offers_seen) return model::Removed::kNothing;
    return has_stages() ? model::Removed::kHistory : model::Removed::kInputItems;
  }
  bool has_nvidia_defaults() const;
  bool has_dynamic_tables() const { return given.storage == model::Storage::kDynamic; }
  int64_t whole_batch() const { return int64_t{step.batch_size} * batch_size_multiple; }
  int64_t last_step(int64_t steps_an_epoch) const;  // the steps of the whole run
  std::optional<int64_t> max_eval_windows() const;  // an evaluation reads only the first ones
};

// A file that gives the network's whole shape is a recipe in itself, so its bindings get the fixed
// one unless they name another.
std::vector<gin::Binding> with_recipe(std::vector<gin::Binding> bindings,
                                      const std::string& origin);

// The bindings of a file (unless its path is empty), and after them those of --set.
std::vector<gin::Binding> read_bindings(const std::filesystem::path& file,
                                        const std::vector<std::string>& overrides);

// `base` with the bindings applied in order. Throws an InputError that starts with the origin of a
// binding whose key or value is misspelt, out of range or not supported, or that names the keys
// which contradict each other.
Config configure(Config base, const std::vector<gin::Binding>& bindings);

// Whether the log averages at least 40 events for each user and for each item.
bool is_dense(const data::Interactions& log);

// What the auto recipe chooses for a log, of the keys that are not bound.
std::vector<gin::Binding> choices_for(const Config& config, const data::Interactions& log,
                                      bool has_item_table = false);

// By a table's name, the keys that it has in a checkpoint and must go on holding.
using CarriedKeys = std::map<std::string, int64_t>;

// Settles what depends on the log, and may be called again with another. A table's capacity is cut
// down to the keys that can occur. Throws InputError if the log lacks what the config needs.
Config fit(Config config, const model::Vocabulary& vocabulary, const CarriedKeys& carried = {});

struct Setting {
  std::string key;    // with its scope, if any
  std::string value;  // in gin's syntax
  bool may_change_on_resume;
};
std::vector<Setting> settings_of(Config config);  // of the keys that were given or have an effect
std::string to_gin(const Config& config);         // configure() makes the same config of it

// By key, the default of each setting that was bound to another value. `choices` is the gin text of
// what was chosen from the log; a key that would have been has the phrase "by the log".
std::map<std::string, std::string> overridden_defaults(Config config, const std::string& choices);

struct Change {
  std::string description;  // "KEY from OLD to NEW"
  bool allowed_on_resume;
};
std::vector<Change> changes_between(Config before, Config after);

// The settings that were given and do nothing here, for the user to read.
struct Note {
  std::string key;
  std::string reason;

  std::string sentence() const;  // "KEY has no effect: REASON"
};
std::vector<Note> notes_on(Config config);

}  // namespace hastu::config
