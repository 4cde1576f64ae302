#include <fmt/format.h>

#include <cmath>

#include "core/error.h"
#include "model/layer_stack.h"

namespace hastu::model {
namespace {

constexpr int kLargestSize = 1 << 20;  // keeps the products of sizes inside an int

void check(const LayerConfig& config) {
  const auto require = [](bool holds, const char* name, const char* rule, auto value) {
    if (!holds) throw InputError(fmt::format("{} must be {}, got {}", name, rule, value));
  };
  const auto require_size = [&](const char* name, int64_t value) {
    require(value >= 1 && value <= kLargestSize, name, "between 1 and 2^20", value);
  };
  require_size("the number of layers", config.layers);
  require_size("a layer's width", config.width);
  require_size("the number of heads", config.heads);
  require_size("the head dimension", config.head_dim);
  require_size("heads times the head dimension", int64_t{config.heads} * config.head_dim);
  require(config.heads % config.tensor_parallel_size == 0, "the tensor parallel size",
          "a divisor of the heads",
          fmt::format("{} for {}", config.tensor_parallel_size, config.heads));
  require(config.norm_epsilon > 0, "the norms' epsilon", "positive", config.norm_epsilon);
  require(config.dropout >= 0 && config.dropout < 1, "a layer's dropout", "at least 0 and under 1",
          config.dropout);
  require(config.position_entries == 0 || config.position_entries % 2 == 1,
          "the size of the position bias table", "odd, or 0", config.position_entries);
  require(config.time_buckets >= 0, "the number of time buckets", "at least 0",
          config.time_buckets);
}

// The parameters of one layer. A head's u, v, q and k are neighbours, so that whole heads can be
// split off.
std::vector<ParameterSpec> parameters_of_one(const LayerConfig& config) {
  const int width = config.width;
  const int heads = config.heads;
  const int head_dim = config.head_dim;
  const int inner = heads * head_dim;
  const Initializer zeros;
  const Initializer ones{Initializer::Kind::kConstant, 1};
  const Initializer table{Initializer::Kind::kNormal, 0.02F};
  const Initializer uvqk = config.uvqk_deviation
                               ? Initializer{Initializer::Kind::kNormal, *config.uvqk_deviation}
                               : xavier(width, 4 * inner);

  const int own = heads / config.tensor_parallel_size;
  const auto of_heads = [&](int dim, ParameterSpec spec) {
    spec.heads_at = dim;
    spec.first_head = config.tensor_parallel_rank * own;
    return spec;
  };

  std::vector<ParameterSpec> specs{of_heads(1, {"uvqk.weight",
                                                {width, heads, 4, head_dim},
                                                {padded(width), own, 4, padded(head_dim)},
                                                uvqk}),
                                   of_heads(0, {"projection.weight",
                                                {heads, head_dim, width},
                                                {own, padded(head_dim), padded(width)},
                                                xavier(inner, width)})};
  if (config.uvqk_bias) {
    specs.push_back(
        of_heads(0, {"uvqk.bias", {heads, 4, head_dim}, {own, 4, padded(head_dim)}, zeros}));
  }
  if (config.projection_bias) {
    const Initializer bias{Initializer::Kind::kUniform, 1 / std::sqrt(static_cast<float>(inner))};
    specs.push_back({"projection.bias", {width}, {padded(width)}, bias});
  }
  if (config.learned_norms) {
    specs.push_back({"input_norm.weight", {width}, {padded(width)}, ones});
    specs.push_back({"input_norm.bias", {width}, {padded(width)}, zeros});
    specs.push_back(
        of_heads(0, {"output_norm.weight", {heads, head_dim}, {own, padded(head_dim)}, ones}));
    specs.push_back(
        of_heads(0, {"output_norm.bias", {heads, head_dim}, {own, padded(head_dim)}, zeros}));
  }
  if (config.position_entries > 0) {
    specs.push_back({"position_bias", {config.position_entries}, {}, table});
  }
  if (config.time_buckets > 0) specs.push_back({"time_bias", {config.time_buckets}, {}, table});
  return specs;
}

}  // namespace

std::string layer_parameter_name(int layer, std::string_view part) {
  return fmt::format("layers.{}.{}", layer, part);
}

std::vector<ParameterSpec> layer_parameters(const LayerConfig& config) {
  check(config);
  std::vector<ParameterSpec> specs;
  for (int layer = 0; layer < config.layers; ++layer) {
    for (ParameterSpec& spec : parameters_of_one(config)) {
      spec.name = layer_parameter_name(layer, spec.name);
      specs.push_back(std::move(spec));
    }
  }
  return specs;
}

}  // namespace hastu::model
