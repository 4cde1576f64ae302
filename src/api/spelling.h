// How the callers of attention's two libraries, C++ and PyTorch, spell the command's options.
#pragma once

#include "core/message.h"

namespace hastu::api {

// They choose a device by where their tensors are.
inline std::optional<std::string> spell_option(const Term& term) {
  if (term.kind != Term::Kind::kOption) return std::nullopt;
  if (term.name == "device") return term.value == "cpu" ? "CPU tensors" : "CUDA tensors";
  return term.value.empty() ? term.name : term.name + ' ' + term.value;
}

}  // namespace hastu::api
