// xxHash, in whose AVX-512 code GCC 12 sees uninitialised values that are its own intrinsics'.
#pragma once

#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <xxhash.h>  // IWYU pragma: export
#pragma GCC diagnostic pop
