// Arrays with a value an event are so large that faulting them in by 4 KiB pages takes longer than
// filling them.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <vector>

namespace hastu::data {

// `values` is empty. It is only advice, which the kernel may ignore.
template <class T>
void resize_in_huge_pages(std::vector<T>& values, size_t size) {
  constexpr uintptr_t kHugePage = 2 << 20;
  values.reserve(size);
  const auto start = reinterpret_cast<uintptr_t>(values.data());
  const uintptr_t first = (start + kHugePage - 1) / kHugePage * kHugePage;
  const uintptr_t end = (start + size * sizeof(T)) / kHugePage * kHugePage;
  if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
  values.resize(size);
}

}  // namespace hastu::data
