// The activations, each with the form of core/silu.h: of(x).value and of(x).derivative().
#pragma once

#include <cmath>

#include "core/silu.h"
#include "ops/activation.h"

namespace hastu::ops {

struct Relu {
  float value;

  HASTU_HOST_DEVICE static Relu of(float x) { return {x < 0 ? 0 : x}; }  // NaN stays NaN
  HASTU_HOST_DEVICE float derivative() const { return value > 0 ? 1.0F : 0.0F; }
};

// The exact one: x times the normal distribution function.
struct Gelu {
  float value, input, below;

  HASTU_HOST_DEVICE static Gelu of(float x) {
    const float below = 0.5F + 0.5F * erff(0.70710678F * x);
    return {x * below, x, below};
  }
  HASTU_HOST_DEVICE float derivative() const {
    return below + 0.39894228F * input * expf(-0.5F * input * input);
  }
};

// Calls `visit` with a value of the type that `kind` names.
template <class Visitor>
void visit_activation(Activation kind, Visitor visit) {
  if (kind == Activation::kSilu) return visit(Silu{});
  if (kind == Activation::kRelu) return visit(Relu{});
  visit(Gelu{});
}

}  // namespace hastu::ops
