#include "train/config_keys.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <limits>

#include "core/error.h"

namespace hastu::train {
namespace {

constexpr int kMaxEpochs = 20'000;  // their history has to fit a checkpoint's header
constexpr int kMaxSequenceLength = 1 << 20;

template <class Integer>
Key integer(std::string name, Integer& field, int64_t least, int64_t most) {
  return {std::move(name), [&field] { return std::to_string(field); },
          [&field, least, most](const gin::Value& value) {
            const auto* number = value.as<int64_t>();
            if (number == nullptr || *number < least || *number > most) {
              throw InputError(fmt::format("must be an integer from {} to {}", least, most));
            }
            field = static_cast<Integer>(*number);
          }};
}

Key integer_or_none(std::string name, std::optional<int>& field, int64_t least, int64_t most) {
  return {std::move(name), [&field] { return field ? std::to_string(*field) : "None"; },
          [&field, least, most](const gin::Value& value) {
            field.reset();
            if (value.as<gin::Value::None>() != nullptr) return;
            integer("", field.emplace(), least, most).set(value);
          }};
}

// From `least` up to, but not including, `bound`.
struct Range {
  float least;
  float bound;
  const char* description;
};
constexpr float kLargest = std::numeric_limits<float>::max();
constexpr Range kPositive{std::numeric_limits<float>::min(), kLargest, "above 0"};
constexpr Range kNonNegative{0, kLargest, "of at least 0"};
constexpr Range kFraction{0, 1, "of at least 0 and below 1"};

Key real(std::string name, float& field, Range range) {
  return {std::move(name), [&field] { return fmt::format("{}", field); },
          [&field, range](const gin::Value& value) {
            double number = -1;
            if (const auto* whole = value.as<int64_t>()) number = static_cast<double>(*whole);
            if (const auto* fractional = value.as<double>()) number = *fractional;
            // A number just below the bound may round up to it.
            if (number < range.least || number >= range.bound ||
                static_cast<float>(number) == range.bound) {
              throw InputError(fmt::format("must be a 32-bit number {}", range.description));
            }
            field = static_cast<float>(number);
          }};
}

std::string lower_case(std::string text) {
  for (char& letter : text) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return text;
}

// A value's spelling as choices list it: strings in quotes and in lower case.
std::string spelling_of(const gin::Value& value) {
  const std::string text = gin::to_string(value);
  return value.as<std::string>() != nullptr ? lower_case(text) : text;
}

template <class T>
using Choices = std::vector<std::pair<std::string, T>>;

template <class T>
Key choice(std::string name, T& field, const std::type_identity_t<Choices<T>>& choices) {
  using Choice = std::pair<std::string, T>;
  return {std::move(name),
          [&field, choices] { return std::ranges::find(choices, field, &Choice::second)->first; },
          [&field, choices](const gin::Value& value) {
            const auto chosen = std::ranges::find(choices, spelling_of(value), &Choice::first);
            if (chosen == choices.end()) {
              std::vector<std::string> spellings;
              for (const Choice& each : choices) spellings.push_back(each.first);
              throw InputError(fmt::format("must be {}", fmt::join(spellings, " or ")));
            }
            field = chosen->second;
          }};
}

Key flag(std::string name, bool& field) {
  return choice(std::move(name), field, {{"True", true}, {"False", false}});
}

// A key of NVIDIA's of whose values hastu has one.
Key only(std::string name, const std::string& spelling, const std::string& reason) {
  return {std::move(name), [spelling] { return spelling; },
          [spelling, reason](const gin::Value& value) {
            if (spelling_of(value) == spelling) return;
            throw InputError(fmt::format("must be {} ({})", spelling, reason));
          }};
}

// NVIDIA's one rate is that of the input and of every layer.
Key dropout(std::string name, model::ModelConfig& model) {
  Key key = real(std::move(name), model.layer_dropout, kFraction);
  key.set = [&model, set_layer_dropout = key.set](const gin::Value& value) {
    set_layer_dropout(value);
    model.input_dropout = model.layer_dropout;
  };
  return key;
}

Key changeable(Key key) {
  key.may_change_on_resume = true;
  return key;
}

}  // namespace

std::vector<Key> keys_of(Config& config) {
  using model::Loss, model::Removed, model::TimeBias, model::Variant;
  model::ModelConfig& network = config.model;
  model::StepConfig& step = config.step;
  return {
      changeable(integer("TrainerArgs.num_epochs", config.epochs, 1, kMaxEpochs)),
      integer("TrainerArgs.train_batch_size", step.batch_size, 1, 1 << 20),
      integer("TrainerArgs.seed", network.seed, 0, std::numeric_limits<int64_t>::max()),
      changeable(integer("TrainerArgs.eval_interval_epochs", config.epochs_between_evaluations, 0,
                         kMaxEpochs)),
      changeable(integer("TrainerArgs.ckpt_save_interval_epochs", config.epochs_between_checkpoints,
                         0, kMaxEpochs)),
      changeable(real("TrainerArgs.ckpt_save_interval_seconds", config.seconds_between_checkpoints,
                      kNonNegative)),

      integer("DatasetArgs.max_sequence_length", network.max_history, 1, kMaxSequenceLength),
      flag("DatasetArgs.shuffle", config.shuffle),

      integer("NetworkArgs.num_layers", network.layers, 1, 1024),
      integer("NetworkArgs.hidden_size", network.width, 1, 1 << 16),
      integer("NetworkArgs.num_attention_heads", network.heads, 1, 1024),
      integer("NetworkArgs.kv_channels", network.head_dim, 1, 256),
      dropout("NetworkArgs.hidden_dropout", network),
      real("NetworkArgs.norm_epsilon", network.norm_epsilon, kPositive),
      integer_or_none("NetworkArgs.num_position_buckets", config.positions, 1,
                      2 * kMaxSequenceLength),
      choice("NetworkArgs.layer_variant", network.variant,
             {{R"("paper")", Variant::kPaper}, {R"("nvidia")", Variant::kNvidia}}),
      flag("NetworkArgs.position_bias", network.position_bias),
      choice("NetworkArgs.time_bias", config.time_bias,
             {{R"("auto")", std::nullopt},
              {R"("own_event")", TimeBias::kOwnEvent},
              {R"("next_event")", TimeBias::kNextEvent},
              {R"("none")", TimeBias::kNone}}),
      only("NetworkArgs.kernel_backend", R"("cutlass")", "hastu has no other back end"),
      only("NetworkArgs.dtype_str", R"("bfloat16")", "no other type is supported for training"),
      only("NetworkArgs.is_causal", "True", "a retrieval model must not see what it predicts"),

      only("OptimizerArgs.optimizer_str", R"("adam")", "no other optimiser is supported"),
      changeable(real("OptimizerArgs.learning_rate", step.learning_rate, kNonNegative)),
      real("OptimizerArgs.adam_beta1", step.beta1, kFraction),
      real("OptimizerArgs.adam_beta2", step.beta2, kFraction),
      real("OptimizerArgs.adam_eps", step.epsilon, kPositive),
      real("OptimizerArgs.weight_decay", step.weight_decay, kNonNegative),

      choice("RetrievalArgs.loss", step.loss,
             {{R"("sampled_softmax")", Loss::kSampledSoftmax},
              {R"("full_softmax")", Loss::kFullSoftmax}}),
      integer("RetrievalArgs.num_negatives", step.negatives, 1, 1 << 16),
      real("RetrievalArgs.temperature", network.temperature, kPositive),
      choice("RetrievalArgs.eval_remove_seen", config.removed,
             {{"True", Removed::kInputItems}, {"False", Removed::kNothing}}),
  };
}

std::string usual_name(const std::string& name) {
  return name == "DatasetArgs.max_history_seqlen" ? "DatasetArgs.max_sequence_length" : name;
}

std::vector<std::string> unsupported_keys() {
  using Fields = std::vector<const char*>;
  const Fields table{"feature_names", "table_name", "item_vocab_size_or_capacity", "sharding_type"};
  const std::vector<std::pair<const char*, Fields>> classes{
      {"TrainerArgs",
       {"eval_batch_size", "eval_interval", "log_interval", "max_train_iters", "max_eval_iters",
        "profile", "profile_step_start", "profile_step_end", "ckpt_save_interval", "ckpt_save_dir",
        "ckpt_load_dir", "pipeline_type", "enable_balanced_shuffler"}},
      {"NetworkArgs",
       {"target_group_size", "scaling_seqlen", "recompute_input_layernorm", "recompute_input_silu",
        "item_embedding_dim", "contextual_embedding_dim", "disable_contextual_mask",
        "embedding_backend"}},
      {"DatasetArgs", {"dataset_name", "dataset_path", "max_num_candidates"}},
      {"BenchmarkDatasetArgs",
       {"feature_args", "embedding_args", "item_feature_name", "contextual_feature_names",
        "action_feature_name", "max_num_candidates", "num_generated_batches"}},
      {"FeatureArgs",
       {"feature_names", "max_sequence_length", "is_jagged", "seqlen_dist", "value_dists"}},
      {"RandomDistribution", {"dist_type", "low", "high", "mean", "std", "alpha"}},
      {"EmbeddingArgs", table},
      {"DynamicEmbeddingArgs", table},
      {"DynamicEmbeddingArgs",
       {"global_hbm_for_values", "item_vocab_gpu_capacity", "item_vocab_gpu_capacity_ratio",
        "evict_strategy", "caching", "dist_type"}},
      {"RankingArgs",
       {"prediction_head_arch", "prediction_head_act_type", "prediction_head_bias", "num_tasks",
        "eval_metrics"}},
      {"RetrievalArgs", {"eval_metrics", "l2_norm_eps"}},
      {"TensorModelParallelArgs", {"tensor_model_parallel_size"}},
  };
  std::vector<std::string> keys;
  for (const auto& [name, fields] : classes) {
    for (const char* field : fields) keys.push_back(fmt::format("{}.{}", name, field));
  }
  return keys;
}

}  // namespace hastu::train
