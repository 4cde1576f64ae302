// The whole layer, under the argument names of NVIDIA's fused_hstu_op. `arguments` is a
// hastu._layer_ops.Arguments, and `dweights` a hastu._layer_ops.Weights.
#include "layer/standalone.h"
#include "python/bindings.h"
#include "python/call.h"
#include "python/fields.h"
#include "python/spelling.h"

namespace hastu::python {
namespace {

namespace nb = nanobind;

// For what fused_hstu_op leaves to the core to check.
constexpr ArgumentName kLayerArguments[] = {
    {"query_offsets", "seqlen_offsets"},   {"key_offsets", "seqlen_offsets"},
    {"max_query_length", "max_seqlen"},    {"max_key_length", "max_seqlen"},
    {"contexts", "num_contextuals"},       {"targets", "num_targets"},
    {"head_dim", "attention_dim_per_head"}};

// The part of the config that decides what is saved.
layer::Config sizes_of(nb::handle arguments, DType dtype) {
  return {.dtype = dtype,
          .width = nb::cast<int>(arguments.attr("hidden_size")),
          .heads = nb::cast<int>(arguments.attr("num_heads")),
          .head_dim = nb::cast<int>(arguments.attr("head_dim")),
          .recompute_normed = nb::cast<bool>(arguments.attr("recompute_input_layernorm")),
          .recompute_uvqk = nb::cast<bool>(arguments.attr("recompute_input_silu"))};
}

layer::Weights weights_of(const Fields& fields) {
  return {.input_norm_weight = fields.tensor("input_norm_weight"),
          .input_norm_bias = fields.tensor("input_norm_bias"),
          .uvqk_weight = fields.tensor("linear_uvqk_weight"),
          .uvqk_bias = fields.tensor("linear_uvqk_bias"),
          .output_norm_weight = fields.tensor("output_norm_weight"),
          .output_norm_bias = fields.tensor("output_norm_bias"),
          .projection_weight = fields.tensor("linear_proj_weight")};
}

layer::Standalone read_layer(const Call& call, nb::handle arguments, nb::handle saved) {
  const Fields fields(call, arguments);
  const Tensor input = fields.tensor("input");
  layer::Config config = sizes_of(arguments, input.dtype());
  config.uvqk_order = layer::UvqkOrder::kByPart;
  config.residual = nb::cast<bool>(arguments.attr("residual"));
  config.norm_epsilon = fields.real("ln_eps");
  config.dropout = fields.real("dropout_ratio");
  config.mask = {.window_right = nb::cast<bool>(arguments.attr("causal")) ? 0 : -1,
                 .target_group_size = fields.integer("target_group_size")};
  config.max_length = fields.integer("max_seqlen");
  config.alpha = fields.real("alpha");
  config.divisor = static_cast<float>(fields.integer("scaling_seqlen"));
  config.attention_scratch_limit = call.scratch_limit();
  return {.config = config,
          .weights = weights_of(fields),
          .batch = {.offsets = fields.tensor("seqlen_offsets"),
                    .contexts = fields.tensor("num_contextuals"),
                    .targets = fields.tensor("num_targets"),
                    .dropout_keys = fields.tensor("dropout_keys")},
          .input = input,
          .saved = call.view("saved", saved)};
}

// It touches no tensor, so a compiler can ask.
int64_t saved_row_bytes(nb::handle arguments, bool on_gpu) {
  return layer::saved_row_bytes(sizes_of(arguments, on_gpu ? DType::kBF16 : DType::kF32));
}

void layer_forward(nb::handle arguments, nb::handle saved, nb::handle out) {
  const nb::object input = arguments.attr("input");
  Call call("input", input);
  const layer::Standalone whole = read_layer(call, arguments, saved);
  const Tensor result = call.view("out", out);
  with_argument_names(kLayerArguments, [&] {
    const Tensor workspace = call.workspace(layer::forward_workspace_bytes(call.device(), whole));
    const nb::gil_scoped_release unlocked;
    layer::forward(call.device(), whole, workspace, result);
  });
}

void layer_backward(nb::handle arguments, nb::handle saved, nb::handle dout, nb::handle dinput,
                    nb::handle dweights) {
  const nb::object input = arguments.attr("input");
  Call call("input", input);
  const layer::Standalone whole = read_layer(call, arguments, saved);
  const layer::Gradients gradients{.out = call.view("dout", dout),
                                   .input = call.view("dinput", dinput),
                                   .weights = weights_of(Fields(call, dweights))};
  with_argument_names(kLayerArguments, [&] {
    const Tensor workspace = call.workspace(layer::backward_workspace_bytes(call.device(), whole));
    const nb::gil_scoped_release unlocked;
    layer::backward(call.device(), whole, workspace, gradients);
  });
}

}  // namespace

void bind_layer(nb::module_& module) {
  module.attr("layer_saved_spare_bytes") = layer::kSavedSpareBytes;
  module.def("layer_saved_row_bytes", saved_row_bytes);
  module.def("layer_forward", layer_forward);
  module.def("layer_backward", layer_backward);
}

}  // namespace hastu::python
