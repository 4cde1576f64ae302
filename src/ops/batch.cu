#include "gpu/each.cuh"
#include "ops/token_writer.h"

namespace hastu::ops::gpu {
namespace {

constexpr int kThreads = 256;

__global__ void __launch_bounds__(kThreads, 5) assemble_kernel(BatchSource source, Batch batch) {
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
