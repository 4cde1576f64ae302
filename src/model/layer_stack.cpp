#include "model/layer_stack.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "layer/last_layer.h"
#include "ops/gemm/fp8_operands.h"

namespace hastu::model {
namespace {

layer::Config config_of(DType dtype, const LayerConfig& config, const LayerLimits& limits,
                        int index) {
  const bool is_late = index >= config.layers - config.late_layers;
  return {.dtype = dtype,
          .fp8 = config.fp8 && dtype != DType::kF32,
          .width = config.width,
          .heads = config.heads / config.tensor_parallel_size,
          .head_dim = config.head_dim,
          .residual = config.residual,
          .norm_epsilon = config.norm_epsilon,
          .dropout = config.dropout,
          .dropout_stream = LayerStack::kFirstDropoutStream + index,
          .mask = is_late ? attention::MaskRule{.target_group_size = config.mask.target_group_size}
                          : config.mask,
          .max_length = is_late ? limits.late_length : limits.sequence_length,
          .alpha = config.alpha,
          .divisor = config.divisor,
          .recompute_normed = config.recompute_normed,
          .recompute_uvqk = config.recompute_uvqk,
          .tensor_parallel_rank = config.tensor_parallel_rank,
          .tensor_parallel_size = config.tensor_parallel_size};
}

// Views of layer `index`'s parameters: the `linear` copy of the linear maps', and the `other` copy
// of the rest.
layer::Weights weights_of(const Parameters& parameters, const LayerConfig& config,
                          const layer::Widths& widths, int index, Tensor Parameter::*linear,
                          Tensor Parameter::*other) {
  const auto get = [&](bool wanted, Tensor Parameter::*copy, const char* part, Shape shape = {}) {
    const Tensor stored =
        wanted ? parameters.at(layer_parameter_name(index, part)).*copy : Tensor();
    if (shape.empty()) shape = {stored.elements()};
    return stored.present() ? stored.reshape(shape) : stored;
  };
  return {.input_norm_weight = get(config.learned_norms, other, "input_norm.weight"),
          .input_norm_bias = get(config.learned_norms, other, "input_norm.bias"),
          .uvqk_weight = get(true, linear, "uvqk.weight", {widths.model, widths.uvqk}),
          .uvqk_bias = get(config.uvqk_bias, linear, "uvqk.bias"),
          .position_bias = get(config.position_entries > 0, other, "position_bias"),
          .time_bias = get(config.time_buckets > 0, other, "time_bias"),
          .output_norm_weight = get(config.learned_norms, other, "output_norm.weight"),
          .output_norm_bias = get(config.learned_norms, other, "output_norm.bias"),
          .projection_weight = get(true, linear, "projection.weight", {widths.inner, widths.model}),
          .projection_bias = get(config.projection_bias, linear, "projection.bias")};
}

void check_fp8(const Device& device, const layer::Config& config) {
  if (!config.fp8) return;
  ops::check_fp8_support(device, config.tensor_parallel_size > 1);
  const layer::Widths widths(config);
  if (widths.model % ops::kFp8DepthMultiple != 0 || widths.inner % ops::kFp8DepthMultiple != 0) {
    throw InputError(
        "NetworkArgs.fp8 needs a width, and heads times their dimension, that are multiples of {}; "
        "got {} and {}",
        ops::kFp8DepthMultiple, widths.model, widths.inner);
  }
}

struct PlannedLayer {
  layer::Config config;
  layer::Weights weights, gradients;
  layer::Activations activations;
  Tensor output;
};

// With more queries than this, picking them out costs about what it saves.
int64_t most_queries(int64_t rows) {
  return rows * 5 / 8;
}

// Makes a batch of a subset's rows, in lists of its own.
class SubsetLists {
 public:
  SubsetLists() = default;
  SubsetLists(int64_t rows, const layer::Allocate& allocate)
      : rows_(allocate(DType::kI32, {rows})),
        query_times_(allocate(DType::kI32, {rows})),
        key_times_(allocate(DType::kI32, {rows})),
        dropout_keys_(allocate(DType::kI64, {rows})) {}

  int64_t capacity() const { return rows_.present() ? rows_.size(0) : 0; }
  ops::RowList rows(const Subset& subset) const { return {rows_.data<int32_t>(), subset.rows}; }

  LayerBatch batch(const LayerBatch& whole, const Subset& subset) const {
    return {.offsets = subset.offsets,
            .contexts = whole.contexts,
            .targets = whole.targets,
            .query_times = whole.query_times.present() ? query_times_ : Tensor(),
            .key_times = whole.key_times.present() ? key_times_ : Tensor(),
            .dropout_keys = whole.dropout_keys.present() ? dropout_keys_ : Tensor()};
  }

  void fill(const Device& device, const LayerBatch& whole, const Subset& subset) const {
    ops::list_subset(device,
                     {.offsets = whole.offsets.data<int32_t>(),
                      .subset_offsets = subset.offsets.data<int32_t>(),
                      .sequences = static_cast<int>(whole.offsets.size(0) - 1),
                      .step = subset.step,
                      .query_times = whole.query_times.data<int32_t>(),
                      .key_times = whole.key_times.data<int32_t>(),
                      .dropout_keys = whole.dropout_keys.data<int64_t>(),
                      .rows = rows_.data<int32_t>(),
                      .subset_query_times = query_times_.data<int32_t>(),
                      .subset_key_times = key_times_.data<int32_t>(),
                      .subset_dropout_keys = dropout_keys_.data<int64_t>()},
                     subset.rows);
  }

 private:
  Tensor rows_, query_times_, key_times_, dropout_keys_;
};

}  // namespace

// The memory and the parameters of the whole stack.
struct LayerStack::Plan {
  Device device;
  ops::Gemm gemm;
  LayerLimits limits;
  std::function<void(const Tensor&)> all_reduce;
  int first_late;  // or the number of layers
  std::vector<PlannedLayer> layers;
  layer::Scratch scratch;
  Tensor schedule, late_schedule, query_schedule;
  SubsetLists late_lists, query_lists;
  Tensor late_input, late_gradient;
  layer::QueryMemory query_memory;

  int last() const { return static_cast<int>(layers.size()) - 1; }
  bool has_late_layers() const { return first_late <= last(); }
  void plan_attention(const layer::Allocate& allocate);
};

// The layers on one batch.
class LayerStack::Pass {
 public:
  Pass(const Plan& plan, const LayerBatch& batch, const Tensor& input, const Subsets& subsets,
       const StackCache* cache = nullptr)
      : plan_(plan), batch_(batch), input_(input), subsets_(subsets), cache_(cache) {
    check();
  }

  Tensor forward() const {
    for (int index = 0; index < plan_.first_late; ++index) forward(index);
    const Tensor output = output_of(plan_.first_late - 1);
    if (!plan_.has_late_layers()) return output;

    plan_.late_lists.fill(plan_.device, batch_, subsets_.late);
    ops::gather_rows(plan_.device, output, late_rows(), input_of(plan_.first_late));
    for (int index = plan_.first_late; index <= plan_.last(); ++index) forward(index);
    ops::scatter_rows(plan_.device, output_of(plan_.last()), late_rows(), output);
    return output;
  }

  void backward(const Tensor& gradient, const AfterLayer& after_layer) const {
    const auto through = [&](int last, int first, const Tensor& rows) {
      for (int index = last; index >= first; --index) {
        backward(index, rows);
        if (after_layer) after_layer(index);
      }
    };
    if (plan_.has_late_layers()) {
      const Tensor late = plan_.late_gradient.rows(subsets_.late.rows);
      ops::gather_rows(plan_.device, gradient, late_rows(), late);
      through(plan_.last(), plan_.first_late, late);
      ops::scatter_rows(plan_.device, late, late_rows(), gradient);
    }
    through(plan_.first_late - 1, 0, gradient);
  }

  attention::Problem attention_problem(int index) const {
    return with_arguments(index,
                          [](const auto&... all) { return layer::attention_problem(all...); });
  }

 private:
  void check() const {
    const LayerLimits& limits = plan_.limits;
    const int64_t sequences = batch_.offsets.elements() - 1;
    if (input_.size(0) > limits.rows || sequences < 0 || sequences > limits.sequences) {
      throw InputError(fmt::format(
          "the layers are planned for up to {} rows in {} sequences, got {} rows and {} offsets",
          limits.rows, limits.sequences, input_.size(0), batch_.offsets.elements()));
    }
    if (plan_.layers.front().weights.time_bias.present() &&
        !(batch_.query_times.present() && batch_.key_times.present())) {
      throw InputError("layers with a time bias need the query and key times of each batch");
    }
    if (plan_.has_late_layers() &&
        (subsets_.late.rows < 1 || subsets_.late.rows > limits.late_rows)) {
      throw InputError("the late layers are planned for 1 to {} rows, got {}", limits.late_rows,
                       subsets_.late.rows);
    }
  }

  bool is_late(int index) const { return index >= plan_.first_late; }
  bool is_cached(int index) const { return cache_ != nullptr && !is_late(index); }
  bool takes_queries(int index) const {
    const int64_t queries = subsets_.queries.rows;
    return index == plan_.last() && queries > 0 &&
           queries <= std::min(most_queries(rows_of(index)), plan_.query_lists.capacity());
  }

  ops::RowList late_rows() const { return plan_.late_lists.rows(subsets_.late); }
  int64_t rows_of(int index) const { return is_late(index) ? subsets_.late.rows : input_.size(0); }
  Tensor output_of(int index) const { return plan_.layers[index].output.rows(rows_of(index)); }
  Tensor input_of(int index) const {
    if (index == plan_.first_late) return plan_.late_input.rows(rows_of(index));
    return index == 0 ? input_ : output_of(index - 1);
  }
  LayerBatch batch_of(int index) const {
    if (!is_late(index)) return batch_;
    LayerBatch late = plan_.late_lists.batch(batch_, subsets_.late);
    late.contexts = {};
    return late;
  }

  layer::Call call(int index) const {
    const PlannedLayer& planned = plan_.layers[index];
    layer::Call call{.config = planned.config,
                     .weights = planned.weights,
                     .batch = batch_of(index),
                     .input = input_of(index),
                     .activations = planned.activations,
                     .schedule = is_cached(index)       ? cache_->schedule
                                 : takes_queries(index) ? plan_.query_schedule
                                 : is_late(index)       ? plan_.late_schedule
                                                        : plan_.schedule,
                     .all_reduce = plan_.all_reduce};
    if (is_cached(index)) call.config.max_length = cache_->max_length;
    return call;
  }
  layer::Queries queries() const {
    const Subset& subset = subsets_.queries;
    return {.rows = plan_.query_lists.rows(subset),
            .step = subset.step,
            .batch = plan_.query_lists.batch(batch_of(plan_.last()), subset),
            .memory = plan_.query_memory};
  }

  // Gives `use` the layer's call, and then its cache and its queries if it has them.
  template <class Use>
  auto with_arguments(int index, const Use& use) const -> std::invoke_result_t<Use, layer::Call> {
    if (!is_cached(index)) {
      return takes_queries(index) ? use(call(index), queries()) : use(call(index));
    }
    const layer::Cache cache = cache_->of_layer(index);
    return takes_queries(index) ? use(call(index), cache, queries()) : use(call(index), cache);
  }

  // A layer keeps the plan of the one before it if it has the same rows.
  void forward(int index) const {
    const Device& device = plan_.device;
    if (takes_queries(index)) plan_.query_lists.fill(device, batch_of(index), subsets_.queries);
    const bool plans = index == 0 || index == plan_.first_late || takes_queries(index);
    with_arguments(index, [&](const layer::Call& call, const auto&... others) {
      using attention::Direction;
      if (plans) {
        attention::plan(device, layer::attention_problem(call, others...),
                        plan_.limits.backward ? Direction::kBoth : Direction::kForward,
                        call.schedule);
      }
      layer::forward(device, plan_.gemm, call, others..., output_of(index));
    });
  }

  void backward(int index, const Tensor& gradient) const {
    const layer::Weights& gradients = plan_.layers[index].gradients;
    if (takes_queries(index)) {
      layer::backward(plan_.device, plan_.gemm, call(index), queries(), plan_.scratch, gradient,
                      gradients);
    } else {
      layer::backward(plan_.device, plan_.gemm, call(index), plan_.scratch,
                      {.out = gradient, .input = gradient, .weights = gradients});
    }
  }

  const Plan& plan_;
  const LayerBatch& batch_;
  const Tensor& input_;
  const Subsets& subsets_;
  const StackCache* cache_;
};

// Attention's memory depends on the shapes of the largest batch, not on its values.
void LayerStack::Plan::plan_attention(const layer::Allocate& allocate) {
  const auto bytes = [&](size_t count) {
    return allocate(DType::kU8, {static_cast<int64_t>(count)});
  };
  const Tensor offsets(nullptr, DType::kI32, {limits.sequences + 1});
  const Tensor times(nullptr, DType::kI32, {limits.rows});
  const LayerBatch largest{.offsets = offsets, .query_times = times, .key_times = times};
  // Attention's scratch only buys speed, so it must not crowd out the rest.
  const size_t scratch_limit = std::min(attention::kUsualScratchLimit, device.free_bytes() / 4);
  size_t scratch_bytes = 0;
  const auto schedule_for = [&](int index, int64_t queries) {
    const Subsets subsets{.late = {offsets, limits.late_rows}, .queries = {offsets, queries}};
    attention::Problem problem =
        Pass(*this, largest, layers.front().output, subsets).attention_problem(index);
    const Tensor planned = bytes(attention::schedule_bytes(device, problem));
    problem.scratch_limit = scratch_limit;
    if (limits.backward) {
      scratch_bytes = std::max(scratch_bytes, attention::scratch_bytes(device, problem, {}));
    }
    return planned;
  };
  schedule = schedule_for(0, 0);
  if (has_late_layers()) late_schedule = schedule_for(first_late, 0);
  if (query_lists.capacity() > 0) query_schedule = schedule_for(last(), query_lists.capacity());
  if (!limits.backward) return;
  scratch.attention = bytes(scratch_bytes);
  for (PlannedLayer& planned : layers) planned.config.attention_scratch_limit = scratch_bytes;
}

LayerStack::LayerStack(Arena& arena, ops::Gemm gemm, const Parameters& parameters,
                       const LayerConfig& config, const LayerLimits& limits) {
  const layer::Allocate zeros = [&](DType dtype, const Shape& shape) {
    return arena.zeros(dtype, shape);
  };
  const DType dtype = parameters.flat().working.dtype();
  const auto matrix = [&](int64_t rows) { return zeros(dtype, {rows, padded(config.width)}); };
  Plan plan{arena.device(), std::move(gemm), limits, config.all_reduce,
            config.layers - config.late_layers};
  if (config.late_layers > 0) {
    plan.late_lists = SubsetLists(limits.late_rows, zeros);
    plan.late_input = matrix(limits.late_rows);
    if (limits.backward) plan.late_gradient = matrix(limits.late_rows);
  }

  std::vector<Tensor> temporaries;  // what the backward pass makes again, the layers share
  for (int index = 0; index < config.layers; ++index) {
    size_t taken = 0;
    const layer::Allocate temporary = [&](DType type, const Shape& shape) {
      if (taken == temporaries.size()) temporaries.push_back(zeros(type, shape));
      return temporaries[taken++];
    };
    const layer::Config own = config_of(dtype, config, limits, index);
    check_fp8(arena.device(), own);
    const layer::Widths widths(own);
    const bool is_late = index >= plan.first_late;
    const int64_t rows = is_late ? limits.late_rows : limits.rows;
    const bool shares = index > 0 && !limits.backward;
    plan.layers.push_back({.config = own,
                           .weights = weights_of(parameters, config, widths, index,
                                                 &Parameter::working, &Parameter::master),
                           .gradients = weights_of(parameters, config, widths, index,
                                                   &Parameter::gradient, &Parameter::gradient),
                           .activations = shares ? plan.layers.front().activations
                                                 : layer::Activations(own, rows, zeros, temporary),
                           .output = !shares   ? matrix(rows)
                                     : is_late ? plan.late_input
                                               : plan.layers.front().output});
  }

  const PlannedLayer& last = plan.layers.back();
  // Whoever recomputes wants memory more than speed.
  if (limits.has_queries && !(limits.backward && config.recompute_uvqk)) {
    const int64_t queries = most_queries(last.output.size(0));
    plan.query_lists = SubsetLists(queries, zeros);
    plan.query_memory = layer::QueryMemory(last.config, queries, limits.backward, zeros);
  }
  if (limits.backward) plan.scratch = layer::Scratch(last.config, limits.rows, zeros);
  plan.plan_attention(zeros);
  plan_ = std::make_shared<const Plan>(std::move(plan));
}

Tensor LayerStack::forward(const LayerBatch& batch, const Tensor& input, const Subsets& subsets,
                           const StackCache* cache) const {
  return Pass(*plan_, batch, input, subsets, cache).forward();
}

void LayerStack::backward(const LayerBatch& batch, const Tensor& input, const Tensor& gradient,
                          const Subsets& subsets, const AfterLayer& after_layer) const {
  if (!plan_->limits.backward) throw Error("these layers were planned without a backward pass");
  Pass(*plan_, batch, input, subsets).backward(gradient, after_layer);
}

attention::Problem LayerStack::attention_problem(const LayerBatch& batch, const Tensor& input,
                                                 const StackCache& cache) const {
  const Subsets subsets{.late = {.rows = plan_->limits.late_rows}};
  return Pass(*plan_, batch, input, subsets, &cache).attention_problem(0);
}

}  // namespace hastu::model
