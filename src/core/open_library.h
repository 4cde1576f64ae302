// Libraries that are loaded at run time, so that hastu starts without them.
#pragma once

#include <dlfcn.h>

#include <initializer_list>
#include <string>

#include "core/error.h"

namespace hastu {

// The first of `paths` that loads; it is never unloaded. By a bare name the loader finds a copy
// that is already loaded, and else one on the system's paths. If none loads, it throws an Error
// with `advice` and the loader's reason for each.
inline void* open_library(std::initializer_list<std::string> paths, std::string advice,
                          int flags = RTLD_LAZY | RTLD_LOCAL) {
  for (const std::string& path : paths) {
    if (void* library = dlopen(path.c_str(), flags)) return library;
    advice.append("\n  ").append(dlerror());
  }
  throw Error(advice);
}

}  // namespace hastu
