// NetworkArgs.
#include "config/keys.h"

namespace hastu::config::keys {
namespace {

// NVIDIA's one rate is that of the input and of every layer.
Key dropout(std::string name, model::ModelConfig& model) {
  Key key = real(std::move(name), model.layer_dropout, kFraction);
  key.set = [&model, set_layer_dropout = key.set](const gin::Value& value) {
    set_layer_dropout(value);
    model.input_dropout = model.layer_dropout;
  };
  return key;
}

// Before the log is read, only a benchmark's contexts are known.
bool lacks_contexts(const Config& config) {
  if (config.dataset.benchmark) return config.dataset.benchmark->contexts.empty();
  return !config.model.schema.features.empty() && !config.model.schema.has(model::Scope::kUser);
}

}  // namespace

Keys network_keys(Config& config) {
  using model::Combine, model::Precision, model::Storage, model::TimeBias, model::Variant;
  model::ModelConfig& network = config.model;
  Given& given = config.given;
  const std::string no_tables = config.has_dynamic_tables() ? "" : kNoDynamicTables;
  const std::string no_contexts = !given.contexts          ? R"(NetworkArgs.contexts is "none")"
                                  : lacks_contexts(config) ? "the data has no contexts"
                                                           : "";
  const bool has_candidates = network.ranking && network.ranking->max_candidates > 0;
  model::LongHistory& spans = network.long_history;
  const std::string no_window = spans.window > 0 ? "" : "NetworkArgs.attention_window is None";
  return {
      choice("NetworkArgs.preset", given.preset, {R"("paper")", R"("nvidia")"},
             {Preset::kPaper, Preset::kNvidia}),
      integer("NetworkArgs.num_layers", network.layers, 1, 1024),
      integer("NetworkArgs.hidden_size", network.width, 1, kMaxWidth),
      integer("NetworkArgs.num_attention_heads", network.heads, 1, 1024),
      integer("NetworkArgs.kv_channels", network.head_dim, 1, 256),
      dropout("NetworkArgs.hidden_dropout", network),
      real("NetworkArgs.norm_epsilon", network.norm_epsilon, kPositive),
      integer("NetworkArgs.num_position_buckets", config.positions, 1, 2 * kMaxSequenceLength),
      integer_or_off("NetworkArgs.scaling_seqlen", given.divisor, 4 * kMaxSequenceLength, "-1"),
      choice("NetworkArgs.layer_variant", network.variant, {R"("paper")", R"("nvidia")"},
             {Variant::kPaper, Variant::kNvidia}),
      flag("NetworkArgs.position_embedding", network.position_embedding),
      flag("NetworkArgs.position_bias", network.position_bias),
      choice("NetworkArgs.time_bias", config.time_bias,
             {R"("auto")", R"("own_event")", R"("next_event")", R"("none")"},
             {std::nullopt, TimeBias::kOwnEvent, TimeBias::kNextEvent, TimeBias::kNone}),

      integer_or_off("NetworkArgs.attention_window", spans.window, kMaxSequenceLength, "None"),
      integer("NetworkArgs.attention_prefix", spans.prefix, 0, kMaxSequenceLength)
          .unused(no_window),
      integer("NetworkArgs.attention_suffix", spans.suffix, 0, kMaxSequenceLength)
          .unused(no_window),
      integer("NetworkArgs.num_late_layers", spans.late_layers, 0, 1023),
      integer("NetworkArgs.late_layer_events", spans.late_events, 1, kMaxSequenceLength)
          .unused_if(spans.late_layers == 0, "NetworkArgs.num_late_layers is 0"),
      integer("NetworkArgs.history_stride", network.history_stride, 1, kMaxSequenceLength)
          .changeable(),

      flag("NetworkArgs.counted_signals", config.counted_signals)
          .unused_if(!config.has_stages(), kFixedRecipe),

      choice("NetworkArgs.embeddings", given.storage, {R"("dense")", R"("dynamic")"},
             {Storage::kDense, Storage::kDynamic}),
      choice("NetworkArgs.actions", given.actions, {R"("token")", R"("sum")", R"("none")"},
             {Combine::kToken, Combine::kSum, std::nullopt}),
      choice("NetworkArgs.contexts", given.contexts, {R"("token")", R"("none")"},
             {Combine::kToken, std::nullopt}),
      flag("NetworkArgs.item_features", given.item_features),
      real("NetworkArgs.id_dropout", network.id_dropout, kFraction)
          .unused_if(network.id_dropout != model::ModelConfig().id_dropout &&
                         !network.schema.features.empty() && !network.schema.item().attributes,
                     "the items have no features"),
      integer_or_off("NetworkArgs.item_embedding_dim", given.item_width, kMaxWidth, "-1")
          .unused(no_tables),
      integer_or_off("NetworkArgs.contextual_embedding_dim", given.context_width, kMaxWidth, "-1")
          .unused(no_tables)
          .unused_if(given.item_width > 0, no_contexts),
      flag("NetworkArgs.use_time_encoding", given.time_encoding)
          .unused_if(given.preset == Preset::kPaper,
                     R"(NetworkArgs.preset is "paper", whose times are in its bias)"),
      word("NetworkArgs.embedding_backend", given.embedding_backend,
           {"TorchRec", "DynamicEmb", "NVEmb", ""})
          .changeable()
          .unused("training and inference use the same tables"),

      only("NetworkArgs.is_causal", "True", "a model must not see what it predicts"),
      integer("NetworkArgs.target_group_size", given.head.candidate_group, 1, kMaxSequenceLength)
          .unused_if(!has_candidates, "there are no candidates"),
      flag("NetworkArgs.disable_contextual_mask", given.causal_contexts)
          .unused(no_contexts)
          .unused_if(!has_candidates || config.loss_on_history,
                     "contexts are always causal where events of the history are predicted"),

      only("NetworkArgs.backbone", R"("hstu")", "hastu has no other model"),
      only("NetworkArgs.kernel_backend", R"("cutlass")", "hastu has no other back end"),
      choice("NetworkArgs.dtype_str", network.precision, {R"("bfloat16")", R"("float16")"},
             {Precision::kBfloat16, Precision::kFloat16}),
      flag("NetworkArgs.fp8", network.fp8).changeable(),
      flag("NetworkArgs.recompute_input_layernorm", network.recompute_normed).changeable(),
      flag("NetworkArgs.recompute_input_silu", network.recompute_uvqk).changeable(),
  };
}

}  // namespace hastu::config::keys
