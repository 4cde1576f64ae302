#include "gpu/each.cuh"
#include "parallel/routes.h"

namespace hastu::parallel::gpu {

template <class Work>
void run(const Device& device, int64_t count, const Work& work) {
  launch_each(device, "the routing of keys", count, work);
}

template void run(const Device&, int64_t, const CountKeys&);
template void run(const Device&, int64_t, const PackKeys&);
template void run(const Device&, int64_t, const MoveRows&);

}  // namespace hastu::parallel::gpu
