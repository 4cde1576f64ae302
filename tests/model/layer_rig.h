// A LayerStack with its parameters and a batch, driven with unpadded host values.
#pragma once

#include <vector>

#include "model/arrays_rig.h"
#include "model/layer_stack.h"

namespace hastu::test {

struct HostLayerBatch {
  std::vector<int32_t> offsets;
  std::vector<int32_t> contexts, targets, query_times, key_times;  // each may be empty
  std::vector<RandomKey> dropout_keys;                             // and so may this
  std::vector<float> input, dout;                                  // [tokens, width]
};

class LayerRig {
 public:
  // Later batches have the same parts and as many sequences as this one, and no more tokens.
  LayerRig(const Device& device, const model::LayerConfig& config, const HostLayerBatch& batch,
           const model::LayerLimits& limits);

  void set_weights(const NamedArrays& weights) const;
  void load(const HostLayerBatch& batch);  // the padding rows get large random values

  // These work on the first `rows` rows.
  void forward(int rows);
  void backward(int rows) const;

  std::vector<float> output() const;
  // The parameters' gradients, and under "out" and "input" the output and the input's gradient.
  NamedArrays results() const;
  NamedArrays run(int rows);  // forward, backward and results

  const model::Parameters& parameters() const { return parameters_; }

 private:
  std::vector<float> unpadded(const Tensor& matrix) const;

  int width_;
  int tokens_ = 0;
  Arena arena_;
  model::Parameters parameters_;
  model::LayerStack stack_;
  model::LayerBatch batch_;
  Tensor input_, gradient_, output_;
};

}  // namespace hastu::test
