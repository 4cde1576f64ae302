#include "core/cuda_check.h"
#include "lab/probes/harness.h"

namespace hastu::lab::probes {
namespace {

constexpr int kWarmUps = 2;
constexpr int kRepeats = 9;

int attribute(cudaDeviceAttr which) {
  int index = 0;
  int value = 0;
  check_cuda(cudaGetDevice(&index), "a device query");
  check_cuda(cudaDeviceGetAttribute(&value, which, index), "a device query");
  return value;
}

// Unlike gpu/launch.cuh, this never lets a kernel start beside the one before it.
cudaLaunchConfig_t configure(const void* kernel, const Grid& grid, cudaStream_t stream,
                             cudaLaunchAttribute& extra) {
  if (grid.shared_bytes > 0) {
    check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    static_cast<int>(grid.shared_bytes)),
               "a request for shared memory");
  }
  if (grid.most_l1) {
    check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                                    cudaSharedmemCarveoutMaxL1),
               "a request for L1");
  }
  if (grid.cooperative) {
    extra.id = cudaLaunchAttributeCooperative;
    extra.val.cooperative = 1;
  } else {
    extra.id = cudaLaunchAttributeClusterDimension;
    extra.val.clusterDim = {static_cast<unsigned>(grid.cluster), 1, 1};
  }
  return {.gridDim = dim3(grid.blocks),
          .blockDim = dim3(grid.threads),
          .dynamicSmemBytes = grid.shared_bytes,
          .stream = stream,
          .attrs = &extra,
          .numAttrs = grid.cooperative || grid.cluster > 1 ? 1U : 0U};
}

}  // namespace

Harness::Harness(const Device& device)
    : arena_(device), spans_(arena_.zeros(DType::kU8, {kMostBlocks * int64_t{sizeof(Span)}})) {}

int Harness::most_warps() const {
  return attribute(cudaDevAttrMaxThreadsPerMultiProcessor) / 32;
}

double Harness::memory_mhz() const {
  return attribute(cudaDevAttrMemoryClockRate) * 1e-3;
}

double Harness::memory_peak_gbs() const {
  const double bytes_a_cycle = 2 * attribute(cudaDevAttrGlobalMemoryBusWidth) / 8.0;  // both edges
  return bytes_a_cycle * memory_mhz() * 1e-3;
}

size_t Harness::shared_bytes_per_sm() const {
  return attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor);
}

std::vector<Span> Harness::read_spans(int count) const {
  return download<Span>(device(), spans_.rows(count * int64_t{sizeof(Span)}));
}

int Harness::resident_blocks(const void* kernel, const Grid& grid) const {
  cudaLaunchAttribute extra{};
  const cudaLaunchConfig_t config = configure(kernel, grid, device().stream(), extra);
  int clusters = 0;
  check_cuda(cudaOccupancyMaxActiveClusters(&clusters, kernel, &config), "an occupancy query");
  return clusters * grid.cluster;
}

Timings Harness::time(const void* kernel, const Grid& grid, void** arguments) const {
  if (grid.blocks > kMostBlocks) throw Error("a probe has more blocks than can be timed");
  for (int warm_up = 0; warm_up < kWarmUps; ++warm_up) launch(kernel, grid, arguments);
  Timings timings;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    launch(kernel, grid, arguments);
    timings.add(read_spans(grid.blocks));
  }
  return timings;
}

void Harness::launch(const void* kernel, const Grid& grid, void** arguments) const {
  cudaLaunchAttribute extra{};
  const cudaLaunchConfig_t config = configure(kernel, grid, device().stream(), extra);
  check_cuda(cudaLaunchKernelExC(&config, kernel, arguments), "a launch");
}

}  // namespace hastu::lab::probes
