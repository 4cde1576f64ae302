// Reads a call's arguments from a named tuple.
#pragma once

#include <fmt/format.h>
#include <nanobind/nanobind.h>

#include "core/error.h"
#include "python/call.h"

namespace hastu::python {

class Fields {
 public:
  Fields(const Call& call, nanobind::handle tuple) : call_(call), tuple_(tuple) {}

  Tensor tensor(const char* name) const {
    return call_.view(name, nanobind::getattr(tuple_, name));
  }
  int integer(const char* name) const { return number<int>(name, "a 32-bit integer"); }
  int64_t long_integer(const char* name) const { return number<int64_t>(name, "a 64-bit integer"); }
  float real(const char* name) const { return number<float>(name, "a number"); }

 private:
  template <class Number>
  Number number(const char* name, const char* kind) const {
    const nanobind::object field = nanobind::getattr(tuple_, name);
    Number value{};
    if (nanobind::try_cast(field, value)) return value;
    throw InputError(
        fmt::format("{} must be {}, got {}", name, kind, nanobind::repr(field).c_str()));
  }

  const Call& call_;
  nanobind::handle tuple_;
};

}  // namespace hastu::python
