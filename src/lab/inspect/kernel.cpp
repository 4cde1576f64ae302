#include "lab/inspect/kernel.h"

#include "core/text.h"
#include "gpu/demangle.h"

namespace hastu::lab {

std::string Kernel::name() const {
  return demangled(symbol);
}

int Kernel::capability() const {
  return leading_integer(after(arch, "_")).value_or(0);
}

void Kernel::summarise(const Code& code) {
  instructions = mix_of(code);
  main_loop = main_loop_of(code);
}

bool Selection::matches(const Kernel& kernel) const {
  if (exact) return kernel.symbol == name && kernel.arch == arch;
  const bool arch_matches =
      arch.empty() || kernel.arch == arch || kernel.arch == arch + 'a' || kernel.arch == arch + 'f';
  return arch_matches && (contains(kernel.symbol, name) || contains(kernel.name(), name));
}

}  // namespace hastu::lab
