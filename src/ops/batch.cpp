#include "ops/batch.h"

#include "core/build_switches.h"
#include "core/error.h"
#include "ops/token_writer.h"

namespace hastu::ops {

void assemble_batch(const Device& device, const BatchSource& source, const Batch& batch) {
  if (source.window_count < 1 || source.window_count > batch.sequences) {
    throw Error("a batch needs at least one window, and a sequence for each");
  }
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::assemble_batch(device, source, batch);
  }
  for (int sequence = 0; sequence < batch.sequences; ++sequence) {
    assemble_sequence(source, batch, sequence, {});
  }
}

void renumber(const Device& device, const Renumbering& renumbering, int64_t count) {
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::renumber(device, renumbering, count);
  }
  for (int64_t index = 0; index < count; ++index) renumbering(index);
}

}  // namespace hastu::ops
