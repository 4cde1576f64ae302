// Encodes a log's windows for evaluation: many at a time, with no cache, and in bounded memory. The
// tokens are those of answers.
#pragma once

#include <exception>
#include <functional>
#include <span>

#include "model/encoder.h"

namespace hastu::infer {

struct Interrupted : std::exception {};

class WindowEncoder {
 public:
  // `model` must outlive it.
  WindowEncoder(Arena& arena, const model::Model& model);

  const model::BatchShape& limits() const { return limits_; }

  // encode() asks before each batch, and throws Interrupted if the answer is yes.
  std::function<bool()> should_stop;

  struct Batch {
    int64_t first_window;  // among those that encode() was given
    std::span<const ops::PlacedWindow> windows;
    Tensor rows;
    const int32_t* predicting_rows;  // in the device's memory
    int predictions;
  };
  // On a mesh every replica has to call it, with windows of its own or with none.
  void encode(const model::Events& events, std::span<const model::Window> windows,
              const std::function<void(const Batch&)>& visit);

 private:
  size_t fitting_count(std::span<const model::Window> windows) const;
  int64_t idle_turns(std::span<const model::Window> windows) const;

  const model::Model& model_;
  model::BatchShape limits_;
  model::Encoder encoder_;
  Tensor windows_;
};

}  // namespace hastu::infer
