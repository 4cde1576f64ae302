#include "model/parameters.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>
#include <optional>
#include <set>

#include "core/error.h"
#include "ops/floating.h"

namespace hastu::model {
namespace {

constexpr int64_t kAlignment = 128;  // values: 256 bytes of bf16

constexpr int64_t kPieceValues = 1 << 22;

int64_t count_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

// Where the rows of one piece of an array are stored. A row is a run of the last dimension.
class StoredPiece {
 public:
  StoredPiece(const ParameterSpec& spec, int64_t first, int64_t count)
      : spec_(spec),
        length_(spec.shape.back()),
        first_row_(first / length_),
        rows_(count / length_) {
    int64_t top = 0;
    int64_t bottom = rows_;
    while (top < bottom && !offset_of(top)) ++top;
    while (top < bottom && !offset_of(bottom - 1)) --bottom;
    if (top == bottom) return;
    begin_ = *offset_of(top);
    size_ = *offset_of(bottom - 1) + length_ - begin_;
    verbatim_ = size_ == count && top == 0 && bottom == rows_ && !spec.heads_at;
  }

  // The stretch of the parameter's storage that they are in, with the padding among them.
  Tensor stretch_of(const Tensor& stored) const { return stored.slice(0, begin_, size_); }
  int64_t size() const { return size_; }
  bool is_verbatim() const { return verbatim_; }  // the stretch is the piece itself

  // Calls visit(index in the piece, index in the stretch, length) for each row that is stored.
  template <class Visit>
  void for_each_row(const Visit& visit) const {
    for (int64_t row = 0; row < rows_; ++row) {
      if (const auto offset = offset_of(row)) visit(row * length_, *offset - begin_, length_);
    }
  }

 private:
  // Nothing for a row of another rank's head or shard.
  std::optional<int64_t> offset_of(int64_t row) const {
    if (spec_.shard) {
      if (!spec_.shard->holds(first_row_ + row)) return std::nullopt;
      return (first_row_ + row - spec_.shard->first) * spec_.stored_shape.back();
    }
    int64_t offset = 0;
    int64_t stride = spec_.stored_shape.back();
    int64_t rest = first_row_ + row;
    for (int dim = static_cast<int>(spec_.shape.size()) - 2; dim >= 0; --dim) {
      const int64_t index =
          rest % spec_.shape[dim] - (dim == spec_.heads_at ? spec_.first_head : 0);
      if (index < 0 || index >= spec_.stored_shape[dim]) return std::nullopt;
      offset += index * stride;
      rest /= spec_.shape[dim];
      stride *= spec_.stored_shape[dim];
    }
    return offset;
  }

  const ParameterSpec& spec_;
  int64_t length_, first_row_, rows_;
  int64_t begin_ = 0;
  int64_t size_ = 0;
  bool verbatim_ = false;
};

void download_array(const Device& device, const ParameterSpec& spec, const Tensor& stored,
                    const Array::Sink& sink) {
  std::vector<float> stretch, values;
  for_each_piece(spec.shape, [&](int64_t first, int64_t count) {
    const StoredPiece piece(spec, first, count);
    stretch.resize(piece.size());
    download_bytes(device, piece.stretch_of(stored), std::as_writable_bytes(std::span(stretch)));
    if (piece.is_verbatim()) return sink(stretch);
    values.assign(count, 0);
    piece.for_each_row([&](int64_t to, int64_t from, int64_t length) {
      std::copy_n(&stretch[from], length, &values[to]);
    });
    sink(values);
  });
}

void upload_array(const Device& device, const ParameterSpec& spec, const Array& array,
                  const Tensor& stored) {
  std::vector<float> stretch;
  int64_t first = 0;
  array.stream([&](std::span<const float> values) {
    const StoredPiece piece(spec, first, std::ssize(values));
    first += std::ssize(values);
    if (!piece.is_verbatim()) {
      stretch.assign(piece.size(), 0);
      piece.for_each_row([&](int64_t from, int64_t to, int64_t length) {
        std::copy_n(&values[from], length, &stretch[to]);
      });
      values = stretch;
    }
    upload_bytes(device, std::as_bytes(values), piece.stretch_of(stored));
  });
}

void check_shape(const ParameterSpec& spec, const Shape& given, Growth growth) {
  Shape wanted = spec.shape;
  if (spec.grows && growth == Growth::kAllowed && !given.empty()) {
    wanted[0] = std::min(wanted[0], given[0]);
  }
  if (given == wanted) return;
  throw InputError("parameter {} has shape {}, but got {} values of shape {}", spec.name,
                   to_string(spec.shape), count_of(given), to_string(given));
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

Array initial_values(const ParameterSpec& spec, RandomKey key) {
  const auto stream = [&spec, key](const Array::Sink& sink) {
    std::vector<float> values;
    for_each_piece(spec.shape, [&](int64_t first, int64_t count) {
      values.resize(count);
#pragma omp parallel for if (count > 1 << 14)
      for (int64_t index = 0; index < count; ++index) {
        if (spec.shard && !spec.shard->holds((first + index) / spec.shape.back())) continue;
        values[index] = draw(spec.initializer, key.child(first + index));
      }
      sink(values);
    });
  };
  return {spec.shape, stream};
}

void check(const ParameterSpec& spec) {
  const auto fits = [](int64_t size, int64_t stored) { return 1 <= size && size <= stored; };
  Shape held = spec.shape;
  if (spec.heads_at) held[*spec.heads_at] = spec.stored_shape[*spec.heads_at];
  if (spec.shard) held[0] = spec.shard->count;
  if (held.empty() || !std::ranges::equal(held, spec.stored_shape, fits)) {
    throw InputError(fmt::format("parameter {} of shape {} cannot be stored as {}", spec.name,
                                 to_string(spec.shape), to_string(spec.stored_shape)));
  }
}

}  // namespace

Array Array::of(Shape shape, std::vector<float> values) {
  if (std::ssize(values) != count_of(shape)) {
    throw InputError("{} values do not have the shape {}", values.size(), to_string(shape));
  }
  return {std::move(shape), [values = std::move(values)](const Sink& sink) { sink(values); }};
}

std::vector<float> Array::collect() const {
  std::vector<float> values;
  stream([&](std::span<const float> piece) {
    values.insert(values.end(), piece.begin(), piece.end());
  });
  return values;
}

void for_each_piece(const Shape& shape, const std::function<void(int64_t, int64_t)>& visit) {
  const int64_t total = count_of(shape);
  if (total == 0) return;
  const int64_t step = round_up(kPieceValues, shape.back());
  for (int64_t first = 0; first < total; first += step) visit(first, std::min(step, total - first));
}

Parameters::Parameters(Arena& arena, std::vector<ParameterSpec> specs, Use use, DType gpu_type)
    : device_(arena.device()),
      specs_(std::move(specs)),
      offsets_{0},
      flag_(arena.zeros(DType::kI32, {1})) {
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
    return part_of(buffer, spec - specs_.begin()).reshape(spec->stored_shape);
  };
  return {view(flat_.master), view(flat_.working), view(flat_.gradient)};
}

Parameter Parameters::at(const std::string& name) const {
  const Parameter parameter = find(name);
  if (!parameter.master.present()) throw Error("the model has no parameter named " + name);
  return parameter;
}

void Parameters::initialize(RandomKey key) const {
  Arrays arrays;
  for (const ParameterSpec& spec : specs_) {
    arrays[spec.name] = initial_values(spec, key_for_name(key, spec.name));
  }
  import_arrays(arrays, flat_.master);
}

Arrays Parameters::export_arrays(const Device& device, const Tensor& buffer) const {
  check_layout(buffer);
  Arrays arrays;
  for (size_t index = 0; index < specs_.size(); ++index) {
    const ParameterSpec& spec = specs_[index];
    arrays[spec.name] = {spec.shape,
                         [device, spec, stored = part_of(buffer, index)](const Array::Sink& sink) {
                           download_array(device, spec, stored, sink);
                         }};
  }
  return arrays;
}

void Parameters::import_arrays(const Arrays& arrays, const Tensor& buffer, Growth growth) const {
  check_layout(buffer);
  for (const auto& [name, array] : arrays) {
    if (!find(name).master.present()) {
      throw InputError("got values for {}, which this model does not have", name);
    }
  }
  for (const ParameterSpec& spec : specs_) {
    if (arrays.contains(spec.name)) {
      check_shape(spec, arrays.at(spec.name).shape, growth);
    } else if (!spec.grows || growth == Growth::kRefused) {
      throw InputError("got no values for parameter {}", spec.name);
    }
  }
  for (size_t index = 0; index < specs_.size(); ++index) {
    if (!arrays.contains(specs_[index].name)) continue;
    upload_array(device_, specs_[index], arrays.at(specs_[index].name), part_of(buffer, index));
  }
  if (device_.is_cuda() && buffer.data() == flat_.master.data()) {
    ops::convert(device_, flat_.master, flat_.working);
    device_.synchronize();
  }
}

bool Parameters::all_finite(const Tensor& buffer) const {
  device_.zero(flag_);
  ops::flag_non_finite(device_, buffer, flag_.data<int32_t>());
  return download<int32_t>(device_, flag_)[0] == 0;
}

void Parameters::check_layout(const Tensor& buffer) const {
  if (buffer.dtype() != DType::kF32 || buffer.shape() != flat_.master.shape()) {
    throw Error(fmt::format("a buffer of parameters is F32 {}, got {} {}",
                            to_string(flat_.master.shape()), name_of(buffer.dtype()),
                            to_string(buffer.shape())));
  }
}

Tensor Parameters::part_of(const Tensor& buffer, size_t index) const {
  return buffer.slice(0, offsets_[index], count_of(specs_[index].stored_shape));
}

}  // namespace hastu::model
