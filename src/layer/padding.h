// How widths are stored.
#pragma once

#include "core/portable.h"

namespace hastu::layer {

// The stored size of a width or head dimension: rows of bf16 are whole 16-byte vectors.
constexpr int padded(int width) {
  return round_up(width, 8);
}

}  // namespace hastu::layer
