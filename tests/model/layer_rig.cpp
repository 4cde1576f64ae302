#include "model/layer_rig.h"

#include "support/fixtures.h"

namespace hastu::test {

LayerRig::LayerRig(const Device& device, const model::LayerConfig& config,
                   const HostLayerBatch& batch, const model::LayerLimits& limits)
    : width_(config.width),
      arena_(device),
      parameters_(arena_, model::layer_parameters(config)),
      stack_(arena_, ops::Gemm(arena_), parameters_, config, limits),
      input_(arena_.zeros(device.activation_type(), {limits.rows, model::padded(width_)})),
      gradient_(arena_.zeros(input_.dtype(), input_.shape())) {
  const auto list = [&](const auto& values, int64_t size, DType dtype = DType::kI32) {
    return values.empty() ? Tensor() : arena_.zeros(dtype, {size});
  };
  const int64_t sequences = std::ssize(batch.offsets) - 1;
  batch_ = {.offsets = list(batch.offsets, sequences + 1),
            .contexts = list(batch.contexts, sequences),
            .targets = list(batch.targets, sequences),
            .query_times = list(batch.query_times, limits.rows),
            .key_times = list(batch.key_times, limits.rows),
            .dropout_keys = list(batch.dropout_keys, limits.rows, DType::kI64)};
  load(batch);
}

void LayerRig::set_weights(const NamedArrays& weights) const {
  parameters_.import_arrays(streamed(weights), parameters_.flat().master);
}

void LayerRig::load(const HostLayerBatch& batch) {
  const auto put = [&](const auto& values, const Tensor& list) {
    if (!values.empty()) upload(arena_.device(), values, list.rows(std::ssize(values)));
  };
  put(batch.offsets, batch_.offsets);
  put(batch.contexts, batch_.contexts);
  put(batch.targets, batch_.targets);
  put(batch.query_times, batch_.query_times);
  put(batch.key_times, batch_.key_times);
  put(batch.dropout_keys, batch_.dropout_keys);

  tokens_ = batch.offsets.back();
  const auto put_padded = [&](const std::vector<float>& values, const Tensor& matrix) {
    std::vector<float> stored = random_values(matrix.elements(), 99, 1000);
    for (int64_t index = 0; index < matrix.elements(); ++index) {
      const int64_t row = index / matrix.size(1);
      const int64_t column = index % matrix.size(1);
      if (column >= width_) stored[index] = 0;
      if (column < width_ && row < tokens_) stored[index] = values[row * width_ + column];
    }
    upload_floats(arena_.device(), stored, matrix);
  };
  put_padded(batch.input, input_);
  put_padded(batch.dout, gradient_);
}

void LayerRig::forward(int rows) {
  output_ = stack_.forward(batch_, input_.rows(rows));
}

void LayerRig::backward(int rows) const {
  stack_.backward(batch_, input_.rows(rows), gradient_.rows(rows));
}

std::vector<float> LayerRig::unpadded(const Tensor& matrix) const {
  const std::vector<float> stored = download_floats(arena_.device(), matrix.rows(tokens_));
  std::vector<float> values;
  std::vector<float> padding;
  for (int64_t index = 0; index < std::ssize(stored); ++index) {
    (index % matrix.size(1) < width_ ? values : padding).push_back(stored[index]);
  }
  EXPECT_EQ(max_abs(padding), 0) << "in the padding columns";
  return values;
}

std::vector<float> LayerRig::output() const {
  return unpadded(output_);
}

NamedArrays LayerRig::results() const {
  const Device& device = arena_.device();
  const Tensor& gradients = parameters_.flat().gradient;
  NamedArrays arrays = collected(parameters_.export_arrays(device, gradients));

  // Importing writes zeros in the padding, so it changes nothing if they were there.
  const std::vector<float> stored = download_floats(device, gradients);
  parameters_.import_arrays(streamed(arrays), gradients);
  EXPECT_EQ(max_difference(download_floats(device, gradients), stored), 0)
      << "in the padding of the parameters' gradients";
  const Tensor spare_rows = gradient_.slice(0, tokens_, output_.size(0) - tokens_);
  EXPECT_EQ(max_abs(download_floats(device, spare_rows)), 0) << "in the gradient's padding rows";

  arrays["out"] = {{tokens_, width_}, output()};
  arrays["input"] = {{tokens_, width_}, unpadded(gradient_)};
  return arrays;
}

NamedArrays LayerRig::run(int rows) {
  forward(rows);
  backward(rows);
  return results();
}

}  // namespace hastu::test
