#include "model/mlp.h"

#include <fmt/format.h>

#include "core/error.h"
#include "ops/floating.h"

namespace hastu::model {
namespace {

std::string name_of(const MlpConfig& config, size_t map, const char* part) {
  return fmt::format("{}.{}.{}", config.name, map, part);
}

}  // namespace

std::vector<ParameterSpec> mlp_parameters(const MlpConfig& config) {
  if (config.widths.empty()) throw InputError(config.name + " needs at least one layer");
  std::vector<ParameterSpec> specs;
  int inputs = config.inputs;
  for (size_t map = 0; map < config.widths.size(); ++map) {
    const int outputs = config.widths[map];
    specs.push_back({name_of(config, map, "weight"),
                     {inputs, outputs},
                     {padded(inputs), padded(outputs)},
                     xavier(inputs, outputs)});
    if (config.bias) specs.push_back({name_of(config, map, "bias"), {outputs}, {padded(outputs)}});
    inputs = outputs;
  }
  return specs;
}

Mlp::Mlp(Arena& arena, ops::Gemm gemm, const Parameters& parameters, const MlpConfig& config,
         int64_t rows, Use use)
    : device_(arena.device()),
      gemm_(std::move(gemm)),
      activation_(config.activation),
      maps_(config.widths.size()),
      all_rows_(arena.zeros(DType::kI32, {1})) {
  upload(device_, std::vector{INT32_MAX}, all_rows_);
  for (size_t index = 0; index < maps_.size(); ++index) {
    Map& map = maps_[index];
    map.weight = parameters.at(name_of(config, index, "weight"));
    map.bias = parameters.find(name_of(config, index, "bias"));
    const Tensor& weight = map.weight.working;
    map.input = arena.zeros(weight.dtype(), {rows, weight.size(0)});
    if (index + 1 < maps_.size()) map.linear = arena.zeros(weight.dtype(), {rows, weight.size(1)});
    if (use == Use::kTraining) map.gradient = arena.zeros(weight.dtype(), {rows, weight.size(1)});
  }
}

void Mlp::forward(const Tensor& out) const {
  const int64_t rows = out.size(0);
  for (size_t index = 0; index < maps_.size(); ++index) {
    const Map& map = maps_[index];
    const bool last = index + 1 == maps_.size();
    const Tensor linear = last ? out : map.linear.rows(rows);
    gemm_({.a = map.input.rows(rows),
           .b = map.weight.working,
           .out = linear,
           .bias = last ? map.bias.master : map.bias.working});
    if (!last) ops::activate(device_, activation_, linear, maps_[index + 1].input.rows(rows));
  }
}

void Mlp::backward(const Tensor& out_gradient, const Tensor& input_gradient) const {
  const int64_t rows = out_gradient.size(0);
  ops::convert(device_, out_gradient, maps_.back().gradient.rows(rows));
  for (size_t index = maps_.size(); index-- > 0;) {
    const Map& map = maps_[index];
    const Tensor gradient = map.gradient.rows(rows);
    ops::activation_backward(device_,
                             {.gradient = gradient,
                              .input = map.linear.present() ? map.linear.rows(rows) : Tensor(),
                              .bias_gradient = map.bias.gradient,
                              .real_rows = all_rows_,
                              .kind = activation_});
    gemm_({.a = map.input.rows(rows),
           .transpose_a = true,
           .b = gradient,
           .out = map.weight.gradient,
           .addend = map.weight.gradient});
    gemm_({.a = gradient,
           .b = map.weight.working,
           .transpose_b = true,
           .out = index == 0 ? input_gradient : maps_[index - 1].gradient.rows(rows)});
  }
}

}  // namespace hastu::model
