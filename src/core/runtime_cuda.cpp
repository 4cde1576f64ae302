#include <map>

#include "core/cuda_check.h"
#include "core/runtime.h"

namespace hastu::runtime {
namespace {

int current_index() {
  int index = 0;
  if (const cudaError_t status = cudaGetDevice(&index); status != cudaSuccess) {
    throw NoGpu(std::string("no usable NVIDIA GPU (") + cudaGetErrorString(status) + ")",
                Message("use {} to run on the CPU", option("device", "cpu")));
  }
  return index;
}

GpuInfo query_gpu(int index) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, index), "a device query");
  GpuInfo gpu{.name = properties.name,
              .capability = 10 * properties.major + properties.minor,
              .multiprocessors = properties.multiProcessorCount,
              .memory_bytes = properties.totalGlobalMem,
              .l2_bytes = static_cast<size_t>(properties.l2CacheSize),
              .shared_bytes_per_block = properties.sharedMemPerBlockOptin};
  check_cuda(cudaDeviceGetAttribute(&gpu.clock_khz, cudaDevAttrClockRate, index), "a clock query");
  check_cuda(cudaDriverGetVersion(&gpu.driver_version), "a version query");
  check_cuda(cudaRuntimeGetVersion(&gpu.runtime_version), "a version query");
  return gpu;
}

}  // namespace

GpuInfo current_gpu() {
  thread_local std::map<int, GpuInfo> known;  // a query takes milliseconds
  const int index = current_index();
  if (!known.contains(index)) known.emplace(index, query_gpu(index));
  return known.at(index);
}

int select_gpu(int index) {
  const int previous = current_index();
  if (index != previous) check_cuda(cudaSetDevice(index), "the choice of a GPU");
  return previous;
}

std::shared_ptr<CUstream_st> create_stream() {
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "stream creation");
  return {stream, cudaStreamDestroy};
}

void synchronize(CUstream_st* stream) {
  check_cuda(cudaStreamSynchronize(stream), "queued work");
}

std::shared_ptr<void> allocate(size_t bytes) {
  void* data = nullptr;
  const cudaError_t status = cudaMalloc(&data, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check_cuda(status, "an allocation");
  return {data, cudaFree};
}

std::shared_ptr<void> allocate_pinned(size_t bytes) {
  void* data = nullptr;
  const cudaError_t status = cudaHostAlloc(&data, bytes, cudaHostAllocMapped);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check_cuda(status, "a pinned allocation");
  return {data, cudaFreeHost};
}

size_t free_bytes() {
  size_t free = 0;
  size_t total = 0;
  check_cuda(cudaMemGetInfo(&free, &total), "a memory query");
  return free;
}

void fill_bytes(void* data, int value, size_t bytes, CUstream_st* stream) {
  check_cuda(cudaMemsetAsync(data, value, bytes, stream), "a fill");
}

void copy(void* to, const void* from, size_t bytes, CUstream_st* stream) {
  check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "a copy");
}

std::function<void()> capture(const std::shared_ptr<CUstream_st>& stream,
                              const std::function<void()>& work) {
  cudaGraph_t captured = nullptr;
  // Relaxed, so that a library may set itself up on first use.
  check_cuda(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeRelaxed), "graph capture");
  try {
    work();
  } catch (...) {
    if (cudaStreamEndCapture(stream.get(), &captured) == cudaSuccess) cudaGraphDestroy(captured);
    throw;
  }
  check_cuda(cudaStreamEndCapture(stream.get(), &captured), "graph capture");
  const std::shared_ptr<CUgraph_st> graph(captured, cudaGraphDestroy);

  cudaGraphExec_t instance = nullptr;
  check_cuda(cudaGraphInstantiate(&instance, graph.get(), 0), "graph instantiation");
  const std::shared_ptr<CUgraphExec_st> executable(instance, cudaGraphExecDestroy);
  return [stream, executable] {
    check_cuda(cudaGraphLaunch(executable.get(), stream.get()), "a graph launch");
  };
}

}  // namespace hastu::runtime
