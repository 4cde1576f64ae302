#include "python/call.h"

#include <fmt/format.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <optional>

#include "attention/attention.h"
#include "core/build_switches.h"
#include "core/error.h"
#include "core/portable.h"
#include "core/runtime.h"
#include "python/bindings.h"

namespace hastu::python {
namespace {

namespace nb = nanobind;

constexpr size_t kWorkspaceAlignment = 256;

// The process's settings, which the GIL guards.
std::optional<Kernel> chosen_kernel;
std::optional<size_t> chosen_scratch_limit;

// What is used of PyTorch, looked up at the first call and never released.
struct Torch {
  nb::module_ module = nb::module_::import_("torch");
  nb::object tensor_type = module.attr("Tensor");
  nb::object uint8 = module.attr("uint8");
  std::vector<std::pair<nb::object, DType>> dtypes{
      {module.attr("bfloat16"), DType::kBF16},     {module.attr("int32"), DType::kI32},
      {module.attr("float16"), DType::kF16},       {module.attr("float32"), DType::kF32},
      {module.attr("int64"), DType::kI64},         {uint8, DType::kU8},
      {module.attr("float8_e4m3fn"), DType::kE4M3}};
  // Several times as fast as the public way, which serves if a release drops it.
  nb::object raw_stream = nb::getattr(module.attr("_C"), "_cuda_getCurrentRawStream", nb::none());
  nb::object data_ptr = interned("data_ptr"), device = interned("device"),
             dtype = interned("dtype"), shape = interned("shape"), stride = interned("stride");

  static nb::object interned(const char* name) {
    return nb::steal(PyUnicode_InternFromString(name));
  }

  CUstream_st* current_stream(int gpu) const {
    const nb::object address =
        raw_stream.is_none() ? module.attr("cuda").attr("current_stream")(gpu).attr("cuda_stream")
                             : raw_stream(gpu);
    return reinterpret_cast<CUstream_st*>(nb::cast<uintptr_t>(address));
  }
};
const Torch* torch = nullptr;

std::string text_of(nb::handle object) {
  return nb::str(object).c_str();
}

void check_is_tensor(std::string_view name, nb::handle object) {
  if (nb::isinstance(object, torch->tensor_type)) return;
  throw InputError(fmt::format("{} must be a tensor, got {}", name, text_of(object.type())));
}

Shape integers_of(nb::handle tuple) {
  Shape integers(PyTuple_Size(tuple.ptr()));
  for (size_t index = 0; index < integers.size(); ++index) {
    integers[index] = nb::cast<int64_t>(nb::handle(PyTuple_GetItem(tuple.ptr(), index)));
  }
  return integers;
}

}  // namespace

Call::Call(std::string_view name, nb::handle tensor) : first_name_(name), first_(tensor) {
  if (torch == nullptr) torch = new Torch;
  check_is_tensor(name, tensor);
  place_ = tensor.attr(torch->device);
  if (nb::cast<bool>(tensor.attr("is_cpu"))) return;
  if (!nb::cast<bool>(tensor.attr("is_cuda"))) {
    throw InputError(
        fmt::format("{} must be on the CPU or a CUDA device, got {}", name, text_of(place_)));
  }
  if constexpr (kWithCuda) {
    const int gpu = nb::cast<int>(place_.attr("index"));
    previous_gpu_.index = runtime::select_gpu(gpu);
    device_ = Device::on_stream(torch->current_stream(gpu), chosen_kernel);
    return;
  }
  throw Error(fmt::format(
      "{} is on {}, but this hastu was built without CUDA; install it again with nvcc on PATH",
      name, text_of(place_)));
}

Call::PreviousGpu::~PreviousGpu() {
  if constexpr (kWithCuda) {
    try {
      if (index >= 0) runtime::select_gpu(index);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // A failed GPU reports itself again at its next use.
    }
  }
}

Tensor Call::view(std::string_view name, nb::handle tensor) const {
  if (tensor.is_none()) return {};
  check_is_tensor(name, tensor);
  const nb::object place = tensor.attr(torch->device);
  if (!place.equal(place_)) {
    throw InputError(fmt::format("{} is on {}, but {} is on {}", name, text_of(place), first_name_,
                                 text_of(place_)));
  }
  const nb::object dtype = tensor.attr(torch->dtype);
  const auto known =
      std::ranges::find_if(torch->dtypes, [&](const auto& entry) { return entry.first.is(dtype); });
  if (known == torch->dtypes.end()) {
    throw InputError(fmt::format("{} has the unsupported type {}", name, text_of(dtype)));
  }
  const Shape shape = integers_of(nb::getattr(tensor, torch->shape));
  if (shape.empty() || shape.size() > Tensor::kMaxRank) {
    throw InputError(fmt::format("{} has the wrong rank: its shape is {}", name, to_string(shape)));
  }
  const Tensor result(reinterpret_cast<void*>(nb::cast<uintptr_t>(tensor.attr(torch->data_ptr)())),
                      known->second, shape, integers_of(tensor.attr(torch->stride)()));
  if (result.data() == nullptr && result.elements() > 0) {
    throw InputError(fmt::format("{} has no memory of its own", name));
  }
  return result;
}

Tensor Call::workspace(size_t bytes) {
  if (bytes == 0) return {};
  const nb::object& block = workspaces_.emplace_back(
      first_.attr("new_empty")(bytes + kWorkspaceAlignment, nb::arg("dtype") = torch->uint8));
  const auto address = nb::cast<uintptr_t>(block.attr(torch->data_ptr)());
  return {reinterpret_cast<void*>(round_up(address, kWorkspaceAlignment)),
          DType::kU8,
          {static_cast<int64_t>(bytes)}};
}

size_t Call::scratch_limit() const {
  if (!device_.is_cuda()) return 0;
  return chosen_scratch_limit.value_or(
      std::min(attention::kUsualScratchLimit, device_.gpu().memory_bytes / 8));
}

void bind_call(nb::module_& module) {
  module.def(
      "set_kernel",
      [](std::optional<std::string_view> name) {
        chosen_kernel = name ? std::optional(kernel_named(*name)) : std::nullopt;
      },
      nb::arg("name").none());
  module.def(
      "set_scratch_limit", [](std::optional<size_t> bytes) { chosen_scratch_limit = bytes; },
      nb::arg("bytes").none());
}

}  // namespace hastu::python
