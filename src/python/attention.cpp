// Attention, under the argument names of NVIDIA's hstu_attn_varlen_func.
#include <fmt/format.h>

#include <algorithm>

#include "api/whole_call.h"
#include "core/error.h"
#include "python/bindings.h"
#include "python/call.h"
#include "python/fields.h"
#include "python/spelling.h"

namespace hastu::python {
namespace {

namespace nb = nanobind;

constexpr ArgumentName kArguments[] = {{"query_offsets", "cu_seqlens_q"},
                                       {"key_offsets", "cu_seqlens_k"},
                                       {"used_queries", "seqused_q"},
                                       {"used_keys", "seqused_k"},
                                       {"max_query_length", "max_seqlen_q"},
                                       {"max_key_length", "max_seqlen_k"},
                                       {"contexts", "num_contexts"},
                                       {"targets", "num_targets"},
                                       {"window", "window_size"},
                                       {"key_intervals", "func"},
                                       {"dense_bias", "rab"},
                                       {"the gradient of dense_bias", "drab"},
                                       {"cache", "kv_cache"},
                                       {"cache.pages", "kv_cache"},
                                       {"scales.q", "q_descale"},
                                       {"scales.k", "k_descale"},
                                       {"scales.v", "v_descale"}};

Tensor key_intervals_of(const Tensor& func) {
  if (!func.present()) return {};
  if (func.rank() != 3 || func.size(0) != 1) {
    throw InputError("func must have shape [1, n, query rows or more], got " +
                     to_string(func.shape()));
  }
  return func.select(0, 0);
}

float divisor_of(int scaling_seqlen, int max_seqlen_q) {
  if (scaling_seqlen == -1) return static_cast<float>(std::max(max_seqlen_q, 1));
  if (scaling_seqlen < 1) {
    throw InputError(fmt::format("scaling_seqlen must be positive or -1, got {}", scaling_seqlen));
  }
  return static_cast<float>(scaling_seqlen);
}

attention::Problem read_problem(const Call& call, nb::handle q, nb::handle k, nb::handle v,
                                nb::handle rest) {
  const Fields fields(call, rest);
  attention::Problem problem{.q = call.view("q", q),
                             .k = call.view("k", k),
                             .v = call.view("v", v),
                             .scales = {fields.tensor("q_descale"), fields.tensor("k_descale"),
                                        fields.tensor("v_descale")},
                             .query_offsets = fields.tensor("cu_seqlens_q"),
                             .key_offsets = fields.tensor("cu_seqlens_k"),
                             .used_queries = fields.tensor("seqused_q"),
                             .used_keys = fields.tensor("seqused_k"),
                             .max_query_length = fields.integer("max_seqlen_q"),
                             .max_key_length = fields.integer("max_seqlen_k"),
                             .mask = {.window_left = fields.integer("window_size_left"),
                                      .window_right = fields.integer("window_size_right"),
                                      .target_group_size = fields.integer("target_group_size")},
                             .contexts = fields.tensor("num_contexts"),
                             .targets = fields.tensor("num_targets"),
                             .key_intervals = key_intervals_of(fields.tensor("func")),
                             .dense_bias = fields.tensor("rab"),
                             .cache = {.pages = fields.tensor("kv_cache"),
                                       .page_offsets = fields.tensor("page_offsets"),
                                       .page_ids = fields.tensor("page_ids")},
                             .alpha = fields.real("alpha"),
                             .scratch_limit = call.scratch_limit()};
  // The core takes only float32 there, but the package widens the other two.
  if (const DType dtype = problem.q.dtype();
      !call.device().is_cuda() && !problem.is_fp8() && dtype != DType::kF32) {
    throw InputError("q must be float32, bfloat16 or float16, got {}", TypeName{name_of(dtype)});
  }
  problem.divisor = divisor_of(fields.integer("scaling_seqlen"), problem.max_query_length);
  return problem;
}

void forward(nb::handle q, nb::handle k, nb::handle v, nb::handle rest, nb::handle out) {
  Call call("q", q);
  const attention::Problem problem = read_problem(call, q, k, v, rest);
  const Tensor result = call.view("out", out);
  with_argument_names(kArguments, [&] {
    const Tensor workspace = call.workspace(api::forward_workspace_bytes(call.device(), problem));
    const nb::gil_scoped_release unlocked;
    api::forward(call.device(), problem, result, workspace);
  });
}

void backward(nb::handle dout, nb::handle q, nb::handle k, nb::handle v, nb::handle rest,
              nb::handle dq, nb::handle dk, nb::handle dv, nb::handle drab) {
  Call call("q", q);
  const attention::Problem problem = read_problem(call, q, k, v, rest);
  const attention::Gradients gradients{.dout = call.view("dout", dout),
                                       .dq = call.view("dq", dq),
                                       .dk = call.view("dk", dk),
                                       .dv = call.view("dv", dv),
                                       .dense_bias = call.view("drab", drab)};
  with_argument_names(kArguments, [&] {
    const Tensor workspace =
        call.workspace(api::backward_workspace_bytes(call.device(), problem, gradients));
    const nb::gil_scoped_release unlocked;
    api::backward(call.device(), problem, gradients, workspace);
  });
}

}  // namespace

void bind_attention(nb::module_& module) {
  using nb::arg;
  module.def("attention_forward", forward, arg("q"), arg("k").none(), arg("v").none(),
             arg("problem"), arg("out"));
  module.def("attention_backward", backward, arg("dout"), arg("q"), arg("k").none(),
             arg("v").none(), arg("problem"), arg("dq"), arg("dk"), arg("dv"), arg("drab").none());
}

}  // namespace hastu::python
