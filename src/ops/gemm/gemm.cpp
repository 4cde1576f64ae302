#include "ops/gemm/gemm.h"

#include <algorithm>

#include "core/build_switches.h"
#include "core/error.h"
#include "core/packed_matrix.h"
#include "core/portable.h"
#include "core/vectorized.h"
#include "ops/checks.h"
#include "ops/gemm/gemm_cuda.h"

namespace hastu::ops {
namespace {

// Both devices keep the partial sums of a split depth here. 32 MiB is what cuBLAS asks for on
// Hopper.
constexpr int64_t kGpuWorkspaceFloats = 8 << 20;
constexpr int64_t kCpuWorkspaceFloats = 1 << 20;

// A CPU task is one tile of the output over one piece of the depth. The depth is split only when
// there are too few tiles to share out, as in a weight's gradient.
constexpr int64_t kTileRows = 256;
constexpr int64_t kTileColumns = 512;
constexpr int64_t kLeastPieceDepth = 256;
constexpr int64_t kEnoughTasks = 32;

void check(const Device& device, const GemmProblem& problem) {
  const Tensor& out = problem.out;
  if (problem.a.rank() != 2 || problem.b.rank() != 2 || out.rank() != 2) {
    throw InputError("a, b and out of a matrix product must each have two dimensions");
  }
  const auto shape = [](int64_t rows, int64_t columns, bool transposed) {
    return transposed ? Shape{columns, rows} : Shape{rows, columns};
  };
  const DType input_type = activation_type_for(device, problem.a);
  const DType output_type = out.dtype() == DType::kF32 ? DType::kF32 : input_type;
  check_strided(device, "a GEMM's a", problem.a, input_type,
                shape(out.size(0), problem.depth(), problem.transpose_a));
  check_strided(device, "a GEMM's b", problem.b, input_type,
                shape(problem.depth(), out.size(1), problem.transpose_b));
  check_strided(device, "a GEMM's out", out, output_type, out.shape());
  if (problem.addend.present()) {
    check_strided(device, "a GEMM's addend", problem.addend, output_type, out.shape());
  }
  if (problem.bias.present()) {
    check_dense(device, "a GEMM's bias", problem.bias, output_type, {out.size(1)});
  }
}

// The matrix, transposed if asked, from element (row, column) on.
MatrixOperand corner(const Tensor& matrix, bool transposed, int64_t row, int64_t column) {
  if (transposed) std::swap(row, column);
  return {matrix.data<float>() + row * matrix.stride(0) + column, matrix.stride(0), transposed};
}

// Sets `count` elements of a row of the output to addend + bias.
void start_row(const GemmProblem& problem, int64_t row, int64_t column, int64_t count) {
  float* out = problem.out.data<float>() + row * problem.out.stride(0) + column;
  if (problem.addend.present()) {
    const float* addend = corner(problem.addend, false, row, column).data;
    if (addend != out) std::copy_n(addend, count, out);
  } else {
    std::fill_n(out, count, 0.0F);
  }
  if (problem.bias.present()) {
    const float* bias = problem.bias.data<float>() + column;
    for (int64_t index = 0; index < count; ++index) out[index] += bias[index];
  }
}

struct CpuTask {
  int64_t row, height, column, width;  // the tile
  int64_t begin, end;                  // the piece of the depth
};

// Leaves `out` as it is if the piece is empty.
void multiply_tile(const GemmProblem& problem, const MicroKernel* kernel, const CpuTask& task,
                   float* out, int64_t out_stride, bool accumulate) {
  thread_local PackedMatrix a, b;
  // One block of the depth is packed at a time, so that it stays in cache. Eigen makes its own.
  const int64_t step =
      kernel != nullptr ? MicroKernel::kMaxDepth * kernel->values_per_word() : problem.depth();
  for (int64_t first = task.begin; first < task.end; first += step) {
    const int64_t depth = std::min(step, task.end - first);
    b.pack_b(kernel, corner(problem.b, problem.transpose_b, first, task.column), depth, task.width);
    a.pack_a(kernel, corner(problem.a, problem.transpose_a, task.row, first), task.height, depth);
    multiply_packed(a, b, out, out_stride, accumulate || first > task.begin);
  }
}

void multiply_on_cpu(const GemmProblem& problem, const MicroKernel* kernel, float* partial_sums) {
  const int64_t rows = problem.out.size(0);
  if (rows == 1) kernel = nullptr;  // Eigen multiplies a vector without packing the matrix
  const int64_t columns = problem.out.size(1);
  const int64_t depth = problem.depth();
  const int64_t column_tiles = ceil_div(columns, kTileColumns);
  const int64_t tiles = ceil_div(rows, kTileRows) * column_tiles;
  const int64_t pieces =
      std::max<int64_t>(1, std::min({depth / kLeastPieceDepth, kEnoughTasks / tiles,
                                     1 + kCpuWorkspaceFloats / (rows * columns)}));
  float* out = problem.out.data<float>();
  const int64_t out_stride = problem.out.stride(0);

#pragma omp parallel for schedule(dynamic) if (tiles * pieces > 1)
  for (int64_t index = 0; index < tiles * pieces; ++index) {
    const int64_t piece = index / tiles;
    const int64_t row = index % tiles / column_tiles * kTileRows;
    const int64_t column = index % column_tiles * kTileColumns;
    const CpuTask task{.row = row,
                       .height = std::min(kTileRows, rows - row),
                       .column = column,
                       .width = std::min(kTileColumns, columns - column),
                       .begin = depth * piece / pieces,
                       .end = depth * (piece + 1) / pieces};
    if (piece > 0) {
      float* partial = partial_sums + ((piece - 1) * rows + row) * columns + column;
      multiply_tile(problem, kernel, task, partial, columns, false);
      continue;
    }
    const bool has_start = problem.addend.present() || problem.bias.present() || depth == 0;
    vectorized([&] {
      for (int64_t line = row; has_start && line < row + task.height; ++line) {
        start_row(problem, line, column, task.width);
      }
    });
    multiply_tile(problem, kernel, task, out + row * out_stride + column, out_stride, has_start);
  }
  if (pieces == 1) return;

#pragma omp parallel for
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t piece = 1; piece < pieces; ++piece) {
      const float* partial = partial_sums + ((piece - 1) * rows + row) * columns;
      for (int64_t column = 0; column < columns; ++column) {
        out[row * out_stride + column] += partial[column];
      }
    }
  }
}

}  // namespace

int64_t Gemm::workspace_bytes(const Device& device) {
  return (device.is_cuda() ? kGpuWorkspaceFloats : kCpuWorkspaceFloats) * int64_t{sizeof(float)};
}

Gemm::Gemm(Device device, const Tensor& workspace)
    : device_(std::move(device)), workspace_(workspace) {
  check_dense(device_, "a GEMM's workspace", workspace, DType::kU8, {workspace_bytes(device_)});
  if constexpr (kWithCuda) {
    if (device_.is_cuda()) cublas_ = &cublas_gemm_of_current_gpu();
  }
  if (!device_.is_cuda()) cpu_kernel_ = micro_kernel(DType::kF32);
}

Gemm::Gemm(Arena& arena)
    : Gemm(arena.device(), arena.zeros(DType::kU8, {workspace_bytes(arena.device())})) {}

void Gemm::operator()(const GemmProblem& problem) const {
  check(device_, problem);
  const bool only_accumulates =
      problem.addend.data() == problem.out.data() && !problem.bias.present();
  if (problem.out.elements() == 0 || (problem.depth() == 0 && only_accumulates)) return;
  if constexpr (kWithCuda) {
    if (device_.is_cuda()) return multiply(*cublas_, device_, problem, workspace_);
  }
  multiply_on_cpu(problem, cpu_kernel_, workspace_.data<float>());
}

Gemm Gemm::with_bf16_products() const {
  return device_.is_cuda() ? *this : with_cpu_kernel(fastest_micro_kernel());
}

Gemm Gemm::with_cpu_kernel(const MicroKernel* kernel) const {
  Gemm copy = *this;
  copy.cpu_kernel_ = kernel;
  return copy;
}

}  // namespace hastu::ops
