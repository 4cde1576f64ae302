// The tables of keys, but for those of instances.h, and what is derived from them.
#pragma once

#include "config/config.h"
#include "config/key.h"

namespace hastu::config::keys {

inline constexpr int kMaxEpochs = 20'000;  // their history has to fit a checkpoint's header
inline constexpr int kMaxSequenceLength = 1 << 20;
inline constexpr int kMaxWidth = 1 << 16;

// The two keys for the length of a history.
inline constexpr const char* kSequenceLength = "DatasetArgs.max_sequence_length";
inline constexpr const char* kHistoryLength = "DatasetArgs.max_history_seqlen";

// Reasons why a key has no effect.
inline constexpr const char* kNoValidation = "there is no validation split";
inline constexpr const char* kNoDynamicTables = R"(NetworkArgs.embeddings is "dense")";
inline constexpr const char* kFixedRecipe = R"(TrainerArgs.recipe is "fixed")";
inline constexpr const char* kNamedDataSet = "DatasetArgs.dataset_name takes the benchmark's place";

// The keys refer to `config`, and say which of them have no effect on it as it is now.
Keys keys_of(Config& config);  // all of the following
Keys trainer_keys(Config& config);
Keys optimizer_keys(Config& config);
Keys dataset_keys(Config& config);
Keys benchmark_keys(Config& config);
Keys network_keys(Config& config);
Keys retrieval_keys(Config& config);
Keys ranking_keys(Config& config);

// Says which key was probably meant.
[[noreturn]] void refuse_unknown_key(const gin::Binding& binding, const Keys& known);

// Whether a key that starts with `prefix` was bound.
bool is_bound(const Config& config, const std::string& prefix);

bool is_chosen_from_log(const std::string& key);  // by the auto recipe, unless it is bound

// Gives the keys that were not bound the defaults of this kind of config.
void apply_defaults(Config& config, const Keys& keys);

// Sets the fields that follow from `config.given` without a log.
void derive_fields(Config& config);

// Throws an InputError if keys contradict each other.
void check_agreement(const Config& config);

// Throws an InputError that starts with the origin of the first of `keys` that was bound.
[[noreturn]] void refuse(const Config& config, const std::vector<std::string>& keys,
                         const std::string& fault);

Metric metric_in(const gin::Value& value);

}  // namespace hastu::config::keys
