#include "train/step/learner.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/structs.h"
#include "model/shares.h"
#include "ops/floating.h"

namespace hastu::train {
namespace {

void expect(bool holds, const char* rule, double value) {
  if (!holds || !std::isfinite(value)) throw InputError(fmt::format("{}, got {:g}", rule, value));
}

void check_negatives(const model::Model& model, const model::StepConfig& config) {
  const model::Feature& item = model.config().schema.item();
  const int shards = model.item_shard().count;
  if (mixes_negatives(config)) {
    expect(config.negatives >= 1, "a sampled softmax needs 1 or more negatives", config.negatives);
    if (item.is_dynamic()) throw InputError("mixed negatives need a dense table of items");
    if (model.mesh() == nullptr || shards == model.mesh()->replicas.size()) return;
    throw InputError("on several replicas, mixed negatives need a sharded table of items");
  }
  if (shards > 1 && config.loss != model::Loss::kFullSoftmax) {
    throw InputError("a sharded table of items needs the full softmax, or mixed negatives");
  }
  if (!item.is_dynamic() && !config.reads_catalogue()) {
    throw InputError("negatives from the batch need a dynamic table of items");
  }
  if (item.is_dynamic() && config.reads_catalogue() && !item.table.keeps_all_keys()) {
    throw InputError("a softmax over the catalogue needs a table that holds every item");
  }
}

// A softmax over the catalogue has a dynamic table look up every item at each step.
const int64_t* catalogue_keys(const model::Model& model, const model::Events& events,
                              const model::StepConfig& config) {
  return !model.config().ranking && config.reads_catalogue() ? events.items().keys : nullptr;
}

model::BatchShape checked_limits(const model::Model& model, const model::Events& events,
                                 const model::StepConfig& config) {
  if (!model.parameters().flat().gradient.present()) {
    throw Error("a model that was built for inference cannot be trained");
  }
  expect(config.batch_size >= 1, "the batch size must be at least 1", config.batch_size);
  expect(config.beta1 >= 0 && config.beta1 < 1, "Adam's beta1 must be in [0, 1)", config.beta1);
  expect(config.beta2 >= 0 && config.beta2 < 1, "Adam's beta2 must be in [0, 1)", config.beta2);
  expect(config.epsilon > 0, "Adam's epsilon must be above 0", config.epsilon);
  expect(config.weight_decay >= 0, "the weight decay must be at least 0", config.weight_decay);

  const model::ModelConfig& network = model.config();
  events.check_trainable(network);
  if (!network.ranking) check_negatives(model, config);

  constexpr int64_t kMostRows = 1 << 29;
  const int replicas = model.mesh() != nullptr ? model.mesh()->replicas.size() : 1;
  const auto [sequences, rows] = room_for(network, config.batch_size, replicas);
  if (rows > kMostRows) {
    throw OutOfMemory(fmt::format("a batch of {} windows of {} tokens has more than {} tokens",
                                  config.batch_size, network.max_tokens(), kMostRows));
  }
  const int64_t each =
      network.max_history + (network.ranking ? network.ranking->max_candidates : 0);
  if (config.batch_size * each > INT32_MAX) {
    throw InputError(fmt::format("a batch of {} windows can have more than {} predictions",
                                 config.batch_size, INT32_MAX));
  }
  return {static_cast<int>(sequences), static_cast<int>(rows),
          static_cast<int>(std::min(rows, sequences * each))};
}

bool scales_loss(const model::Model& model) {
  return model.config().precision == model::Precision::kFloat16;
}

// Each shape has its own CUDA graph, so counts are rounded up to buckets. Sixteen buckets for each
// doubling waste 2% of the rows on average.
int bucket_of(int tokens) {
  constexpr unsigned kLeastStep = 256;
  const unsigned step = std::max(std::bit_floor(static_cast<unsigned>(tokens)) / 16, kLeastStep);
  return round_up(tokens, static_cast<int>(step));
}

}  // namespace

Learner::Learner(model::Model& model, const model::Events& events, const model::StepConfig& config,
                 std::span<const model::Window> training)
    : model_(model),
      events_(events),
      config_(config),
      arena_(model.device()),
      state_(allocate_structs<ops::StepState>(arena_, 1)),
      frequencies_(!model.config().ranking && mixes_negatives(config)
                       ? arena_.zeros(DType::kF32, {model.config().schema.item().values})
                       : Tensor()),
      encoder_(arena_, model, checked_limits(model, events, config), model::Use::kTraining,
               catalogue_keys(model, events, config),
               {is_sparse() ? config.negatives : 0, frequencies_.data<float>(),
                model.id_dropout(&state()->steps)}),
      objective_(make_objective(arena_, model, encoder_, config)),
      losses_(arena_.zeros(DType::kF32, {encoder_.limits().predictions})),
      output_gradient_(arena_.zeros(model.activation_type(),
                                    {encoder_.limits().rows, model::padded(model.config().width)})),
      first_moment_(arena_.zeros(DType::kF32, model.parameters().flat().master.shape())),
      second_moment_(arena_.zeros(DType::kF32, first_moment_.shape())),
      epoch_arena_(model.device()) {
  if (model.mesh() != nullptr) sums_.emplace(model, is_sparse());
  write_state({}, 0);
  set_learning_rate(config.learning_rate);
  if (!is_sparse()) return;
  claims_ = arena_.zeros(DType::kI32, {model.own_item_rows().master.size(0)});
  count_targets(training);
}

// Batches are assembled as in training, so that baskets and the types of events count as they will.
void Learner::count_targets(std::span<const model::Window> training) {
  if (training.empty()) throw Error("mixed negatives need the windows that will be trained on");
  begin_epoch(0, training);
  std::vector<int32_t> counts(frequencies_.size(0));
  for (; steps_left() > 0; ++next_step_) {
    const Share& share = shares_[next_step_];
    if (share.windows == 0) continue;
    encoder_.load(events_, windows_of_step(next_step_), epoch_key_, shape_of(share.totals));
    const Tensor targets(encoder_.batch().targets, DType::kI32, {share.totals.predictions});
    for (const int32_t item : download<int32_t>(model_.device(), targets)) {
      if (item != ops::kNoItem) ++counts[item];
    }
  }
  if (sums_)
    model_.mesh()->replicas.host().all_reduce({counts.data(), DType::kI32, frequencies_.shape()});
  const double all = std::reduce(predictions_.begin(), predictions_.end(), 0.0);
  std::vector<float> frequencies(counts.size());
  std::ranges::transform(counts, frequencies.begin(),
                         [all](int32_t count) { return static_cast<float>(count / all); });
  upload(model_.device(), frequencies, frequencies_);
}

void Learner::begin_epoch(int64_t epoch, std::span<const model::Window> windows) {
  const Device& device = model_.device();
  std::vector<ops::PlacedWindow> placed;
  std::vector<Share> shares;
  std::vector<int32_t> predictions;
  placed.reserve(windows.size());
  while (!windows.empty()) {
    const auto batch = windows.first(std::min<size_t>(config_.batch_size, windows.size()));
    windows = windows.subspan(batch.size());
    const std::vector<model::Window> own = own_share(model_, batch, encoder_.limits());
    shares.push_back({.first = std::ssize(placed), .windows = std::ssize(own)});
    shares.back().totals = encoder_.place(events_, own, placed);
    predictions.push_back(model::predictions_of(batch));
  }
  if (!device_windows_.present() || device_windows_.size(0) < std::ssize(placed) ||
      device_predictions_.size(0) < std::ssize(predictions)) {
    Arena larger(device);
    const Tensor more_windows = allocate_structs<ops::PlacedWindow>(larger, std::ssize(placed));
    device_predictions_ = larger.zeros(DType::kI32, {std::ssize(predictions)});
    device_windows_ = more_windows;
    device.synchronize();  // queued steps still read the old lists
    epoch_arena_ = std::move(larger);
  }
  shares_ = std::move(shares);
  predictions_ = std::move(predictions);
  next_step_ = 0;
  epoch_key_ = random_key(model_.config(), model::Draws::kTrainingSteps).child(epoch);
  device.fill_bytes(&state()->tally, 0, sizeof(ops::LossTally));
  upload(device, placed, device_windows_.rows(std::ssize(placed)));
  if (sums_) upload(device, predictions_, device_predictions_.rows(std::ssize(predictions_)));
}

int64_t Learner::steps_left() const {
  return static_cast<int64_t>(shares_.size() - next_step_);
}

Tensor Learner::windows_of_step(size_t step) const {
  return device_windows_.slice(0, shares_[step].first, shares_[step].windows);
}

model::BatchShape Learner::shape_of(ops::Totals totals) const {
  const model::BatchShape limits = encoder_.limits();
  const auto rounded = [&](int count, int limit) {
    return model_.device().is_cuda() ? std::min(bucket_of(count), limit) : count;
  };
  return {limits.sequences, rounded(totals.rows, limits.rows),
          rounded(totals.predictions, limits.predictions),
          rounded(totals.late_rows, limits.late_rows), rounded(totals.queries, limits.queries)};
}

int64_t Learner::queue_step() {
  if (steps_left() == 0) throw Error("the epoch has no step left");
  if (sums_) {
    step_on_mesh(next_step_);
    return predictions_[next_step_++];
  }
  const Device& device = model_.device();
  const ops::Totals totals = shares_[next_step_].totals;
  const model::BatchShape shape = shape_of(totals);

  // Loading stays outside the graph, as the one part whose arguments differ from step to step.
  encoder_.load(events_, windows_of_step(next_step_), epoch_key_, shape);
  ++next_step_;
  if (config_.prefetch && steps_left() > 0) encoder_.prefetch(events_, windows_of_step(next_step_));
  if (device.is_cuda()) {
    std::function<void()>& graph = graphs_[shape];
    if (!graph) graph = device.capture([&] { step(shape); });
    graph();
  } else {
    step(shape);
  }
  return totals.predictions;
}

void Learner::step(model::BatchShape shape) {
  const Device& device = model_.device();
  const int32_t* predictions = encoder_.batch().prediction_count;
  backpropagate(shape, predictions);
  if (int32_t* flag = overflow_flag()) {
    ops::flag_non_finite(device, dense_part(model_.parameters().flat().gradient), flag);
  }
  ops::record_step(device, losses_.rows(shape.predictions), predictions, state());
  encoder_.update_tables(shape, &state()->control);
  update_weights();
}

// Each replica divides its losses by the predictions of the whole batch, so the sum of their
// gradients is that of one process. A replica with no windows adds zeros. There is no graph, since
// the ranks' shapes differ and they could not capture their collectives together.
void Learner::step_on_mesh(size_t step) {
  const Device& device = model_.device();
  const int32_t* predictions = device_predictions_.data<int32_t>() + step;
  const bool idle = shares_[step].windows == 0;
  const model::BatchShape shape = shape_of(shares_[step].totals);
  device.zero(losses_);
  if (idle) {
    stand_by(predictions);
  } else {
    encoder_.load(events_, windows_of_step(step), epoch_key_, shape);
    backpropagate(shape, predictions);
  }
  sums_->finish(losses_, overflow_flag());
  ops::record_step(device, losses_, predictions, state());
  if (idle) {
    encoder_.stand_by_for_update(&state()->control);
  } else {
    encoder_.update_tables(shape, &state()->control);
  }
  update_weights();
}

int32_t* Learner::overflow_flag() const {
  return scales_loss(model_) ? &state()->scale.overflowed : nullptr;
}

void Learner::backpropagate(model::BatchShape shape, const int32_t* prediction_count) {
  compose_catalogue();
  const Predictions predictions{.outputs = encoder_.forward(shape),
                                .mean = {prediction_count, &state()->scale.value},
                                .losses = losses_.rows(shape.predictions),
                                .output_gradient = output_gradient_.rows(shape.rows)};
  objective_(shape, predictions);
  encoder_.backward(shape, predictions.output_gradient, overflow_flag(), [&](int layer) {
    if (sums_) sums_->start_layer(layer);
  });
  backpropagate_catalogue();
}

// An idle replica still joins every collective: its shard of the items serves the others' look-ups
// and their full softmax.
void Learner::stand_by(const int32_t* prediction_count) {
  const bool has_shard = model_.item_shard().count > 1;
  if (has_shard) compose_catalogue();
  encoder_.stand_by();
  if (has_shard && !is_sparse()) {
    const Tensor none = output_gradient_.rows(0);
    objective_({}, {none, {prediction_count, &state()->scale.value}, losses_.rows(0), none});
  }
  for (int layer = model_.config().layers; layer-- > 0;) sums_->start_layer(layer);
  encoder_.stand_by_for_backward(overflow_flag());
  if (has_shard) backpropagate_catalogue();
}

// These two add items' features to all their rows. A sparse step does so for its list alone.
void Learner::compose_catalogue() const {
  if (!is_sparse()) model_.compose_items(model_.id_dropout(&state()->steps));
}

void Learner::backpropagate_catalogue() const {
  if (is_sparse() || model_.item_tower() == nullptr) return;
  model_.item_tower()->backward(nullptr, model_.id_dropout(&state()->steps),
                                model_.own_item_rows().gradient);
}

Tensor Learner::dense_part(const Tensor& flat) const {
  const model::Parameters& parameters = model_.parameters();
  return is_sparse() ? flat.rows(parameters.offset_of(parameters.specs().size() - 1)) : flat;
}

void Learner::update_weights() {
  const model::Parameter& all = model_.parameters().flat();
  ops::AdamWSettings settings{.beta1 = config_.beta1,
                              .beta2 = config_.beta2,
                              .epsilon = config_.epsilon,
                              .weight_decay = config_.weight_decay,
                              .plain_sgd = config_.optimizer == model::DenseOptimizer::kSgd};
  ops::adamw(model_.device(), settings, state(),
             {dense_part(all.master), dense_part(all.gradient), dense_part(first_moment_),
              dense_part(second_moment_), dense_part(all.working)});
  if (!is_sparse()) return;
  settings.beta1 = 0;  // momentum would hold a gradient back until its row is next touched
  const Tensor rows = model_.own_item_rows().master;
  const auto table_in = [&](const Tensor& flat) {
    return flat.slice(0, dense_part(flat).size(0), rows.elements()).reshape(rows.shape());
  };
  ops::sparse_adamw(
      model_.device(), settings, state(),
      {rows, table_in(all.gradient), table_in(first_moment_), table_in(second_moment_)},
      encoder_.touched_items(), claims_);
}

void Learner::set_learning_rate(float rate) {
  expect(rate >= 0, "the learning rate must be at least 0", rate);
  model_.device().copy(&state()->control.learning_rate, &rate, sizeof(rate));
}

void Learner::write_state(const store::OptimizerState& saved, float learning_rate) const {
  ops::StepState fresh{.steps = saved.steps, .control = {.learning_rate = learning_rate}};
  if (scales_loss(model_)) {
    fresh.scale = {.adapts = true,
                   .value = saved.loss_scale > 0 ? saved.loss_scale : ops::LossScale::kInitial,
                   .good_steps = static_cast<int32_t>(
                       std::min<int64_t>(saved.steps_at_scale, ops::LossScale::kStepsToDouble))};
  }
  upload(model_.device(), std::vector{fresh}, state_);
}

ops::StepState Learner::read_state() const {
  return download<ops::StepState>(model_.device(), state_).front();
}

Progress Learner::progress() const {
  const ops::StepState now = read_state();
  return {.tokens = now.tally.tokens,
          .loss_sum = now.tally.sum,
          .diverged_at = now.diverged_at != 0 ? std::optional(now.diverged_at) : std::nullopt};
}

bool Learner::is_finite() const {
  const model::Parameters& parameters = model_.parameters();
  return parameters.all_finite(parameters.flat().master) && parameters.all_finite(second_moment_);
}

store::OptimizerState Learner::export_state() const {
  const ops::StepState now = read_state();
  return {.steps = now.steps,
          .loss_scale = now.scale.adapts ? now.scale.value : 0,
          .steps_at_scale = now.scale.good_steps};
}

void Learner::import_state(const store::OptimizerState& saved, model::Growth growth) {
  expect(saved.steps >= 0, "the step count must be at least 0", static_cast<double>(saved.steps));
  expect(saved.loss_scale >= 0, "the loss scale must be at least 0", saved.loss_scale);
  model_.parameters().import_arrays(saved.first_moments, first_moment_, growth);
  model_.parameters().import_arrays(saved.second_moments, second_moment_, growth);
  write_state(saved, read_state().control.learning_rate);
}

}  // namespace hastu::train
