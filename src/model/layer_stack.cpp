#include "model/layer_stack.h"

#include <fmt/format.h>

#include "core/error.h"

namespace hastu::model {
namespace {

layer::Config config_of(DType dtype, const LayerConfig& config, const LayerLimits& limits,
                        int index) {
  return {.dtype = dtype,
          .width = config.width,
          .heads = config.heads / config.tensor_parallel_size,
          .head_dim = config.head_dim,
          .residual = config.residual,
          .norm_epsilon = config.norm_epsilon,
          .dropout = config.dropout,
          .dropout_stream = LayerStack::kFirstDropoutStream + index,
          .mask = config.mask,
          .max_length = limits.sequence_length,
          .alpha = config.alpha,
          .divisor = config.divisor,
          .recompute_normed = config.recompute_normed,
          .recompute_uvqk = config.recompute_uvqk,
          .tensor_parallel_rank = config.tensor_parallel_rank,
          .tensor_parallel_size = config.tensor_parallel_size};
}

// Views of layer `index`'s parameters: the `linear` copy of the linear maps', and the `other` copy
// of the rest.
layer::Weights weights_of(const Parameters& parameters, const LayerConfig& config,
                          const layer::Widths& widths, int index, Tensor Parameter::*linear,
                          Tensor Parameter::*other) {
  const auto get = [&](bool wanted, Tensor Parameter::*copy, const char* part, Shape shape = {}) {
    const Tensor stored =
        wanted ? parameters.at(layer_parameter_name(index, part)).*copy : Tensor();
    if (shape.empty()) shape = {stored.elements()};
    return stored.present() ? stored.reshape(shape) : stored;
  };
  return {.input_norm_weight = get(config.learned_norms, other, "input_norm.weight"),
          .input_norm_bias = get(config.learned_norms, other, "input_norm.bias"),
          .uvqk_weight = get(true, linear, "uvqk.weight", {widths.model, widths.uvqk}),
          .uvqk_bias = get(config.uvqk_bias, linear, "uvqk.bias"),
          .position_bias = get(config.position_entries > 0, other, "position_bias"),
          .time_bias = get(config.time_buckets > 0, other, "time_bias"),
          .output_norm_weight = get(config.learned_norms, other, "output_norm.weight"),
          .output_norm_bias = get(config.learned_norms, other, "output_norm.bias"),
          .projection_weight = get(true, linear, "projection.weight", {widths.inner, widths.model}),
          .projection_bias = get(config.projection_bias, linear, "projection.bias")};
}

struct PlannedLayer {
  layer::Config config;
  layer::Weights weights, gradients;
  layer::Activations activations;
  Tensor output;
};

}  // namespace

// The memory and the parameters of the whole stack.
struct LayerStack::Plan {
  Device device;
  ops::Gemm gemm;
  LayerLimits limits;
  std::function<void(const Tensor&)> all_reduce;
  std::vector<PlannedLayer> layers;
  layer::Scratch scratch;
  Tensor schedule;

  void check(const LayerBatch& batch, const Tensor& input) const {
    const int64_t sequences = batch.offsets.elements() - 1;
    if (input.size(0) > limits.rows || sequences < 0 || sequences > limits.sequences) {
      throw InputError(fmt::format(
          "the layers are planned for up to {} rows in {} sequences, got {} rows and {} offsets",
          limits.rows, limits.sequences, input.size(0), batch.offsets.elements()));
    }
    if (layers.front().weights.time_bias.present() &&
        !(batch.query_times.present() && batch.key_times.present())) {
      throw InputError("layers with a time bias need the query and key times of each batch");
    }
  }

  // `input` is the whole stack's.
  layer::Call call(size_t index, const LayerBatch& batch, const Tensor& input) const {
    const PlannedLayer& planned = layers[index];
    return {.config = planned.config,
            .weights = planned.weights,
            .batch = batch,
            .input = index == 0 ? input : layers[index - 1].output.rows(input.size(0)),
            .activations = planned.activations,
            .schedule = schedule,
            .all_reduce = all_reduce};
  }
};

LayerStack::LayerStack(Arena& arena, ops::Gemm gemm, const Parameters& parameters,
                       const LayerConfig& config, const LayerLimits& limits) {
  const Device& device = arena.device();
  const layer::Allocate zeros = [&](DType dtype, const Shape& shape) {
    return arena.zeros(dtype, shape);
  };
  std::vector<Tensor> temporaries;  // what the backward pass makes again, the layers share
  Plan plan{device, std::move(gemm), limits, config.all_reduce};
  for (int index = 0; index < config.layers; ++index) {
    size_t taken = 0;
    const layer::Allocate temporary = [&](DType dtype, const Shape& shape) {
      if (taken == temporaries.size()) temporaries.push_back(zeros(dtype, shape));
      return temporaries[taken++];
    };
    const layer::Config own = config_of(parameters.flat().working.dtype(), config, limits, index);
    const layer::Widths widths(own);
    const bool shares = index > 0 && !limits.backward;
    plan.layers.push_back(
        {.config = own,
         .weights =
             weights_of(parameters, config, widths, index, &Parameter::working, &Parameter::master),
         .gradients = weights_of(parameters, config, widths, index, &Parameter::gradient,
                                 &Parameter::gradient),
         .activations = shares ? plan.layers.front().activations
                               : layer::Activations(own, limits.rows, zeros, temporary),
         .output =
             shares ? plan.layers.front().output : zeros(own.dtype, {limits.rows, widths.model})});
  }

  // Attention's memory depends on the shapes of the largest batch, not on its values.
  const PlannedLayer& first = plan.layers.front();
  const Tensor times(nullptr, DType::kI32, {limits.rows});
  const LayerBatch largest{.offsets = Tensor(nullptr, DType::kI32, {limits.sequences + 1}),
                           .query_times = times,
                           .key_times = times};
  attention::Problem problem = layer::attention_problem(plan.call(0, largest, first.output));
  plan.schedule =
      zeros(DType::kU8, {static_cast<int64_t>(attention::schedule_bytes(device, problem))});
  if (limits.backward) {
    plan.scratch = layer::Scratch(first.config, limits.rows, zeros);
    // Attention's scratch only buys speed, so it must not crowd out the rest.
    problem.scratch_limit = std::min(attention::kUsualScratchLimit, device.free_bytes() / 4);
    const size_t bytes = attention::scratch_bytes(device, problem, {});
    plan.scratch.attention = zeros(DType::kU8, {static_cast<int64_t>(bytes)});
    for (PlannedLayer& planned : plan.layers) planned.config.attention_scratch_limit = bytes;
  }
  plan_ = std::make_shared<const Plan>(std::move(plan));
}

Tensor LayerStack::forward(const LayerBatch& batch, const Tensor& input) const {
  const Plan& plan = *plan_;
  plan.check(batch, input);
  attention::plan(
      plan.device, layer::attention_problem(plan.call(0, batch, input)),
      plan.limits.backward ? attention::Direction::kBoth : attention::Direction::kForward,
      plan.schedule);
  Tensor output;
  for (size_t index = 0; index < plan.layers.size(); ++index) {
    output = plan.layers[index].output.rows(input.size(0));
    layer::forward(plan.device, plan.gemm, plan.call(index, batch, input), output);
  }
  return output;
}

void LayerStack::backward(const LayerBatch& batch, const Tensor& input, const Tensor& gradient,
                          const AfterLayer& after_layer) const {
  const Plan& plan = *plan_;
  if (!plan.limits.backward) throw Error("these layers were planned without a backward pass");
  plan.check(batch, input);
  for (size_t index = plan.layers.size(); index-- > 0;) {
    layer::backward(plan.device, plan.gemm, plan.call(index, batch, input), plan.scratch,
                    {.out = gradient, .input = gradient, .weights = plan.layers[index].gradients});
    if (after_layer) after_layer(static_cast<int>(index));
  }
}

layer::Call LayerStack::call(int index, const LayerBatch& batch, const Tensor& input) const {
  return plan_->call(index, batch, input);
}

}  // namespace hastu::model
