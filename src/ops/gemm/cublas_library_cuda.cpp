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
      {name, HASTU_CUDA_LIBRARY_DIR "/" + name},
      fmt::format("matrix products on a GPU need {0}. Install the CUDA {1} toolkit, add the "
                  "library's folder "
                  "to LD_LIBRARY_PATH, or from Python use a PyTorch built for CUDA {1}",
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
