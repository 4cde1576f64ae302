// The communicators of GPUs, and the choice of a rank's GPU.
#pragma once

#include <memory>
#include <string>

#include "core/device.h"
#include "parallel/host_communicator.h"

namespace hastu::parallel {

// Both are among the ranks of `host`, which must outlive them.

// Needs a GPU for each rank. NCCL is loaded at the first call.
std::unique_ptr<Communicator> nccl_communicator(HostCommunicator& host, const Device& device);
// Copies everything to host memory and back, and waits. Ranks may share a GPU.
std::unique_ptr<Communicator> staged_communicator(HostCommunicator& host, const Device& device);

// Makes GPU number `local_rank`, modulo those that this process sees, the thread's current one, and
// returns a name that no other GPU has.
std::string select_gpu_for(int local_rank);

}  // namespace hastu::parallel
