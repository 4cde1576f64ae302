#include "model/learner.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/error.h"
#include "ops/full_softmax.h"
#include "ops/l2_norm.h"
#include "ops/sampled_softmax.h"

namespace hastu::model {
namespace {

void expect(bool holds, const char* rule, double value) {
  if (!holds || !std::isfinite(value)) throw InputError(fmt::format("{}, got {:g}", rule, value));
}

BatchShape checked_limits(const Model& model, const StepConfig& config) {
  if (!model.parameters().flat().gradient.present()) {
    throw Error("a model that was built for inference cannot be trained");
  }
  expect(config.batch_size >= 1, "the batch size must be at least 1", config.batch_size);
  expect(config.beta1 >= 0 && config.beta1 < 1, "Adam's beta1 must be in [0, 1)", config.beta1);
  expect(config.beta2 >= 0 && config.beta2 < 1, "Adam's beta2 must be in [0, 1)", config.beta2);
  expect(config.epsilon > 0, "Adam's epsilon must be above 0", config.epsilon);
  expect(config.weight_decay >= 0, "the weight decay must be at least 0", config.weight_decay);

  constexpr int64_t kMostRows = 1 << 30;
  const int64_t rows = int64_t{config.batch_size} * model.config().max_history;
  if (rows > kMostRows) {
    throw OutOfMemory(fmt::format("a batch of {} windows of {} events has more than {} tokens",
                                  config.batch_size, model.config().max_history, kMostRows));
  }
  return {.sequences = config.batch_size, .rows = static_cast<int>(rows)};
}

// Each row count has its own graph. Sixteen counts an octave waste 2% of the rows on average.
int bucket_of(int tokens) {
  constexpr unsigned kLeastStep = 256;
  const unsigned step = std::max(std::bit_floor(static_cast<unsigned>(tokens)) / 16, kLeastStep);
  return round_up(tokens, static_cast<int>(step));
}

}  // namespace

Learner::Learner(Model& model, const Events& events, const StepConfig& config)
    : model_(model),
      events_(events),
      config_(config),
      arena_(model.device()),
      encoder_(arena_, model, checked_limits(model, config), Use::kTraining),
      epoch_arena_(model.device()) {
  const ops::LossLimits limits{.rows = encoder_.limits().rows,
                               .items = model.config().items,
                               .width = padded(model.config().width)};
  if (config.loss == Loss::kSampledSoftmax) {
    loss_ = ops::SampledSoftmax(arena_, model.gemm(), limits, config.negatives);
  } else {
    loss_ = ops::FullSoftmax(arena_, model.gemm(), limits);
  }
  const DType type = model.device().activation_type();
  users_ = arena_.zeros(type, {limits.rows, limits.width});
  user_gradient_ = arena_.zeros(type, users_.shape());
  catalogue_ = arena_.zeros(type, model.item_table().master.shape());
  losses_ = arena_.zeros(DType::kF32, {limits.rows});
  first_moment_ = arena_.zeros(DType::kF32, model.parameters().flat().master.shape());
  second_moment_ = arena_.zeros(DType::kF32, first_moment_.shape());
  state_ = allocate_structs<ops::StepState>(arena_, 1);
  set_learning_rate(config.learning_rate);
}

void Learner::begin_epoch(int64_t epoch, std::span<const Window> windows) {
  const Device& device = model_.device();
  std::vector<ops::PlacedWindow> placed;
  placed.reserve(windows.size());
  while (!windows.empty()) {
    const size_t count = std::min<size_t>(config_.batch_size, windows.size());
    encoder_.place(events_, windows.first(count), placed);
    windows = windows.subspan(count);
  }
  if (!device_windows_.present() || device_windows_.size(0) < std::ssize(placed)) {
    Arena larger(device);
    device_windows_ = allocate_structs<ops::PlacedWindow>(larger, std::ssize(placed));
    device.synchronize();  // queued steps still read the old list
    epoch_arena_ = std::move(larger);
  }
  windows_ = std::move(placed);
  next_window_ = 0;
  epoch_key_ = random_key(model_.config(), Draws::kTrainingSteps).child(epoch);
  device.fill_bytes(&state()->tally, 0, sizeof(ops::LossTally));
  upload(device, windows_, device_windows_.rows(std::ssize(windows_)));
}

int64_t Learner::steps_left() const {
  return static_cast<int64_t>(ceil_div(windows_.size() - next_window_, config_.batch_size));
}

int64_t Learner::queue_step() {
  if (steps_left() == 0) throw Error("the epoch has no step left");
  const Device& device = model_.device();
  const size_t count = std::min<size_t>(config_.batch_size, windows_.size() - next_window_);
  const ops::PlacedWindow& last = windows_[next_window_ + count - 1];
  const auto tokens = static_cast<int>(last.first_row + last.length);
  const int rows = device.is_cuda() ? std::min(bucket_of(tokens), encoder_.limits().rows) : tokens;

  // Loading stays outside the graph, as the one part whose arguments differ from step to step.
  encoder_.load(events_, device_windows_.slice(0, next_window_, count), epoch_key_,
                {.sequences = config_.batch_size, .rows = rows});
  next_window_ += count;
  if (device.is_cuda()) {
    std::function<void()>& graph = graphs_[rows];
    if (!graph) graph = device.capture([&] { step(rows); });
    graph();
  } else {
    step(rows);
  }
  return tokens;
}

void Learner::step(int rows) const {
  const Device& device = model_.device();
  const BatchShape shape{.sequences = config_.batch_size, .rows = rows};
  const ops::Batch& batch = encoder_.batch();
  const Parameter items = model_.item_table();
  const ops::LossProblem problem{.users = users_.rows(rows),
                                 .catalogue = catalogue_,
                                 .targets = batch.targets,
                                 .tokens = batch.offsets + shape.sequences,
                                 .keys = batch.keys,
                                 .temperature = model_.config().temperature,
                                 .losses = losses_.rows(rows),
                                 .user_gradient = user_gradient_.rows(rows),
                                 .catalogue_gradient = items.gradient};

  const Tensor outputs = encoder_.forward(shape);
  ops::l2_normalize(device, outputs, problem.users);
  ops::l2_normalize(device, items.master, catalogue_);
  loss_(problem);
  ops::record_step(device, problem.losses, problem.tokens, state());

  // The item table's gradient began the step as zero, so it now holds that of the unit vectors
  // alone. It has to pass through their norm before the embedding adds its part.
  ops::l2_normalize_backward(device, items.master, items.gradient);
  ops::l2_normalize_backward(device, outputs, problem.user_gradient);
  encoder_.backward(shape, problem.user_gradient);

  const Parameter& all = model_.parameters().flat();
  ops::adamw(device,
             {.beta1 = config_.beta1,
              .beta2 = config_.beta2,
              .epsilon = config_.epsilon,
              .weight_decay = config_.weight_decay},
             state(),
             {.master = all.master,
              .gradient = all.gradient,
              .first_moment = first_moment_,
              .second_moment = second_moment_,
              .working = all.working});
}

void Learner::set_learning_rate(float rate) {
  expect(rate >= 0, "the learning rate must be at least 0", rate);
  model_.device().copy(&state()->learning_rate, &rate, sizeof(rate));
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

OptimizerState Learner::export_state() const {
  return {.steps = read_state().steps,
          .first_moments = model_.parameters().export_arrays(first_moment_),
          .second_moments = model_.parameters().export_arrays(second_moment_)};
}

void Learner::import_state(const OptimizerState& saved) {
  expect(saved.steps >= 0, "the step count must be at least 0", static_cast<double>(saved.steps));
  model_.parameters().import_arrays(saved.first_moments, first_moment_);
  model_.parameters().import_arrays(saved.second_moments, second_moment_);
  const ops::StepState fresh{.steps = saved.steps, .learning_rate = read_state().learning_rate};
  upload(model_.device(), std::vector{fresh}, state_);
}

}  // namespace hastu::model
