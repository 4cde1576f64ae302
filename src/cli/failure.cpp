#include "cli/failure.h"

#include <array>
#include <cstdlib>
#include <fstream>
#include <new>

#include "core/error.h"
#include "core/json.h"

namespace hastu::cli {

Failure failure_of(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return {"out of host memory", kFailure};
  }
  const auto* own = dynamic_cast<const Error*>(&error);
  if (own == nullptr) return {error.what(), kFailure};
  return {own->message(), dynamic_cast<const InputError*>(own) != nullptr ? kBadInput : kFailure};
}

bool hand_to_caller(const Failure& failure) {
  const char* path = std::getenv("HASTU_ERROR_FILE");
  if (path == nullptr) return false;
  constexpr std::array kKinds{"text", "option", "switch", "argument", "type"};
  Json terms = Json::array();
  for (const auto& [kind, name, value] : failure.message.terms()) {
    terms.push_back(
        {{"kind", kKinds[static_cast<size_t>(kind)]}, {"name", name}, {"value", value}});
  }
  std::ofstream file(path);
  return static_cast<bool>(file << terms.dump() << std::flush);
}

}  // namespace hastu::cli
