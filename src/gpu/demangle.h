// A kernel's name as its source spells it.
#pragma once

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <string>

namespace hastu {

inline std::string demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;  // or "f" would become "float"
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : symbol;
}

}  // namespace hastu
