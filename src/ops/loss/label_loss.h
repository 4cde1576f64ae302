// A ranking head's loss on each row: the sum of its tasks' sigmoid cross-entropies, or a softmax
// cross-entropy over classes.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/device.h"
#include "ops/batch.h"
#include "ops/loss/loss_mean.h"

namespace hastu::ops {

// Arrays are in the device's memory.
struct LabelLoss {
  float* logits;  // [rows, stride]; they become the gradient
  int stride;
  int outputs;
  bool multi_class;
  const int32_t* labels;  // a class, or a bit a task; a row of kNoItem has no loss or gradient
  LossMean mean;
  float* losses;

  HASTU_HOST_DEVICE void operator()(int64_t row) const {
    float* values = logits + row * stride;
    const int32_t label = labels[row];
    const int used = label == kNoItem ? 0 : outputs;
    losses[row] = used == 0 ? 0 : multi_class ? softmax(values, label) : sigmoids(values, label);
    const float weight = 1 / mean.divisor();
    for (int output = 0; output < stride; ++output) {
      values[output] = output < used ? weight * values[output] : 0;
    }
  }

  // These return the loss, and turn the logits into its gradient.

  HASTU_HOST_DEVICE float sigmoids(float* values, int32_t bits) const {
    float loss = 0;
    for (int task = 0; task < outputs; ++task) {
      const float sign = (bits >> task & 1) != 0 ? -1.0F : 1.0F;
      const float against = sign * values[task];  // the logit of the wrong answer
      loss += fmaxf(against, 0) + log1pf(expf(-fabsf(against)));
      values[task] = sign / (1 + expf(-against));
    }
    return loss;
  }

  HASTU_HOST_DEVICE float softmax(float* values, int32_t label) const {
    float top = values[0];
    for (int output = 1; output < outputs; ++output) top = fmaxf(top, values[output]);
    const float target = values[label] - top;
    float total = 0;
    for (int output = 0; output < outputs; ++output) {
      values[output] = expf(values[output] - top);
      total += values[output];
    }
    for (int output = 0; output < outputs; ++output) values[output] /= total;
    values[label] -= 1;
    return logf(total) - target;
  }
};

void label_loss(const Device& device, const LabelLoss& loss, int64_t rows);

namespace gpu {
void label_loss(const Device& device, const LabelLoss& loss, int64_t rows);
}  // namespace gpu

}  // namespace hastu::ops
