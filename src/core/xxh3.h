// xxHash, in whose AVX-512 code GCC 12 sees uninitialised values that are its own intrinsics'.
#pragma once

// The sanitizers' build is optimised too little for the inlining that xxHash demands.
#if defined(__SANITIZE_ADDRESS__)
#define XXH_NO_INLINE_HINTS 1
#endif

#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <xxhash.h>
#pragma GCC diagnostic pop
