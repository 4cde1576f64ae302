#include "bench/kernel_trace.h"

#if __has_include(<cupti_activity.h>)

#include <cuda_runtime_api.h>
#include <cupti_activity.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <memory>
#include <mutex>
#include <utility>

#include "core/error.h"
#include "core/open_library.h"
#include "gpu/demangle.h"

namespace hastu::bench {
namespace {

constexpr size_t kBufferBytes = 8 << 20;
constexpr CUpti_ActivityKind kKinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                         CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_MEMCPY};

void* load_library() {
  const std::string name = fmt::format("libcupti.so.{}", CUDART_VERSION / 1000);
  return open_library(
      {name}, {HASTU_CUDA_LIBRARY_DIR, "/usr/local/cuda/extras/CUPTI/lib64"},
      name + " was not found; add its folder, in the CUDA toolkit or PyTorch, to LD_LIBRARY_PATH");
}

void* find_function(const char* name) {
  static void* const library = load_library();
  if (void* function = dlsym(library, name)) return function;
  throw Error(fmt::format("the loaded CUPTI has no {}", name));
}

#define HASTU_CUPTI(name) reinterpret_cast<decltype(&(name))>(find_function(#name))

void check(CUptiResult result) {
  if (result == CUPTI_SUCCESS) return;
  const char* text = "an unknown error";
  HASTU_CUPTI(cuptiGetResultString)(result, &text);
  throw Error(fmt::format("CUPTI cannot trace here: {}", text));
}

// CUPTI's callbacks take no context, and may come on its own thread.
std::mutex runs_mutex;
std::vector<KernelRun> recorded_runs;

template <class Record>
void add_run(std::string name, const CUpti_Activity* activity) {
  const auto* record = reinterpret_cast<const Record*>(activity);
  if (record->start == 0) return;  // it could not be timed
  recorded_runs.push_back(
      {std::move(name), static_cast<int64_t>(record->start), static_cast<int64_t>(record->end)});
}

void CUPTIAPI give_buffer(uint8_t** buffer, size_t* bytes, size_t* most_records) {
  *buffer = new uint8_t[kBufferBytes];
  *bytes = kBufferBytes;
  *most_records = 0;
}

// Newer versions of a record only add fields at its end.
void CUPTIAPI take_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t used_bytes) {
  const std::unique_ptr<uint8_t[]> owner(buffer);
  const std::lock_guard lock(runs_mutex);
  const auto next = HASTU_CUPTI(cuptiActivityGetNextRecord);
  for (CUpti_Activity* each = nullptr; next(buffer, used_bytes, &each) == CUPTI_SUCCESS;) {
    if (each->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      const char* name = reinterpret_cast<CUpti_ActivityKernel9*>(each)->name;
      add_run<CUpti_ActivityKernel9>(name != nullptr ? demangled(name) : "unnamed", each);
    } else if (each->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
      add_run<CUpti_ActivityMemset4>("memset", each);
    } else if (each->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
      add_run<CUpti_ActivityMemcpy5>("memcpy", each);
    }
  }
}

}  // namespace

KernelTrace trace_kernels(const Device& device, const std::function<void()>& work) {
  device.synchronize();
  try {
    check(HASTU_CUPTI(cuptiActivityRegisterCallbacks)(give_buffer, take_buffer));
    for (const CUpti_ActivityKind kind : kKinds) check(HASTU_CUPTI(cuptiActivityEnable)(kind));
  } catch (const Error& error) {
    return {.why_empty = error.what()};
  }
  work();
  device.synchronize();
  check(HASTU_CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  for (const CUpti_ActivityKind kind : kKinds) check(HASTU_CUPTI(cuptiActivityDisable)(kind));

  const std::lock_guard lock(runs_mutex);
  if (recorded_runs.empty()) return {.why_empty = "CUPTI recorded no kernel"};
  return {.runs = std::exchange(recorded_runs, {})};
}

}  // namespace hastu::bench

#else

namespace hastu::bench {

KernelTrace trace_kernels(const Device&, const std::function<void()>&) {
  return {.why_empty = "hastu was built without CUPTI's headers"};
}

}  // namespace hastu::bench

#endif
