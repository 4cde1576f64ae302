#include "parallel/mesh.h"

#include <fmt/format.h>

#include "core/build_switches.h"
#include "core/error.h"
#include "parallel/gpu.h"

namespace hastu::parallel {
namespace {

HostCommunicator& divisible(HostCommunicator& all, int size) {
  if (size < 1 || all.size() % size != 0) {
    throw InputError(
        fmt::format("a tensor parallel size of {} does not divide the {} ranks", size, all.size()));
  }
  return all;
}

Axis axis_of(std::unique_ptr<HostCommunicator> host, const Device& device,
             Collectives collectives) {
  std::unique_ptr<Communicator> gpu;
  if (device.is_cuda() && collectives == Collectives::kMpi)
    gpu = staged_communicator(*host, device);
  if constexpr (kWithCuda) {
    if (device.is_cuda() && !gpu) gpu = nccl_communicator(*host, device);
  }
  return {std::move(host), std::move(gpu)};
}

}  // namespace

// A tensor-parallel size of 1 has no all-reduce, and so needs no NCCL.
Mesh::Mesh(HostCommunicator& all, const Device& device, int tensor_parallel_size,
           Collectives collectives)
    : world(divisible(all, tensor_parallel_size)),
      replicas(axis_of(all.split(all.rank() % tensor_parallel_size), device, collectives)),
      tensor_parallel(axis_of(all.split(all.rank() / tensor_parallel_size), device,
                              tensor_parallel_size > 1 ? collectives : Collectives::kMpi)) {}

}  // namespace hastu::parallel
