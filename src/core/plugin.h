// hastu's own plug-ins, which are linked to libraries that a machine may lack.
#pragma once

#include <dlfcn.h>

#include <filesystem>

namespace hastu {

inline std::filesystem::path beside_program(const char* file_name) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename(file_name);
}

// Null if the plug-in or its function is missing, and then dlerror() says why. `scope` is
// RTLD_LOCAL or RTLD_GLOBAL. The plug-in is never unloaded.
inline void* plugin_entry(const std::filesystem::path& plugin, const char* function, int scope) {
  std::error_code ignored;
  void* library = dlopen(std::filesystem::absolute(plugin, ignored).c_str(), RTLD_NOW | scope);
  return library != nullptr ? dlsym(library, function) : nullptr;
}

}  // namespace hastu
