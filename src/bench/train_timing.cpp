#include "bench/train_timing.h"

#include <fmt/format.h>

#include "bench/loss_timing.h"
#include "core/build_switches.h"
#include "core/error.h"
#include "core/stopwatch.h"
#include "model/shares.h"
#include "train/advice.h"
#include "train/step/learner.h"

namespace hastu::bench {
namespace {

void queue_all(train::Learner& learner) {
  while (learner.steps_left() > 0) learner.queue_step();
}

// Steps after a divergence skip their updates, and would be timed too fast.
double checked_loss(const train::Learner& learner) {
  const train::Progress progress = learner.progress();
  if (progress.diverged_at) {
    throw Error(fmt::format("the loss is not finite at step {}", *progress.diverged_at));
  }
  return progress.loss_sum / static_cast<double>(progress.tokens);
}

// The layers, the softmax loss if it is made of GEMMs, and AdamW, which reads four floats per
// parameter and writes three.
std::vector<Work> phases_of(const model::Model& model, const Workload& work, double layer_flops) {
  const model::ModelConfig& network = model.config();
  const model::StepConfig& step = work.config.step;
  std::vector<Work> phases{{.flops = layer_flops}};
  int64_t updated = model.parameter_count();
  const ops::LossLimits loss{model::predictions_of(work.windows) / work.steps(),
                             network.schema.item().values, network.width};
  if (!network.ranking && step.loss == model::Loss::kFullSoftmax) {
    phases.push_back(softmax_work(model.device(), loss));
  } else if (!network.ranking && train::mixes_negatives(step)) {
    const int64_t touched = std::min<int64_t>(loss.items, step.negatives + loss.rows);
    updated -= (loss.items - touched) * loss.width;
    phases.push_back(softmax_work(model.device(), {loss.rows, step.negatives, loss.width}));
  }
  phases.push_back({.bytes = 7.0 * sizeof(float) * static_cast<double>(updated)});
  return phases;
}

TrainTiming measure(const Device& device, const Workload& work) {
  const model::ModelConfig& network = work.config.model;
  model::Model model(device, network, model::Use::kTraining);
  const model::Events events(device, network, work.log);
  train::Learner learner(model, events, work.config.step, work.windows);

  TrainTiming timing{.step_flops = training_flops(network, work.windows) / work.steps()};
  for (const model::Window& window : work.windows) timing.step_tokens += tokens_in(network, window);
  timing.step_tokens /= work.steps();
  timing.phases = phases_of(model, work, timing.step_flops);

  learner.begin_epoch(0, work.windows);
  queue_all(learner);
  timing.first_loss = checked_loss(learner);

  learner.begin_epoch(1, work.windows);
  device.synchronize();
  const Stopwatch watch;
  queue_all(learner);
  device.synchronize();
  timing.step_seconds = watch.seconds() / work.steps();
  timing.memory_bytes = device.used_bytes();
  timing.loss = checked_loss(learner);

  KernelTrace trace{.why_empty = "the CPU runs no kernels"};
  if constexpr (kWithCuda) {
    if (device.is_cuda()) {
      learner.begin_epoch(2, work.windows);
      trace = trace_kernels(device, [&] { queue_all(learner); });
    }
  }
  timing.why_no_breakdown = trace.why_empty;
  if (!trace.runs.empty()) timing.breakdown = break_down(std::move(trace.runs), work.steps());
  return timing;
}

}  // namespace

TrainTiming time_training(const Device& device, const Workload& work) {
  try {
    return measure(device, work);
  } catch (const OutOfMemory& error) {
    throw train::with_advice(error, work.config);
  }
}

}  // namespace hastu::bench
