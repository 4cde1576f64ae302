#include "ops/norm/norm.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "core/build_switches.h"
#include "core/error.h"
#include "core/vectorized.h"
#include "ops/checks.h"
#include "ops/row_math.h"
#include "ops/row_pieces.h"

namespace hastu::ops {
namespace {

// What the CPU loops need of each stored column. All three are zero in the padding.
struct Columns {
  explicit Columns(const Norm& norm)
      : share(1.0F / static_cast<float>(norm.real_columns())),
        real(norm.width()),
        weight(norm.width()),
        bias(norm.width()) {
    for (int column = 0; column < norm.width(); ++column) {
      if (column % norm.input.size(2) >= norm.segment_width) continue;
      real[column] = 1;
      weight[column] = norm.weight.present() ? norm.weight.data<float>()[column] : 1;
      bias[column] = norm.bias.present() ? norm.bias.data<float>()[column] : 0;
    }
  }

  float share;  // of one column in a mean
  std::vector<float> real, weight, bias;
};

// Calls visit(strided element, dense column) for a row of the gate or of its gradient.
template <class Visitor>
void visit_row(const Tensor& strided, int64_t row, Visitor visit) {
  constexpr int64_t kLineFloats = 16;
  const int64_t width = strided.size(2);
  const int64_t ahead = std::min<int64_t>(4, strided.size(0) - 1 - row) * strided.stride(0);
  for (int64_t segment = 0; segment < strided.size(1); ++segment) {
    float* values = strided.data<float>() + row * strided.stride(0) + segment * strided.stride(1);
    // The hardware prefetcher misses short runs that lie far apart.
    for (int64_t index = 0; index < width + kLineFloats; index += kLineFloats) {
      __builtin_prefetch(values + ahead + std::min(index, width - 1));
    }
#pragma omp simd
    for (int64_t index = 0; index < width; ++index) visit(values[index], segment * width + index);
  }
}

struct Moments {
  float mean, variance;
};

Moments moments_of(const Norm& norm, const Columns& columns, int64_t row) {
  if (norm.is_split()) {
    const float* sums = norm.split.sums.data<float>() + 2 * row;
    const float mean = sums[0] * columns.share;
    return {mean, std::max(sums[1] * columns.share - mean * mean, 0.0F)};
  }
  const int width = norm.width();
  const float* input = norm.input.data<float>() + row * width;
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int column = 0; column < width; ++column) sum += input[column];
  const float mean = sum * columns.share;
  float squares = 0;
#pragma omp simd reduction(+ : squares)
  for (int column = 0; column < width; ++column) {
    const float centred = (input[column] - mean) * columns.real[column];
    squares += centred * centred;
  }
  return {mean, squares * columns.share};
}

// Leaves the sum of each whole row, and that of its squares, in the split's sums.
void add_up_rows(const Norm& norm) {
  const int width = norm.width();
#pragma omp parallel for if (norm.rows() > 256)
  for (int64_t row = 0; row < norm.rows(); ++row) {
    const float* input = norm.input.data<float>() + row * width;
    norm.split.sums.data<float>()[2 * row] = std::reduce(input, input + width);
    norm.split.sums.data<float>()[2 * row + 1] = dot(input, input, width);
  }
  norm.split.all_reduce(norm.split.sums);
}

void forward_row(const Norm& norm, const Columns& columns, int64_t row, float* out) {
  const int width = norm.width();
  const float* input = norm.input.data<float>() + row * width;
  const Moments moments = moments_of(norm, columns, row);
  const float mean = moments.mean;
  const float scale = 1 / std::sqrt(moments.variance + norm.epsilon);
  norm.statistics.data<float>()[2 * row] = mean;
  norm.statistics.data<float>()[2 * row + 1] = scale;

#pragma omp simd
  for (int column = 0; column < width; ++column) {
    out[column] = (input[column] - mean) * scale * columns.weight[column] + columns.bias[column];
  }
  if (norm.gate.present()) {
    visit_row(norm.gate, row, [&](float gate, int64_t column) { out[column] *= gate; });
  }
  norm.dropout.apply(row, out, width);
}

// `flow` comes in as the output's gradient, and is carried back through each step in turn. `sums`
// holds the weight's gradient and then the bias's.
void backward_row(const Norm& norm, const Columns& columns, const NormGradients& gradients,
                  int64_t row, float* flow, float* sums) {
  const int width = norm.width();
  const float* input = norm.input.data<float>() + row * width;
  const float mean = norm.statistics.data<float>()[2 * row];
  const float scale = norm.statistics.data<float>()[2 * row + 1];
  const auto standard = [=](int64_t column) { return (input[column] - mean) * scale; };

  norm.dropout.apply(row, flow, width);
  if (norm.gate.present()) {
    visit_row(gradients.gate, row, [&](float& gradient, int64_t column) {
      gradient = flow[column] * (standard(column) * columns.weight[column] + columns.bias[column]);
    });
    visit_row(norm.gate, row, [&](float gate, int64_t column) { flow[column] *= gate; });
  }
  if (norm.weight.present()) {
#pragma omp simd
    for (int column = 0; column < width; ++column) {
      sums[column] += flow[column] * columns.real[column] * standard(column);
      sums[width + column] += flow[column] * columns.real[column];
    }
  }

  // Normalising removes what lies along the constant row and along the row itself.
  float along_constant = 0;
  float along_row = 0;
#pragma omp simd reduction(+ : along_constant, along_row)
  for (int column = 0; column < width; ++column) {
    flow[column] *= columns.weight[column];
    along_constant += flow[column];
    along_row += flow[column] * standard(column);
  }
  if (norm.is_split()) {  // remove_along_rows() finishes the work
    norm.split.sums.data<float>()[2 * row] = std::exchange(along_constant, 0);
    norm.split.sums.data<float>()[2 * row + 1] = std::exchange(along_row, 0);
  }
  float* result = gradients.input.data<float>() + row * width;
  if (!gradients.addend.present()) {
    std::fill_n(result, width, 0.0F);
  } else if (gradients.addend.data() != gradients.input.data()) {
    std::copy_n(gradients.addend.data<float>() + row * width, width, result);
  }
#pragma omp simd
  for (int column = 0; column < width; ++column) {
    const float removed = (along_constant + along_row * standard(column)) * columns.share;
    result[column] += (flow[column] - removed) * scale * columns.real[column];
  }
}

void remove_along_rows(const Norm& norm, const Columns& columns, int64_t rows, float* gradient) {
  norm.split.all_reduce(norm.split.sums);
  const int width = norm.width();
#pragma omp parallel for if (rows > 256)
  for (int64_t row = 0; row < rows; ++row) {
    const float* input = norm.input.data<float>() + row * width;
    const float* along = norm.split.sums.data<float>() + 2 * row;
    const float mean = norm.statistics.data<float>()[2 * row];
    const float scale = norm.statistics.data<float>()[2 * row + 1];
#pragma omp simd
    for (int column = 0; column < width; ++column) {
      const float removed = (along[0] + along[1] * (input[column] - mean) * scale) * columns.share;
      gradient[row * width + column] -= removed * scale * columns.real[column];
    }
  }
}

}  // namespace

void check_norm(const Device& device, const Norm& norm) {
  const Tensor& input = norm.input;
  if (input.rank() != 3 || input.size(1) < 1 || input.size(2) % Dropout::kColumns != 0 ||
      norm.segment_width < 1 || norm.segment_width > input.size(2)) {
    throw InputError(fmt::format(
        "a norm's input must be [rows, segments, {} padded to a multiple of {}], got {}",
        norm.segment_width, Dropout::kColumns, to_string(input.shape())));
  }
  if (device.is_cuda() && norm.width() > kMaxGpuNormWidth) {
    throw InputError(fmt::format("on a GPU a norm spans at most {} columns, got {}",
                                 kMaxGpuNormWidth, norm.width()));
  }
  if (!(norm.epsilon > 0)) {
    throw InputError(fmt::format("a norm's epsilon must be positive, got {}", norm.epsilon));
  }
  check_dense(device, "a norm's input", input, activation_type_for(device, input), input.shape());
  check_dense(device, "a norm's statistics", norm.statistics, DType::kF32, {2 * norm.rows()});
  check_real_rows(norm.real_rows);
  if (norm.is_split()) {
    check_dense(device, "a split norm's sums", norm.split.sums, DType::kF32, {2 * norm.rows()});
  }
  if (norm.weight.present() || norm.bias.present()) {
    check_dense(device, "a norm's weight", norm.weight, DType::kF32, {norm.width()});
    check_dense(device, "a norm's bias", norm.bias, DType::kF32, {norm.width()});
  }
  if (norm.gate.present()) {
    check_strided(device, "a norm's gate", norm.gate, input.dtype(), input.shape());
  }
  if (norm.gate_before_silu && !device.is_cuda()) {
    throw InputError("only on a GPU may a norm's gate come before its SiLU");
  }
}

void check_norm_gradients(const Device& device, const Norm& norm, const NormGradients& gradients) {
  const Tensor& input = norm.input;
  check_dense(device, "a norm's input gradient", gradients.input, input.dtype(), input.shape());
  if (gradients.addend.present()) {
    check_dense(device, "a norm's addend", gradients.addend, input.dtype(), input.shape());
  }
  if (norm.weight.present() || gradients.weight.present() || gradients.bias.present()) {
    check_dense(device, "a norm's weight gradient", gradients.weight, DType::kF32,
                norm.weight.shape());
    check_dense(device, "a norm's bias gradient", gradients.bias, DType::kF32, norm.bias.shape());
  }
  if (norm.gate.present() || gradients.gate.present()) {
    check_strided(device, "a gate's gradient", gradients.gate, input.dtype(), norm.gate.shape());
    if (gradients.gate.stride(0) != norm.gate.stride(0) ||
        gradients.gate.stride(1) != norm.gate.stride(1)) {
      throw InputError("a gate's gradient must have the strides of the gate");
    }
  }
  if (norm.gate_before_silu && gradients.addend.present()) {
    throw InputError("a norm whose gate comes before its SiLU takes no addend");
  }
  if (!gradients.gate_bias.present()) return;
  check_strided(device, "the gradient of a gate's bias", gradients.gate_bias, DType::kF32,
                {norm.input.size(1), norm.input.size(2)});
}

void norm_forward(const Device& device, const Norm& norm, const Tensor& out) {
  check_norm(device, norm);
  const int width = norm.width();
  check_dense(device, "a norm's output", out, norm.input.dtype(), {norm.rows(), width});
  if constexpr (kWithCuda) {
    if (device.is_cuda() && norm.is_split()) return gpu::split_norm_forward(device, norm, out);
    if (device.is_cuda()) return gpu::norm_forward(device, norm, out);
  }

  if (norm.is_split()) add_up_rows(norm);
  const Columns columns(norm);
  const int real_rows = *norm.real_rows.data<int32_t>();
#pragma omp parallel for schedule(dynamic, 256) if (norm.rows() > 256)
  for (int64_t row = 0; row < norm.rows(); ++row) {
    if (row < real_rows) {
      vectorized([&] { forward_row(norm, columns, row, out.data<float>() + row * width); });
    } else {
      std::fill_n(out.data<float>() + row * width, width, 0.0F);
    }
  }
}

void norm_backward(const Device& device, const Norm& norm, const Tensor& dout,
                   const NormGradients& gradients) {
  check_norm(device, norm);
  check_norm_gradients(device, norm, gradients);
  const int width = norm.width();
  check_dense(device, "a norm's output gradient", dout, norm.input.dtype(), {norm.rows(), width});
  if constexpr (kWithCuda) {
    if (device.is_cuda() && norm.is_split()) {
      return gpu::split_norm_backward(device, norm, dout, gradients);
    }
    if (device.is_cuda()) return gpu::norm_backward(device, norm, dout, gradients);
  }

  const Columns columns(norm);
  const int64_t real_rows = std::clamp<int64_t>(*norm.real_rows.data<int32_t>(), 0, norm.rows());
  const std::vector<float> sums =
      for_row_pieces(real_rows, 2 * width, [&](int64_t begin, int64_t end, float* piece_sums) {
        std::vector<float> flow(width);
        for (int64_t row = begin; row < end; ++row) {
          std::copy_n(dout.data<float>() + row * width, width, flow.data());
          backward_row(norm, columns, gradients, row, flow.data(), piece_sums);
        }
      });
  if (norm.is_split()) remove_along_rows(norm, columns, real_rows, gradients.input.data<float>());
  add_to(gradients.weight, sums.data());
  add_to(gradients.bias, sums.data() + width);
  for (int64_t row = real_rows; row < norm.rows(); ++row) {
    std::fill_n(gradients.input.data<float>() + row * width, width, 0.0F);
    visit_row(gradients.gate, row, [](float& gradient, int64_t) { gradient = 0; });
  }
}

}  // namespace hastu::ops
