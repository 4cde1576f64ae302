// The end of a training step: record the loss, then update every parameter with AdamW or SGD.
//
// What changes from step to step is in the device's memory, so that a graph can replay both.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/device.h"
#include "core/portable.h"
#include "core/tensor.h"
#include "ops/optim/update_control.h"
#include "ops/row_list.h"

namespace hastu::ops {

struct LossTally {
  int64_t tokens = 0;
  double sum = 0;
};

// fp16 has too little range for small gradients, so its loss is multiplied by a scale. A step whose
// gradient overflows is skipped and halves the scale; a long run of good steps doubles it.
struct LossScale {
  static constexpr float kInitial = 0x1p16F;
  static constexpr float kLargest = 0x1p30F;
  static constexpr int32_t kStepsToDouble = 1000;

  bool adapts = false;
  float value = 1;
  int32_t good_steps = 0;
  int32_t overflowed = 0;  // set between the backward pass and record_step()
};

struct StepState {
  int64_t steps = 0;        // that were applied
  int64_t diverged_at = 0;  // the first step with a non-finite loss, from 1; 0 while there is none
  LossTally tally;
  UpdateControl control;
  LossScale scale;

  HASTU_HOST_DEVICE void record(double loss_sum, int32_t tokens) {
    const bool overflowed = scale.overflowed != 0;
    const bool hopeless = !std::isfinite(loss_sum) || (overflowed && scale.value <= 1);
    if (diverged_at == 0 && hopeless) diverged_at = steps + 1;
    control.skipped = diverged_at != 0 || overflowed ? 1 : 0;
    control.gradient_scale = 1 / scale.value;
    scale.overflowed = 0;
    if (diverged_at != 0) return;

    tally.tokens += tokens;
    tally.sum += loss_sum;
    if (!overflowed) ++steps;
    if (scale.adapts && (overflowed || ++scale.good_steps >= LossScale::kStepsToDouble)) {
      scale.value = overflowed ? scale.value / 2 : fminf(scale.value * 2, LossScale::kLargest);
      scale.good_steps = 0;
    }
  }
};

// Calls state->record() with the sum of `losses`, F32 [rows], and *tokens.
void record_step(const Device& device, const Tensor& losses, const int32_t* tokens,
                 StepState* state);

struct AdamWSettings {
  float beta1, beta2;
  float epsilon;  // above 0, so that padding stays zero
  float weight_decay;
  bool plain_sgd = false;  // the moments then stay zero
};

// Dense vectors of one length, a multiple of 8.
struct AdamWBuffers {
  Tensor master, gradient, first_moment, second_moment;  // F32
  Tensor working;  // BF16 or F16, or absent; on the CPU it is `master`
};

// Applies step number state->steps unless it is skipped, and clears the gradient either way.
void adamw(const Device& device, const AdamWSettings& settings, const StepState* state,
           const AdamWBuffers& buffers);

// The same for the listed rows of a table, each once. The others stay as they are, moments and all,
// and must have no gradient. The buffers are [rows, width], with no working copy, and `scratch` is
// I32 [rows].
void sparse_adamw(const Device& device, const AdamWSettings& settings, const StepState* state,
                  const AdamWBuffers& table, RowList touched, const Tensor& scratch);

namespace detail {

class AdamWUpdate {
 public:
  HASTU_HOST_DEVICE AdamWUpdate(const AdamWSettings& settings, const StepState& state)
      : settings_(settings),
        rate_(state.control.learning_rate),
        gradient_scale_(state.control.gradient_scale),
        decay_(1 - rate_ * settings.weight_decay),
        step_size_(rate_ / bias_correction(settings.beta1, state.steps)),
        deviation_scale_(1 / sqrtf(bias_correction(settings.beta2, state.steps))) {}

  HASTU_HOST_DEVICE void operator()(float& weight, float gradient, float& first,
                                    float& second) const {
    gradient *= gradient_scale_;
    if (settings_.plain_sgd) {
      weight = decay_ * weight - rate_ * gradient;
      return;
    }
    first = flushed(settings_.beta1 * first + (1 - settings_.beta1) * gradient);
    second = flushed(settings_.beta2 * second + (1 - settings_.beta2) * gradient * gradient);
    weight = decay_ * weight -
             step_size_ * first / (sqrtf(second) * deviation_scale_ + settings_.epsilon);
  }

 private:
  HASTU_HOST_DEVICE static float bias_correction(float beta, int64_t steps) {
    return -expm1f(static_cast<float>(steps) * logf(beta));  // 1 - beta^steps
  }
  // The moments of a row that is seldom sampled would decay into slow denormal numbers.
  HASTU_HOST_DEVICE static float flushed(float moment) {
    return fabsf(moment) < 1e-32F ? 0 : moment;
  }

  AdamWSettings settings_;
  float rate_, gradient_scale_, decay_, step_size_, deviation_scale_;
};

}  // namespace detail

namespace gpu {
void record_step(const Device& device, const Tensor& losses, const int32_t* tokens,
                 StepState* state);
void adamw(const Device& device, const AdamWSettings& settings, const StepState* state,
           const AdamWBuffers& buffers);
void sparse_adamw(const Device& device, const AdamWSettings& settings, const StepState* state,
                  const AdamWBuffers& table, RowList touched, const Tensor& scratch);
}  // namespace gpu

}  // namespace hastu::ops
