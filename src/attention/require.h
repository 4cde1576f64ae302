// How attention refuses an argument.
#pragma once

#include <fmt/format.h>

#include "core/error.h"
#include "core/tensor.h"

namespace hastu::attention {

inline Message message_part(DType dtype) {
  return TypeName{name_of(dtype)};
}

// A tensor's shape, which is spelt only if the check fails.
struct ShapeOf {
  const Tensor& tensor;
};
inline Message message_part(ShapeOf of) {
  return to_string(of.tensor.shape());
}
inline Message message_part(const Shape& shape) {
  return to_string(shape);
}

template <class T>
Message message_part(const T& value) {
  if constexpr (std::is_convertible_v<T, Message>) {
    return value;
  } else {
    return fmt::format("{}", value);
  }
}

// Each part takes the place of a `{}`. Callers may have their own names for an Argument or a DType.
template <size_t kSize, class... Parts>
void require(bool holds, const char (&pattern)[kSize], const Parts&... parts) {
  if (!holds) throw InputError("attention: {}", Message(pattern, message_part(parts)...));
}

}  // namespace hastu::attention
