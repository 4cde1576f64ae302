// Arrays of plain structs in a device's memory, held as U8 [count, sizeof(T)].
#pragma once

#include "core/memory.h"

namespace hastu {

// Zeroed, and aligned for any struct.
template <class T>
Tensor allocate_structs(Arena& arena, int64_t count) {
  return arena.zeros(DType::kU8, {count, sizeof(T)});
}

}  // namespace hastu
