// Libraries that are loaded at run time, so that hastu starts without them.
#pragma once

#include <dlfcn.h>

#include <initializer_list>
#include <string>

namespace hastu {

// It is never unloaded. The loader first finds a copy that is already loaded, or one on the
// system's paths. Next come the folders of $HASTU_LIBRARY_PATH, which the Python package sets to
// those of pip's NVIDIA packages, and then `folders`. If none has it, this throws an Error with
// `advice` and the loader's reason for each.
void* open_library(std::initializer_list<std::string> names,
                   std::initializer_list<const char*> folders, std::string advice,
                   int flags = RTLD_LAZY | RTLD_LOCAL);

}  // namespace hastu
