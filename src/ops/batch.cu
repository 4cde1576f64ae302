#include "gpu/each.cuh"
#include "ops/token_writer.h"

namespace hastu::ops::gpu {
namespace {

constexpr int kThreads = 256;
#if __CUDA_ARCH__ >= 900
constexpr int kAssemblyBlocksPerSm = 5;
#else
constexpr int kAssemblyBlocksPerSm = 4;  // with five, it would spill registers
#endif

__global__ void __launch_bounds__(kThreads, kAssemblyBlocksPerSm)
    assemble_kernel(BatchSource source, Batch batch) {
  await_previous_kernel();
  assemble_sequence(source, batch, blockIdx.x, {static_cast<int>(threadIdx.x), kThreads});
}

}  // namespace

void assemble_batch(const Device& device, const BatchSource& source, const Batch& batch) {
  launch(device, "batch assembly", assemble_kernel,
         {.blocks = dim3(batch.sequences), .threads = kThreads}, source, batch);
}

void renumber(const Device& device, const Renumbering& renumbering, int64_t count) {
  launch_each(device, "the renumbering of keys", count, renumbering);
}

}  // namespace hastu::ops::gpu
