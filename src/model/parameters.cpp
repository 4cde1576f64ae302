#include "model/parameters.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>
#include <set>

#include "core/error.h"

namespace hastu::model {
namespace {

constexpr int64_t kAlignment = 128;  // values: 256 bytes of bf16

int64_t count_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

// Calls visit(unpadded index, stored index, length) for each stored run of the last dimension.
template <class Visitor>
void visit_runs(const ParameterSpec& spec, Visitor visit) {
  const int64_t length = spec.shape.back();
  const int64_t runs = count_of(spec.shape) / length;
#pragma omp parallel for if (runs > 1024)
  for (int64_t run = 0; run < runs; ++run) {
    int64_t stored = 0;
    int64_t stride = spec.stored_shape.back();
    int64_t rest = run;
    bool held = true;
    for (int dim = static_cast<int>(spec.shape.size()) - 2; dim >= 0; --dim) {
      const int64_t index = rest % spec.shape[dim] - (dim == spec.heads_at ? spec.first_head : 0);
      held = held && index >= 0 && index < spec.stored_shape[dim];
      stored += index * stride;
      rest /= spec.shape[dim];
      stride *= spec.stored_shape[dim];
    }
    if (held) visit(run * length, stored, length);
  }
}

// Box and Muller's transform of two uniform draws.
float standard_normal(RandomKey key, uint64_t attempt) {
  const float radius = std::sqrt(-2 * std::log(1 - key.uniform(2 * attempt)));
  return radius * std::cos(2 * std::numbers::pi_v<float> * key.uniform(2 * attempt + 1));
}

float draw(Initializer initializer, RandomKey key) {
  switch (initializer.kind) {
    case Initializer::Kind::kConstant:
      break;
    case Initializer::Kind::kUniform:
      return initializer.scale * (2 * key.uniform(0) - 1);
    case Initializer::Kind::kNormal:
      return initializer.scale * standard_normal(key, 0);
    case Initializer::Kind::kTruncatedNormal:
      for (uint64_t attempt = 0;; ++attempt) {
        const float value = standard_normal(key, attempt);
        if (std::abs(value) <= 2) return initializer.scale * value;
      }
  }
  return initializer.scale;
}

void check(const ParameterSpec& spec) {
  const auto fits = [](int64_t size, int64_t stored) { return 1 <= size && size <= stored; };
  Shape held = spec.shape;
  if (spec.heads_at) held[*spec.heads_at] = spec.stored_shape[*spec.heads_at];
  if (held.empty() || !std::ranges::equal(held, spec.stored_shape, fits)) {
    throw InputError(fmt::format("parameter {} of shape {} cannot be stored as {}", spec.name,
                                 to_string(spec.shape), to_string(spec.stored_shape)));
  }
}

}  // namespace

Parameters::Parameters(Arena& arena, std::vector<ParameterSpec> specs, Use use, DType gpu_type)
    : device_(arena.device()), specs_(std::move(specs)), offsets_{0} {
  std::set<std::string> names;
  for (ParameterSpec& spec : specs_) {
    if (spec.stored_shape.empty()) spec.stored_shape = spec.shape;
    check(spec);
    if (!names.insert(spec.name).second) {
      throw InputError(fmt::format("two parameters are named {}", spec.name));
    }
    // In a double, which cannot overflow.
    const double end = std::accumulate(spec.stored_shape.begin(), spec.stored_shape.end(), 1.0,
                                       std::multiplies<double>()) +
                       static_cast<double>(offsets_.back());
    if (end > 0x1p50) {
      throw OutOfMemory(fmt::format("parameter {} of shape {} is too large for any device",
                                    spec.name, to_string(spec.shape)));
    }
    offsets_.push_back(round_up(static_cast<int64_t>(end), kAlignment));
  }
  const Shape shape{offsets_.back()};
  flat_.master = arena.zeros(DType::kF32, shape);
  flat_.working = device_.is_cuda() ? arena.zeros(gpu_type, shape) : flat_.master;
  if (use == Use::kTraining) flat_.gradient = arena.zeros(DType::kF32, shape);
}

int64_t Parameters::count() const {
  int64_t total = 0;
  for (const ParameterSpec& spec : specs_) total += count_of(spec.shape);
  return total;
}

Tensor Parameters::gradients(size_t first, size_t count) const {
  return flat_.gradient.slice(0, offsets_[first], offsets_[first + count] - offsets_[first]);
}

Parameter Parameters::find(const std::string& name) const {
  const auto spec = std::ranges::find(specs_, name, &ParameterSpec::name);
  if (spec == specs_.end()) return {};
  const auto view = [&](const Tensor& buffer) {
    if (!buffer.present()) return buffer;
    return buffer.slice(0, offsets_[spec - specs_.begin()], count_of(spec->stored_shape))
        .reshape(spec->stored_shape);
  };
  return {view(flat_.master), view(flat_.working), view(flat_.gradient)};
}

Parameter Parameters::at(const std::string& name) const {
  const Parameter parameter = find(name);
  if (!parameter.master.present()) throw Error("the model has no parameter named " + name);
  return parameter;
}

void Parameters::initialize(RandomKey key) const {
  std::vector<float> host(offsets_.back());
  for (size_t index = 0; index < specs_.size(); ++index) {
    const ParameterSpec& spec = specs_[index];
    const RandomKey own_key = key_for_name(key, spec.name);
    float* values = host.data() + offsets_[index];
    visit_runs(spec, [&](int64_t unpadded, int64_t stored, int64_t length) {
      for (int64_t step = 0; step < length; ++step) {
        values[stored + step] = draw(spec.initializer, own_key.child(unpadded + step));
      }
    });
  }
  store(host, flat_.master);
}

NamedArrays Parameters::export_arrays(const Tensor& buffer) const {
  check_layout(buffer);
  const std::vector<float> host = download<float>(device_, buffer);
  NamedArrays arrays;
  for (size_t index = 0; index < specs_.size(); ++index) {
    const ParameterSpec& spec = specs_[index];
    HostArray& array = arrays[spec.name];
    array = {spec.shape, std::vector<float>(count_of(spec.shape))};
    visit_runs(spec, [&](int64_t unpadded, int64_t stored, int64_t length) {
      std::copy_n(host.data() + offsets_[index] + stored, length, array.values.data() + unpadded);
    });
  }
  return arrays;
}

void Parameters::import_arrays(const NamedArrays& arrays, const Tensor& buffer) const {
  check_layout(buffer);
  for (const auto& [name, array] : arrays) {
    if (!find(name).master.present()) {
      throw InputError(fmt::format("got values for {}, which this model does not have", name));
    }
  }
  std::vector<float> host(offsets_.back());
  for (size_t index = 0; index < specs_.size(); ++index) {
    const ParameterSpec& spec = specs_[index];
    const auto found = arrays.find(spec.name);
    if (found == arrays.end()) throw InputError("got no values for parameter " + spec.name);
    const HostArray& array = found->second;
    if (array.shape != spec.shape || std::ssize(array.values) != count_of(spec.shape)) {
      throw InputError(fmt::format("parameter {} has shape {}, but got {} values of shape {}",
                                   spec.name, to_string(spec.shape), array.values.size(),
                                   to_string(array.shape)));
    }
    visit_runs(spec, [&](int64_t unpadded, int64_t stored, int64_t length) {
      std::copy_n(array.values.data() + unpadded, length, host.data() + offsets_[index] + stored);
    });
  }
  store(host, buffer);
}

void Parameters::check_layout(const Tensor& buffer) const {
  if (buffer.dtype() != DType::kF32 || buffer.shape() != flat_.master.shape()) {
    throw Error(fmt::format("a buffer of parameters is F32 {}, got {} {}",
                            to_string(flat_.master.shape()), name_of(buffer.dtype()),
                            to_string(buffer.shape())));
  }
}

void Parameters::store(std::span<const float> host, const Tensor& buffer) const {
  upload_bytes(device_, std::as_bytes(host), buffer);
  if (device_.is_cuda() && buffer.data() == flat_.master.data()) {
    upload_floats(device_, host, flat_.working);
  }
}

}  // namespace hastu::model
