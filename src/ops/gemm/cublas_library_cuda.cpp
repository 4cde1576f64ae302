#include "ops/gemm/cublas_library.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <string>

#include "core/error.h"
#include "core/open_library.h"

namespace hastu::ops {
namespace {

// The last resort is the toolkit of the build.
void* load_library() {
  const std::string name = fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR);
  return open_library(
      {name}, {HASTU_CUDA_LIBRARY_DIR},
      fmt::format("GEMMs on a GPU need {0}. Install 'hastu[cuda{1}]' with pip, or the CUDA {1} "
                  "toolkit, or add the library's folder to LD_LIBRARY_PATH",
                  name, CUBLAS_VER_MAJOR));
}

}  // namespace

void* find_cublas_function(const char* name) {
  static void* const library = load_library();
  void* function = dlsym(library, name);
  if (function == nullptr) throw Error(fmt::format("the loaded cuBLASLt has no {}", name));
  return function;
}

}  // namespace hastu::ops
