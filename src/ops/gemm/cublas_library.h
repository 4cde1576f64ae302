// cuBLASLt is loaded at its first use, not linked. So the Python package shares the copy that
// PyTorch has loaded, and where there is none everything but the GEMMs still works.
#pragma once

#include <cublasLt.h>

namespace hastu::ops {

// Throws an Error that says where it looked if the library or the function is missing.
void* find_cublas_function(const char* name);

}  // namespace hastu::ops

// A pointer to a function of cublasLt.h, looked up once.
#define HASTU_CUBLAS(name)                                                              \
  ([] {                                                                                 \
    static const auto function =                                                        \
        reinterpret_cast<decltype(&(name))>(::hastu::ops::find_cublas_function(#name)); \
    return function;                                                                    \
  }())
