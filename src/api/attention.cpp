// The public interface: it converts views on the way in, and exceptions on the way out.
#include "hastu/attention.h"

#include <fmt/format.h>

#include <stdexcept>

#include "api/spelling.h"
#include "api/whole_call.h"
#include "core/error.h"

namespace hastu {
namespace {

DType dtype_of(ElementType type) {
  switch (type) {
    case ElementType::kFloat32:
      return DType::kF32;
    case ElementType::kBFloat16:
      return DType::kBF16;
    case ElementType::kFloat16:
      return DType::kF16;
    case ElementType::kFloat8E4M3:
      return DType::kE4M3;
    case ElementType::kInt32:
      return DType::kI32;
  }
  throw InputError(fmt::format("{} is no ElementType", static_cast<int>(type)));
}

template <class Pointer>
Tensor tensor_of(std::string_view name, const View<Pointer>& view) try {
  if (view.shape.empty() && view.data == nullptr) return {};
  void* data = const_cast<void*>(static_cast<const void*>(view.data));
  Tensor tensor(data, dtype_of(view.type), view.shape);
  Shape strides = view.strides;
  if (strides.empty()) {
    for (int dim = 0; dim < tensor.rank(); ++dim) strides.push_back(tensor.stride(dim));
  }
  tensor = {data, tensor.dtype(), view.shape, strides};
  if (data == nullptr && tensor.elements() > 0) throw InputError("its data is null");
  return tensor;
} catch (const InputError& error) {
  throw InputError("{}: {}", name, error.message());
}

Tensor tensor_of(Workspace workspace) {
  const auto bytes = static_cast<int64_t>(workspace.data == nullptr ? 0 : workspace.bytes);
  return {workspace.data, DType::kU8, {bytes}};
}

attention::Problem problem_of(const AttentionProblem& given) {
  return {.q = tensor_of("q", given.q),
          .k = tensor_of("k", given.k),
          .v = tensor_of("v", given.v),
          .scales = {.q = tensor_of("scales.q", given.scales.q),
                     .k = tensor_of("scales.k", given.scales.k),
                     .v = tensor_of("scales.v", given.scales.v)},
          .query_offsets = tensor_of("query_offsets", given.query_offsets),
          .key_offsets = tensor_of("key_offsets", given.key_offsets),
          .used_queries = tensor_of("used_queries", given.used_queries),
          .used_keys = tensor_of("used_keys", given.used_keys),
          .max_query_length = given.max_query_length,
          .max_key_length = given.max_key_length,
          .mask = {given.window_left, given.window_right, given.target_group_size,
                   given.global_keys, given.global_queries},
          .contexts = tensor_of("contexts", given.contexts),
          .targets = tensor_of("targets", given.targets),
          .key_intervals = tensor_of("key_intervals", given.key_intervals),
          .dense_bias = tensor_of("dense_bias", given.dense_bias),
          .cache = {.pages = tensor_of("cache.pages", given.cache.pages),
                    .page_offsets = tensor_of("cache.page_offsets", given.cache.page_offsets),
                    .page_ids = tensor_of("cache.page_ids", given.cache.page_ids)},
          .alpha = given.alpha,
          .divisor = given.divisor,
          .scratch_limit = given.scratch_limit};
}

attention::Gradients gradients_of(const AttentionGradients& given) {
  return {.dout = tensor_of("dout", given.dout),
          .dq = tensor_of("dq", given.dq),
          .dk = tensor_of("dk", given.dk),
          .dv = tensor_of("dv", given.dv),
          .dense_bias = tensor_of("the gradient of dense_bias", given.dense_bias)};
}

Device device_of(const Queue& queue) {
  if (!queue.is_cuda) return Device::cpu();
  if (queue.kernel == nullptr) return Device::on_stream(queue.stream);
  return Device::on_stream(queue.stream, kernel_named(queue.kernel));
}

template <class Work>
auto run(const Queue& queue, const AttentionProblem& problem, Work work) {
  try {
    return work(device_of(queue), problem_of(problem));
  } catch (const InputError& error) {
    throw std::invalid_argument(error.message().text(api::spell_option));
  } catch (const Error& error) {
    throw std::runtime_error(error.message().text(api::spell_option));
  }
}

}  // namespace

size_t attention_forward_workspace_bytes(const Queue& queue, const AttentionProblem& problem) {
  return run(queue, problem, api::forward_workspace_bytes);
}

void attention_forward(const Queue& queue, const AttentionProblem& problem, const OutputView& out,
                       Workspace workspace) {
  run(queue, problem, [&](const Device& device, const attention::Problem& inner) {
    api::forward(device, inner, tensor_of("out", out), tensor_of(workspace));
  });
}

size_t attention_backward_workspace_bytes(const Queue& queue, const AttentionProblem& problem,
                                          const AttentionGradients& gradients) {
  return run(queue, problem, [&](const Device& device, const attention::Problem& inner) {
    return api::backward_workspace_bytes(device, inner, gradients_of(gradients));
  });
}

void attention_backward(const Queue& queue, const AttentionProblem& problem,
                        const AttentionGradients& gradients, Workspace workspace) {
  run(queue, problem, [&](const Device& device, const attention::Problem& inner) {
    api::backward(device, inner, gradients_of(gradients), tensor_of(workspace));
  });
}

}  // namespace hastu
