// The core's errors in the words of a PyTorch caller.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/error.h"

namespace hastu::python {

struct ArgumentName {
  std::string_view core, python;
};

// Types get PyTorch's names. An argument that is not listed has the same name in Python.
std::string spelt_for_python(const Message& message, std::span<const ArgumentName> arguments = {});

template <class Work>
void with_argument_names(std::span<const ArgumentName> arguments, Work work) {
  try {
    work();
  } catch (const InputError& error) {
    throw InputError(spelt_for_python(error.message(), arguments));
  }
}

}  // namespace hastu::python
