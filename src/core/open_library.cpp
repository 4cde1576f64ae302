#include "core/open_library.h"

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "core/error.h"
#include "core/text.h"

namespace hastu {

void* open_library(std::initializer_list<std::string> names,
                   std::initializer_list<const char*> folders, std::string advice, int flags) {
  std::vector<std::filesystem::path> places{""};
  if (const char* listed = std::getenv("HASTU_LIBRARY_PATH")) {
    for (const std::string_view folder : split(listed, ':')) places.emplace_back(folder);
  }
  places.insert(places.end(), folders.begin(), folders.end());
  for (const std::filesystem::path& place : places) {
    for (const std::string& name : names) {
      if (void* library = dlopen((place / name).c_str(), flags)) return library;
      advice.append("\n  ").append(dlerror());
    }
  }
  throw Error(advice);
}

}  // namespace hastu
