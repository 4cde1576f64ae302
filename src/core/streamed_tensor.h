// A tensor that may be too large to hold, and so is passed on a piece at a time.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "core/safetensors.h"

namespace hastu {

using ByteSink = std::function<void(std::span<const std::byte>)>;

struct StreamedTensor {
  TensorSpec spec;
  std::function<void(const ByteSink&)> stream;
};

}  // namespace hastu
