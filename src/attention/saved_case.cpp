#include "attention/saved_case.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "attention/attention.h"
#include "attention/validate.h"
#include "core/error.h"

namespace hastu::attention {
namespace {

void check_kind(const SafetensorsFile& file) {
  const auto kind = file.metadata().find("kind");
  if (kind != file.metadata().end() && kind->second != "attention" &&
      kind->second != "paged_attention") {
    throw InputError(
        fmt::format("the case's kind is '{}', not 'attention' or 'paged_attention'", kind->second));
  }
}

// A case without a version is of the first.
void check_version(const SafetensorsFile& file) {
  const auto version = file.metadata().find("version");
  if (version == file.metadata().end() || version->second == "1") return;
  throw InputError(fmt::format("the case's version is '{}', and this hastu reads only version 1",
                               version->second));
}

template <class T>
T number(const SafetensorsFile& file, const std::string& key, std::optional<T> fallback = {}) {
  const auto entry = file.metadata().find(key);
  if (entry == file.metadata().end()) {
    if (fallback) return *fallback;
    throw InputError(fmt::format("the metadata has no '{}'", key));
  }
  const std::string& text = entry->second;
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) {
    throw InputError(fmt::format("metadata '{}' must be {}, got '{}'", key,
                                 std::is_integral_v<T> ? "a 32-bit integer" : "a number", text));
  }
  return value;
}

Tensor read_key_intervals(const SafetensorsFile& file) {
  const Tensor func = file.optional_tensor("func");
  if (!func.present()) return {};
  if (func.rank() != 3 || func.size(0) != 1) {
    throw InputError("'func' must have shape [1, n, query rows or more], got " +
                     to_string(func.shape()));
  }
  return func.select(0, 0);
}

// Absent if the case has no such tensor.
Tensor read_list(const SafetensorsFile& file, const std::string& name, int64_t size) {
  const Tensor list = file.optional_tensor(name);
  if (list.present() && (list.dtype() != DType::kI32 || list.shape() != Shape{size})) {
    throw InputError(fmt::format("'{}' must be I32 [{}], got {} {}", name, size,
                                 name_of(list.dtype()), to_string(list.shape())));
  }
  return list;
}

// A paged case may count its targets as offsets, and must then agree with any num_targets.
void read_target_offsets(const SafetensorsFile& file, Problem& problem, Arena& host) {
  check_lists(problem);
  const int64_t sequences = problem.query_offsets.size(0) - 1;
  const Tensor list = read_list(file, "cu_seqlens_t", sequences + 1);
  if (!list.present()) return;
  const bool counted = problem.targets.present();
  if (!counted) problem.targets = host.zeros(DType::kI32, {sequences});
  for (int64_t index = 0; index < sequences; ++index) {
    const int64_t count = int64_t{list.data<int32_t>()[index + 1]} - list.data<int32_t>()[index];
    int32_t& targets = problem.targets.data<int32_t>()[index];
    if (!counted) targets = static_cast<int32_t>(count);
    if (targets != count) {
      throw InputError(
          fmt::format("sequence {} has {} targets by 'cu_seqlens_t', but {} by 'num_targets'",
                      index, count, targets));
    }
  }
}

// Attention works out the last page's length from the others, so the case must agree with them.
void check_last_pages(const SafetensorsFile& file, const Problem& problem) {
  const Tensor last = read_list(file, "last_page_lens", problem.query_offsets.size(0) - 1);
  for (int64_t index = 0; index < last.elements(); ++index) {
    const auto span_in = [&](const Tensor& offsets) {
      return offsets.data<int32_t>()[index + 1] - offsets.data<int32_t>()[index];
    };
    const int pages = span_in(problem.cache.page_offsets);
    const int targets = problem.targets.present() ? problem.targets.data<int32_t>()[index] : 0;
    const int cached = span_in(problem.key_offsets) - targets;
    const int64_t paged = (pages - 1) * problem.cache.pages.size(2) + last.data<int32_t>()[index];
    if (pages > 0 && paged != cached) {
      throw InputError(fmt::format(
          "sequence {} has {} cached tokens by 'last_page_lens', but {} by 'cu_seqlens_k'", index,
          paged, cached));
    }
  }
}

// Its tensors are the file's or in `host`.
Problem read_problem(const SafetensorsFile& file, Arena& host) {
  const auto required = [&](const std::string& name) {
    if (!file.tensors().contains(name)) throw InputError("the case has no tensor '" + name + "'");
    return file.tensor(name);
  };
  Problem problem{.q = required("q"),
                  .k = required("k"),
                  .v = required("v"),
                  .query_offsets = required("cu_seqlens_q"),
                  .key_offsets = required("cu_seqlens_k"),
                  .max_query_length = number<int>(file, "max_seqlen_q"),
                  .max_key_length = number<int>(file, "max_seqlen_k"),
                  .mask = {.window_left = number<int>(file, "window_size_left"),
                           .window_right = number<int>(file, "window_size_right")},
                  .contexts = file.optional_tensor("num_contexts"),
                  .targets = file.optional_tensor("num_targets"),
                  .key_intervals = read_key_intervals(file),
                  .dense_bias = file.optional_tensor("rab"),
                  .cache = {.pages = file.optional_tensor("kv_cache"),
                            .page_offsets = file.optional_tensor("page_offsets"),
                            .page_ids = file.optional_tensor("page_ids")},
                  .alpha = number<float>(file, "alpha")};
  problem.scratch_limit = kUsualScratchLimit;
  if (problem.cache.present()) read_target_offsets(file, problem, host);
  if (problem.targets.present()) {
    problem.mask.target_group_size = number<int>(file, "target_group_size", 1);
  }
  const int scaling = number<int>(file, "scaling_seqlen", -1);
  if (scaling < 1 && scaling != -1) {
    throw InputError(fmt::format("scaling_seqlen must be positive or -1, got {}", scaling));
  }
  problem.divisor =
      static_cast<float>(scaling == -1 ? std::max(problem.max_query_length, 1) : scaling);
  return problem;
}

// A tensor of the wrong kind keeps its type, and attention's checks then name it.
Tensor copy_to(Arena& arena, DType activation_type, const Tensor& host) {
  if (!host.present()) return {};
  const DType dtype = host.dtype();
  const bool floating = dtype == DType::kF32 || dtype == DType::kBF16 || dtype == DType::kF16;
  const Tensor copy = arena.zeros(floating ? activation_type : dtype, host.shape());
  if (floating) {
    upload_floats(arena.device(), read_floats(host), copy);
  } else {
    upload_bytes(arena.device(), {host.data<std::byte>(), host.bytes()}, copy);
  }
  return copy;
}

NamedTensors run(const Device& device, DType dtype, const SafetensorsFile& file, Arena& host) {
  check_kind(file);
  check_version(file);
  Problem problem = read_problem(file, host);
  check_sequences(problem);
  if (problem.cache.present()) check_last_pages(file, problem);
  const bool wants_drab = number<int>(file, "has_drab", problem.dense_bias.present() ? 1 : 0) != 0;
  if (wants_drab && !problem.dense_bias.present()) {
    throw InputError("has_drab is set, but the case has no tensor 'rab'");
  }

  Arena arena(device);
  for (Tensor* tensor :
       {&problem.q, &problem.k, &problem.v, &problem.query_offsets, &problem.key_offsets,
        &problem.contexts, &problem.targets, &problem.key_intervals, &problem.dense_bias,
        &problem.cache.pages, &problem.cache.page_offsets, &problem.cache.page_ids}) {
    *tensor = copy_to(arena, dtype, *tensor);
  }
  const Tensor dout = copy_to(arena, dtype, file.optional_tensor("dout"));
  const auto bytes = [&](size_t count) {
    return arena.zeros(DType::kU8, {static_cast<int64_t>(count)});
  };
  const Tensor schedule = bytes(schedule_bytes(device, problem));

  NamedTensors results;
  const auto result = [&](const std::string& name, const Tensor& like) {
    const Tensor tensor = results[name] = arena.zeros(like.dtype(), like.shape());
    device.fill_bytes(tensor.data(), 0xff, tensor.bytes());  // NaN, so that a missed row shows
    return tensor;
  };
  plan(device, problem, dout.present() ? Direction::kBoth : Direction::kForward, schedule);
  forward(device, problem, schedule, result("out", problem.q),
          bytes(forward_scratch_bytes(device, problem)));
  if (dout.present()) {
    Gradients gradients{.dout = dout,
                        .dq = result("dq", problem.q),
                        .dk = result("dk", problem.k),
                        .dv = result("dv", problem.v),
                        .dense_bias = wants_drab ? result("drab", problem.dense_bias) : Tensor()};
    gradients.scratch = bytes(scratch_bytes(device, problem, gradients));
    backward(device, problem, schedule, gradients);
  }

  for (auto& [name, tensor] : results) {
    const std::vector<float> values = download_floats(device, tensor);
    tensor = host.zeros(DType::kF32, tensor.shape());
    write_floats(values, tensor);
  }
  return results;
}

}  // namespace

NamedTensors run_saved_case(const Device& device, DType dtype, const SafetensorsFile& file,
                            Arena& host) {
  try {
    return run(device, dtype, file, host);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", file.path().string(), error.what()));
  }
}

}  // namespace hastu::attention
