// A model's stack of HSTU layers (layer/layer.h), with their parameters and memory. The paper's
// block and NVIDIA's differ only in their LayerConfig.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/memory.h"
#include "layer/layer.h"
#include "model/parameters.h"

namespace hastu::model {

// The defaults are the paper's block, less its position and time bias. NVIDIA's has learned norms,
// a UVQK bias, no projection bias, alpha = 1 / sqrt(head_dim) and Xavier weights.
struct LayerConfig {
  int layers = 1;
  int width = 0;
  int heads = 1;
  int head_dim = 0;

  bool learned_norms = false;  // both norms have a weight and a bias
  bool uvqk_bias = false;
  bool projection_bias = true;
  bool residual = true;
  float norm_epsilon = 1e-6F;
  float dropout = 0;
  std::optional<float> uvqk_deviation = 0.02F;  // of normal initial weights; none for Xavier's

  // The last so many layers read only the latest rows of each sequence, under a plain causal mask.
  int late_layers = 0;
  attention::MaskRule mask;
  float alpha = 1;
  float divisor = 1;  // N
  // The entries of the relative bias tables, 0 for no table: the paper has 2 N - 1 and 129.
  int position_entries = 0;
  int time_buckets = 0;

  bool recompute_normed = false;  // see layer::Config
  bool recompute_uvqk = false;
  bool fp8 = false;  // see layer::Config; the CPU stays in fp32

  // For heads that are split among ranks: see layer::Config and layer::Call. `heads` counts all.
  int tensor_parallel_rank = 0;
  int tensor_parallel_size = 1;
  std::function<void(const Tensor&)> all_reduce;
};

// The parameters of all layers, named "layers.0.uvqk.weight" and so on. Throws an InputError for a
// config that makes no sense.
std::vector<ParameterSpec> layer_parameters(const LayerConfig& config);
std::string layer_parameter_name(int layer, std::string_view part);

// What memory is planned for.
struct LayerLimits {
  int64_t rows = 0;
  int sequences = 0;
  int sequence_length = 0;
  bool backward = true;   // if not, the layers share one set of activations
  int64_t late_rows = 0;  // these two are of what the late layers read
  int late_length = 0;
  bool has_queries = false;  // see Subsets
};

using LayerBatch = layer::Batch;

// The last rows of each sequence of a batch, or every `step`th of those.
struct Subset {
  Tensor offsets;    // I32 [sequences + 1], as if they were a batch of their own
  int64_t rows = 0;  // at least the last offset
  int step = 1;
};

struct Subsets {
  // What the late layers read, if there are any. The other rows leave the stack before those.
  Subset late;
  // The only rows whose output is read, of those that reach the last layer; or none for all. Their
  // gradient must be zero in the others.
  Subset queries;
};

// For a batch whose rows are only the last ones of each sequence. Late layers use no cache.
struct StackCache {
  std::function<layer::Cache(int layer)> of_layer;
  int max_length = 0;  // of a sequence, with its cached tokens
  Tensor schedule;     // U8, for the largest LayerStack::attention_problem()
};

// All the layers of a model, which share their scratch memory and one attention plan. Several
// stacks may use the same parameters. A call allocates no device memory and does not wait.
//
// Activations are dense [rows, padded(width)] in the parameters' working type, for any `rows` up to
// the limit. Their padding columns are zero. Their padding rows may hold any finite values, which
// reach neither the other rows nor a parameter's gradient.
class LayerStack {
 public:
  // Layer i drops with stream kFirstDropoutStream + i; the streams below are free for other uses.
  static constexpr uint32_t kFirstDropoutStream = 16;

  LayerStack(Arena& arena, ops::Gemm gemm, const Parameters& parameters, const LayerConfig& config,
             const LayerLimits& limits);

  // The result is the stack's own memory, and lasts until the next call.
  Tensor forward(const LayerBatch& batch, const Tensor& input, const Subsets& subsets = {},
                 const StackCache* cache = nullptr) const;

  // Follows forward() with the same arguments. Turns `gradient` from the output's into the input's,
  // with zeros in the padding rows, and adds to the parameters' gradients. `after_layer`, if given,
  // is called as soon as each layer's are queued, the last layer first.
  using AfterLayer = std::function<void(int layer)>;
  void backward(const LayerBatch& batch, const Tensor& input, const Tensor& gradient,
                const Subsets& subsets = {}, const AfterLayer& after_layer = {}) const;

  attention::Problem attention_problem(const LayerBatch& batch, const Tensor& input,
                                       const StackCache& cache) const;

 private:
  struct Plan;
  class Pass;
  std::shared_ptr<const Plan> plan_;
};

}  // namespace hastu::model
