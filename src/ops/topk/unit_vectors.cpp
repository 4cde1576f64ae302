#include "ops/topk/unit_vectors.h"

#include <algorithm>
#include <cstring>

#include "core/build_switches.h"
#include "core/error.h"
#include "core/structs.h"
#include "core/vectorized.h"
#include "ops/checks.h"
#include "ops/norm/l2_norm.h"
#include "ops/row_math.h"

namespace hastu::ops {
namespace {

constexpr int kWidestOnGpu = 8192;  // eight users then fill the scan's shared memory

// `coarse` is scratch for one row.
void write_row(const UnitVectors::View& to, int64_t row, const float* values, int8_t* coarse) {
  const int width = to.width;
  float* const fine = static_cast<float*>(to.fine) + row * width;
  if (fine != values) std::copy_n(values, width, fine);
  const float inverse_length = detail::inverse_length(dot(values, values, width));
  float largest = 0;
#pragma omp simd reduction(max : largest)
  for (int column = 0; column < width; ++column)
    largest = std::max(largest, std::abs(values[column]));
  RowTerms& terms = to.terms[row];
  terms.set_scale(largest * inverse_length);

  const float to_steps = inverse_length / terms.scale();
  float squares = 0;
#pragma omp simd reduction(+ : squares)
  for (int column = 0; column < width; ++column) {
    const float steps = values[column] * to_steps;
    const float rounded = std::nearbyint(steps);
    coarse[column] = static_cast<int8_t>(rounded == rounded ? static_cast<int>(rounded) : 0);
    squares += (steps - rounded) * (steps - rounded);
  }
  terms.set_error(squares * terms.scale() * terms.scale());
  to.inverse_lengths[row] = inverse_length;
  for (int64_t column = 0; column < width; column += UnitVectors::kQuad) {
    std::memcpy(to.first_quad(row) + column * UnitVectors::kPanelRows, coarse + column,
                UnitVectors::kQuad);
  }
}

void write_rows(const UnitVectors::View& to, int32_t first, int32_t count, const float* from,
                const int32_t* sources) {
#pragma omp parallel if (count > 1 << 10)
  {
    std::vector<int8_t> coarse(to.width);
#pragma omp for
    for (int64_t index = 0; index < count; ++index) {
      const int64_t source = sources != nullptr ? sources[index] : index;
      vectorized([&] { write_row(to, first + index, from + source * to.width, coarse.data()); });
    }
  }
}

}  // namespace

UnitVectors::UnitVectors(Arena& arena, int32_t rows, int width, const Tensor& table)
    : device_(arena.device()), view_{rows, width} {
  const bool on_gpu = device_.is_cuda();
  if (on_gpu && width > kWidestOnGpu) {
    throw InputError("a GPU searches vectors up to {} wide, and got {}", kWidestOnGpu, width);
  }
  const int64_t stored = round_up(int64_t{rows}, kTileRows);
  view_.coarse_bytes = on_gpu ? round_up(width, kChunkBytes) : width;
  view_.coarse = arena.zeros(DType::kU8, {stored, view_.coarse_bytes}).data<int8_t>();
  view_.terms = allocate_structs<RowTerms>(arena, stored).data<RowTerms>();
  if (on_gpu) {
    view_.fine = allocate_structs<int16_t>(arena, stored * width).data();
    view_.steps = arena.zeros(DType::kF32, {rows}).data<float>();
  } else {
    view_.fine = (table.present() ? table : arena.zeros(DType::kF32, {rows, width})).data();
    view_.inverse_lengths = arena.zeros(DType::kF32, {rows}).data<float>();
  }
}

void UnitVectors::write(int32_t first, int32_t count, const Tensor& from, const int32_t* sources) {
  check_floating(device_, "the vectors to search with", from, {from.size(0), view_.width});
  if constexpr (kWithCuda) {
    if (device_.is_cuda())
      return gpu::write_unit_vectors(device_, view_, first, count, from, sources);
  }
  write_rows(view_, first, count, from.data<float>(), sources);
}

void UnitVectors::write(int32_t first, int32_t count, const UnitVectors& from,
                        const int32_t* sources) {
  if constexpr (kWithCuda) {
    if (device_.is_cuda())
      return gpu::write_unit_vectors(device_, view_, first, count, from.view_, sources);
  }
  write_rows(view_, first, count, static_cast<const float*>(from.view_.fine), sources);
}

void UnitVectors::restore(int32_t first, const Tensor& rows) const {
  check_dense(device_, "the restored rows", rows, DType::kF32, {rows.size(0), view_.width});
  if constexpr (kWithCuda) {
    if (device_.is_cuda()) return gpu::restore_rows(device_, view_, first, rows);
  }
  std::copy_n(static_cast<const float*>(view_.fine) + int64_t{first} * view_.width, rows.elements(),
              rows.data<float>());
}

void UnitVectors::set_priors(int32_t first, std::span<const float> priors) {
  RowTerms* terms = view_.terms + first;
  if constexpr (kWithCuda) {
    if (device_.is_cuda()) return gpu::write_priors(device_, terms, priors);
  }
  for (const float prior : priors) terms++->prior = prior;
}

std::vector<float> UnitVectors::read(int32_t first, int32_t count) const {
  const int64_t width = view_.width;
  std::vector<float> values(count * width);
  if (!device_.is_cuda()) {
    const float* const fine = static_cast<const float*>(view_.fine) + first * width;
    for (int64_t index = 0; index < std::ssize(values); ++index) {
      values[index] = fine[index] * view_.inverse_lengths[first + index / width];
    }
    return values;
  }
  std::vector<int16_t> fine(values.size());
  std::vector<RowTerms> terms(count);
  device_.copy(fine.data(), static_cast<const int16_t*>(view_.fine) + first * width,
               std::span(fine).size_bytes());
  device_.copy(terms.data(), view_.terms + first, std::span(terms).size_bytes());
  device_.synchronize();
  for (int64_t index = 0; index < std::ssize(values); ++index) {
    values[index] = static_cast<float>(fine[index]) * terms[index / width].scale() / kFineSteps;
  }
  return values;
}

}  // namespace hastu::ops
