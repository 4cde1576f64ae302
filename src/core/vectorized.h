// Loops that use the processor's widest vector instructions, in a binary that runs on any x86-64.
//
//   vectorized([&] { normalise(row); });
//
// A portable build compiles that call, with all that it inlines, once for each level. An OpenMP
// loop's body is a function of its own, so the call goes inside the loop. Other builds just call.
#pragma once

namespace hastu {

#ifdef HASTU_PORTABLE

// The levels of x86-64: 3 has AVX2 and FMA, and 4 has AVX-512.
inline int vector_level() {
  static const int level = [] {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi2")) {
      return 2;
    }
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") ? 4 : 3;
  }();
  return level;
}

template <class Work>
[[gnu::target("arch=x86-64-v4"), gnu::flatten, gnu::noinline]] auto with_avx512(Work work) {
  return work();
}
template <class Work>
[[gnu::target("arch=x86-64-v3"), gnu::flatten, gnu::noinline]] auto with_avx2(Work work) {
  return work();
}
template <class Work>
[[gnu::noinline]] auto with_sse(Work work) {
  return work();
}

template <class Work>
auto vectorized(Work work) {
  const int level = vector_level();
  return level == 4 ? with_avx512(work) : level == 3 ? with_avx2(work) : with_sse(work);
}

#else

template <class Work>
auto vectorized(Work work) {
  return work();
}

#endif

}  // namespace hastu
