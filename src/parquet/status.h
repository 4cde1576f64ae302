// Arrow's failures, as exceptions.
#pragma once

#include <arrow/result.h>

#include <stdexcept>
#include <utility>

namespace hastu {

inline void check(const arrow::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <class T>
T checked(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace hastu
