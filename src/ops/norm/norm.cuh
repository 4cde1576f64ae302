// One thread's share of the norm, gate and dropout of norm.h, for the kernels of norm.cu and
// normed_linear.cu. Loading a row is separate from computing on it, so that a kernel can prefetch.
#pragma once

#include "core/silu.h"
#include "ops/norm/norm.h"
#include "ops/row_group.cuh"

namespace hastu::ops::gpu {

static_assert(kLaneColumns == Dropout::kColumns, "a thread decides its columns' dropout at once");
static_assert(kMaxGpuNormWidth == kMaxBlockThreads * kLaneColumns, "a block holds a whole row");

// A Norm and its NormGradients as a kernel's argument. What is absent is null.
template <class T>
struct NormView {
  explicit NormView(const Norm& norm, const NormGradients& gradients = {})
      : input(norm.input.data<T>()),
        gate(norm.gate.data<T>()),
        weight(norm.weight.data<float>()),
        bias(norm.bias.data<float>()),
        real_rows(norm.real_rows.data<int32_t>()),
        statistics(norm.statistics.data<float2>()),
        addend(gradients.addend.data<T>()),
        dinput(gradients.input.data<T>()),
        dgate(gradients.gate.data<T>()),
        dweight(gradients.weight.data<float>()),
        dbias(gradients.bias.data<float>()),
        dgate_bias(gradients.gate_bias.data<float>()),
        dropout(norm.dropout),
        rows(norm.rows()),
        gate_row_stride(norm.gate.stride(0)),
        gate_segment_stride(norm.gate.stride(1)),
        gate_bias_stride(gradients.gate_bias.stride(0)),
        width(norm.width()),
        segment_width(norm.segment_width),
        stored_segment_width(static_cast<int>(norm.input.size(2))),
        inverse_width(1.0F / static_cast<float>(norm.real_columns())),
        epsilon(norm.epsilon),
        gate_before_silu(norm.gate_before_silu) {}

  const T *input, *gate;
  const float *weight, *bias;
  const int32_t* real_rows;
  float2* statistics;  // mean, 1 / deviation
  const T* addend;
  T *dinput, *dgate;
  float *dweight, *dbias, *dgate_bias;
  Dropout dropout;
  int64_t rows, gate_row_stride, gate_segment_stride, gate_bias_stride;
  int width, segment_width, stored_segment_width;
  float inverse_width;  // over all ranks, and without the padding
  float epsilon;
  bool gate_before_silu;
};

// A thread's columns of one row. Outside the matrix they are zero.
struct NormRow {
  PackedLane input, gate;
  RandomKey key;
  float2 statistics;
};

struct NormSums {
  LaneValues weight{}, bias{}, gate_bias{};
};

template <class T>
class NormLane {
 public:
  __device__ __forceinline__ NormLane(const NormView<T>& norm, RowGroup group)
      : norm_(norm), group_(group), real_rows_(*norm.real_rows) {
    const int segment = group.column / norm.stored_segment_width;
    const int within = group.column - segment * norm.stored_segment_width;
    gate_offset_ = segment * norm.gate_segment_stride + within;
    real_columns_ = group.column < norm.width ? norm.segment_width - within : 0;
#pragma unroll
    for (int index = 0; index < kLaneColumns; ++index) {
      const bool real = index < real_columns_;
      const bool learned = real && norm.weight != nullptr;
      weight_[index] = learned ? norm.weight[group.column + index] : static_cast<float>(real);
      bias_[index] = learned ? norm.bias[group.column + index] : 0.0F;
    }
  }

  __device__ __forceinline__ bool is_real(int64_t row) const {
    return row < real_rows_ && row < norm_.rows;
  }

  // This thread's part of a row of any matrix that is shaped like the input.
  __device__ __forceinline__ PackedLane load_from(const T* matrix, int64_t row) const {
    return holds(row) ? load_lane(matrix + row * norm_.width + group_.column) : PackedLane{};
  }
  __device__ __forceinline__ void store_to(T* matrix, int64_t row, PackedLane values) const {
    if (holds(row)) store_lane(matrix + row * norm_.width + group_.column, values);
  }

  // Padding rows are loaded too, and discarded later: the loads need not wait for `real_rows`.
  __device__ __forceinline__ NormRow load(int64_t row) const {
    NormRow loaded{.input = load_from(norm_.input, row)};
    if (holds(row)) {
      if (norm_.gate != nullptr) loaded.gate = load_lane(norm_.gate + gate_index(row));
      loaded.key = norm_.dropout.key_of(row);
    }
    return loaded;
  }

  __device__ __forceinline__ NormRow load_with_statistics(int64_t row) const {
    NormRow loaded = load(row);
    if (holds(row)) loaded.statistics = norm_.statistics[row];
    return loaded;
  }

  // The gradient that backward() adds to.
  __device__ __forceinline__ PackedLane load_addend(int64_t row) const {
    return norm_.addend != nullptr ? load_from(norm_.addend, row) : PackedLane{};
  }

  // Finds a row's statistics, and saves them. One pass is enough: the input has 8 or 11 bits of
  // precision, and the sums have 24.
  __device__ __forceinline__ void compute_statistics(int64_t row, NormRow& loaded) const {
    set_statistics(row, loaded, sums_of(loaded));
  }

  // Of the values (x) and of their squares (y).
  __device__ __forceinline__ float2 sums_of(const NormRow& loaded) const {
    const LaneValues input = unpack<T>(loaded.input);
    float2 sums{};
#pragma unroll
    for (int index = 0; index < kLaneColumns; ++index) {
      sums.x += input[index];
      sums.y += input[index] * input[index];
    }
    return group_.row_sum(sums);
  }

  __device__ __forceinline__ void set_statistics(int64_t row, NormRow& loaded, float2 sums) const {
    // Not fused into later sums, so that what is computed again from the saved mean is the same.
    const float mean = __fmul_rn(sums.x, norm_.inverse_width);
    const float variance = fmaxf(sums.y * norm_.inverse_width - mean * mean, 0);
    loaded.statistics = {mean, rsqrtf(variance + norm_.epsilon)};
    if (group_.column == 0 && row < norm_.rows) norm_.statistics[row] = loaded.statistics;
  }

  __device__ __forceinline__ PackedLane output(int64_t row, const NormRow& loaded) const {
    LaneValues values = affine(standardized(loaded));
    if (norm_.gate != nullptr) {
      LaneValues gate = unpack<T>(loaded.gate);
      if (norm_.gate_before_silu) {
#pragma unroll
        for (float& value : gate) value = Silu::of(value).value;
      }
      multiply(values, gate);
    }
    if (norm_.dropout.active()) multiply(values, norm_.dropout.factors(loaded.key, group_.column));
    return is_real(row) ? pack<T>(values) : PackedLane{};
  }

  // Stores the gradients of the input and the gate, and adds the row to `sums`. kFusedSilu is for
  // Norm::gate_before_silu. With kSplit, the input's gradient still lacks the terms that need the
  // whole row: it returns this rank's two row sums, for an all-reduce and then finish_backward().
  template <bool kFusedSilu = false, bool kSplit = false>
  __device__ __forceinline__ float2 backward(int64_t row, NormRow loaded, PackedLane dout,
                                             PackedLane addend, NormSums& sums) const {
    if (!is_real(row)) {
      loaded = {};
      dout = addend = {};
    }
    const LaneValues standard = standardized(loaded);
    LaneValues gradient = unpack<T>(dout);  // carried back through each step in turn
    if (norm_.dropout.active())
      multiply(gradient, norm_.dropout.factors(loaded.key, group_.column));
    if (norm_.gate != nullptr) {
      LaneValues dgate = affine(standard);
      multiply(dgate, gradient);
      LaneValues gate = unpack<T>(loaded.gate);
#pragma unroll
      for (int index = 0; kFusedSilu && index < kLaneColumns; ++index) {
        const Silu silu = Silu::of(gate[index]);
        gate[index] = silu.value;
        dgate[index] *= silu.derivative();
        sums.gate_bias[index] += dgate[index];
      }
      if (holds(row)) store_lane(norm_.dgate + gate_index(row), pack<T>(dgate));
      multiply(gradient, gate);
    }

    // The norm's backward pass subtracts the gradient's components along the all-ones row (x) and
    // along the standardized row (y).
    float2 along{};
#pragma unroll
    for (int index = 0; index < kLaneColumns; ++index) {
      sums.weight[index] += gradient[index] * standard[index];
      sums.bias[index] += gradient[index];
      gradient[index] *= weight_[index];
      along.x += gradient[index];
      along.y += gradient[index] * standard[index];
    }
    along = group_.row_sum(along);
    LaneValues result = unpack<T>(addend);
#pragma unroll
    for (int index = 0; index < kLaneColumns; ++index) {
      const float removed =
          kSplit ? 0 : (along.x + along.y * standard[index]) * norm_.inverse_width;
      if (index < real_columns_) result[index] += (gradient[index] - removed) * loaded.statistics.y;
    }
    store_to(norm_.dinput, row, pack<T>(result));
    return along;
  }

  __device__ __forceinline__ void finish_backward(int64_t row, float2 along) const {
    if (!is_real(row)) return;
    const NormRow loaded{.input = load_from(norm_.input, row), .statistics = norm_.statistics[row]};
    const LaneValues standard = standardized(loaded);
    LaneValues result = unpack<T>(load_from(norm_.dinput, row));
#pragma unroll
    for (int index = 0; index < kLaneColumns; ++index) {
      const float removed = (along.x + along.y * standard[index]) * norm_.inverse_width;
      if (index < real_columns_) result[index] -= removed * loaded.statistics.y;
    }
    store_to(norm_.dinput, row, pack<T>(result));
  }

  __device__ __forceinline__ void add_parameter_gradients(NormSums sums) const {
    if (norm_.dweight == nullptr) return;
#pragma unroll
    for (int index = 0; index < kLaneColumns; ++index) {
      if (index >= real_columns_) sums.weight[index] = sums.bias[index] = 0;
    }
    group_.add_column_sums(sums.weight, norm_.dweight, norm_.width);
    group_.add_column_sums(sums.bias, norm_.dbias, norm_.width);
  }

  __device__ __forceinline__ void add_gate_bias_gradient(const NormSums& sums) const {
    if (norm_.dgate_bias == nullptr) return;
    group_.add_column_sums(sums.gate_bias, norm_.width, [&](int column) {
      const int segment = column / norm_.stored_segment_width;
      return norm_.dgate_bias + column +
             segment * (norm_.gate_bias_stride - norm_.stored_segment_width);
    });
  }

 private:
  __device__ __forceinline__ bool holds(int64_t row) const {
    return row < norm_.rows && group_.column < norm_.width;
  }

  __device__ __forceinline__ int64_t gate_index(int64_t row) const {
    return row * norm_.gate_row_stride + gate_offset_;
  }

  __device__ __forceinline__ static void multiply(LaneValues& values, const LaneValues& factors) {
#pragma unroll
    for (int index = 0; index < kLaneColumns; ++index) values[index] *= factors[index];
  }

  __device__ __forceinline__ static LaneValues standardized(const NormRow& loaded) {
    LaneValues values = unpack<T>(loaded.input);
#pragma unroll
    for (int index = 0; index < kLaneColumns; ++index) {
      values[index] = (values[index] - loaded.statistics.x) * loaded.statistics.y;
    }
    return values;
  }

  __device__ __forceinline__ LaneValues affine(LaneValues values) const {
#pragma unroll
    for (int index = 0; index < kLaneColumns; ++index) {
      values[index] = values[index] * weight_[index] + bias_[index];
    }
    return values;
  }

  const NormView<T>& norm_;
  RowGroup group_;
  int real_rows_;
  int real_columns_;  // how many of this thread's columns are not padding, if under kLaneColumns
  int64_t gate_offset_;
  LaneValues weight_, bias_;  // zero in the padding
};

// For a kernel that takes the norm, the lanes of a row and `arguments`, and loops over the rows.
template <class Kernel, class T, class... Arguments>
void launch_over_rows(const Device& device, const char* name, Kernel kernel,
                      const NormView<T>& norm, Arguments... arguments) {
  const int lanes = lanes_for(norm.width);
  const int threads = std::max(lanes, 256);
  const auto blocks = std::min<int64_t>(ceil_div(norm.rows, threads / lanes),
                                        resident_blocks(device, kernel, threads));
  launch(device, name, kernel, {dim3(blocks), dim3(threads)}, norm, lanes, arguments...);
}

}  // namespace hastu::ops::gpu
