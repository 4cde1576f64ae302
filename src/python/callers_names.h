// Errors that name arguments as the Python function does.
#pragma once

#include <span>

#include "api/messages.h"
#include "core/error.h"

namespace hastu::python {

template <class Work>
void with_callers_names(std::span<const api::Renaming> names, Work work) {
  try {
    work();
  } catch (const InputError& error) {
    throw InputError(api::renamed(error.what(), names));
  }
}

}  // namespace hastu::python
