// Arrays of plain structs in a device's memory, held as U8 [count, sizeof(T)].
#pragma once

#include "core/memory.h"

namespace hastu {

// Zeroed, and aligned for any struct.
template <class T>
Tensor allocate_structs(Arena& arena, int64_t count) {
  return arena.zeros(DType::kU8, {count, sizeof(T)});
}

// A copy that lasts as long as the arena.
template <class T>
const T* copy_to_device(Arena& arena, std::span<const T> values) {
  const Tensor copy = allocate_structs<T>(arena, std::ssize(values));
  upload_bytes(arena.device(), std::as_bytes(values), copy);
  return copy.data<T>();
}

}  // namespace hastu
