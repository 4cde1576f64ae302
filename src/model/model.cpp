#include "model/model.h"

#include <fmt/format.h>

#include <cmath>

#include "core/error.h"
#include "ops/softmax_loss.h"

namespace hastu::model {
namespace {

constexpr const char* kItemTable = "item_embedding.weight";
constexpr const char* kPositionTable = "position_embedding.weight";
constexpr int kTimeBuckets = 129;
constexpr int kMostPositions = 1 << 24;

// The layers check their own part.
const ModelConfig& checked(const ModelConfig& config) {
  if (config.items < 1) {
    throw InputError(fmt::format("a catalogue needs at least one item, got {}", config.items));
  }
  if (config.max_history < 1 || config.positions < config.max_history ||
      config.positions > kMostPositions) {
    throw InputError(fmt::format("expected 1 <= history length <= positions <= {}, got {} and {}",
                                 kMostPositions, config.max_history, config.positions));
  }
  if (!(config.input_dropout >= 0 && config.input_dropout < 1)) {
    throw InputError(fmt::format("the input's dropout rate must be at least 0 and under 1, got {}",
                                 config.input_dropout));
  }
  if (!(config.temperature > 0) || !std::isfinite(config.temperature)) {
    throw InputError(fmt::format("the temperature must be above 0, got {}", config.temperature));
  }
  return config;
}

std::vector<ParameterSpec> specs_of(const ModelConfig& config, const LayerConfig& layers) {
  using Kind = Initializer::Kind;
  std::vector<ParameterSpec> specs = layer_parameters(layers);
  const auto positions = static_cast<float>(config.positions);
  const auto width = static_cast<float>(config.width);
  specs.push_back({.name = kItemTable,
                   .shape = {config.items, config.width},
                   .stored_shape = {ops::catalogue_rows(config.items), padded(config.width)},
                   .initializer = {Kind::kTruncatedNormal, 0.02F}});
  specs.push_back(
      {.name = kPositionTable,
       .shape = {config.positions, config.width},
       .stored_shape = {config.positions, padded(config.width)},
       .initializer = config.variant == Variant::kPaper
                          ? Initializer{Kind::kNormal, std::sqrt(2 / (positions + width))}
                          : Initializer{Kind::kUniform, 1 / std::sqrt(positions)}});
  return specs;
}

}  // namespace

Model::Model(const Device& device, const ModelConfig& config, Use use)
    : config_(checked(config)),
      arena_(device),
      parameters_(arena_, specs_of(config, layer_config()), use),
      gemm_(arena_) {
  parameters_.initialize(random_key(config, Draws::kInitialValues));
}

NamedArrays Model::export_weights() const {
  return parameters_.export_arrays(parameters_.flat().master);
}

void Model::import_weights(const NamedArrays& weights) {
  parameters_.import_arrays(weights, parameters_.flat().master);
}

Parameter Model::item_table() const {
  return parameters_.at(kItemTable);
}

Parameter Model::position_table() const {
  return parameters_.at(kPositionTable);
}

LayerConfig Model::layer_config() const {
  LayerConfig layers{.layers = config_.layers,
                     .width = config_.width,
                     .heads = config_.heads,
                     .head_dim = config_.head_dim,
                     .norm_epsilon = config_.norm_epsilon,
                     .dropout = config_.layer_dropout,
                     .divisor = static_cast<float>(config_.positions),
                     .position_entries = config_.position_bias ? 2 * config_.positions - 1 : 0,
                     .time_buckets = config_.time_bias == TimeBias::kNone ? 0 : kTimeBuckets};
  if (config_.variant == Variant::kNvidia) {
    layers.learned_norms = true;
    layers.uvqk_bias = true;
    layers.projection_bias = false;
    layers.uvqk_deviation = std::nullopt;
    layers.alpha = 1 / std::sqrt(static_cast<float>(config_.head_dim));
  }
  return layers;
}

}  // namespace hastu::model
