// The small network that weighs HSTU's score of an item against its counted signals, and the
// optimiser that fits it. Both run on the host, and give the same bits on any number of threads.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

namespace hastu::signals {

inline constexpr int kInputs = 24;
inline constexpr int kHidden = 24;

using Inputs = std::array<float, kInputs>;  // each of about the size 1

// The same for as many items as a vector register holds.
inline constexpr int kLanes = 16;
using Lanes = std::array<float, kLanes>;
struct alignas(sizeof(Lanes)) InputBlock : std::array<Lanes, kInputs> {};

// bias + direct . x + output . relu(hidden_bias + x hidden). It starts as the constant 0.
struct Combiner {
  std::array<std::array<float, kHidden>, kInputs> hidden{};
  std::array<float, kHidden> hidden_bias{};
  std::array<float, kHidden> output{};
  Inputs direct{};
  float bias = 0;
  std::array<float, 2> of_loss{};  // weights that a loss applies itself, fitted with the rest
  Inputs ceilings{};  // not fitted: for a caller that keeps inputs to the range of its examples

  float operator()(const Inputs& inputs) const;
  // Adds to `gradient` that of `derivative` times the result.
  void backward(const Inputs& inputs, float derivative, Combiner& gradient) const;

  Lanes operator()(const InputBlock& inputs) const;
  void backward(const InputBlock& inputs, const Lanes& derivatives, Combiner& gradient) const;

  bool operator==(const Combiner&) const = default;
};

inline constexpr size_t kCombinerWeights = sizeof(Combiner) / sizeof(float);
using FlatCombiner = std::array<float, kCombinerWeights>;  // by std::bit_cast

// Adds the gradient of one example's loss to the last argument. Several threads call it at once.
using ExampleGradient = std::function<void(const Combiner&, int64_t example, Combiner& gradient)>;

struct Fitting {
  int64_t examples;
  int batch_size;
  float penalty;
  const Combiner* start = nullptr;  // an earlier fit to go on from, or null
};

// Adam on the examples' summed loss, plus the penalty times half the squared distance from the
// start, or else from 0. So a few examples leave the combiner close to that.
Combiner fit_combiner(Fitting fitting, const ExampleGradient& gradient_of);

}  // namespace hastu::signals
