#include "python/spelling.h"

#include <algorithm>

#include "api/spelling.h"

namespace hastu::python {
namespace {

constexpr ArgumentName kTypes[] = {
    {"F32", "float32"}, {"BF16", "bfloat16"}, {"F16", "float16"}, {"F8_E4M3", "float8_e4m3fn"},
    {"I32", "int32"},   {"I64", "int64"},     {"U8", "uint8"}};

std::optional<std::string> spelling_of(std::span<const ArgumentName> names, std::string_view core) {
  const auto name = std::ranges::find(names, core, &ArgumentName::core);
  return name == names.end() ? std::nullopt : std::optional(std::string(name->python));
}

}  // namespace

std::string spelt_for_python(const Message& message, std::span<const ArgumentName> arguments) {
  return message.text([&](const Term& term) {
    if (term.kind == Term::Kind::kType) return spelling_of(kTypes, term.name);
    if (term.kind == Term::Kind::kArgument) return spelling_of(arguments, term.name);
    return api::spell_option(term);
  });
}

}  // namespace hastu::python
