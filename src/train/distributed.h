// What a run on several MPI ranks needs beyond one in a lone process.
#pragma once

#include <string>
#include <vector>

#include "parallel/mesh.h"
#include "train/run.h"

namespace hastu::train {

using config::Config;

// `bindings` for a new run, with what follows from its count of ranks: NVIDIA's configs give the
// batch of one rank.
std::vector<gin::Binding> for_new_run(std::vector<gin::Binding> bindings, int ranks);
// The same for a stored run. If its tensor-parallel size does not divide the count of ranks, and
// the bindings do not set one, it gets the greatest common divisor of the two.
std::vector<gin::Binding> for_stored_run(std::vector<gin::Binding> bindings, const Config& stored,
                                         int ranks);

// Every rank calls it. Throws InputError if they have read different settings, logs or checkpoints,
// or if the tensor-parallel size does not divide their count.
parallel::Mesh mesh_for(const Run& run, parallel::HostCommunicator& world, const Device& device,
                        parallel::Collectives collectives);

// "4 ranks (2 replicas of 2 parts), each CPU (1 thread)"; without a mesh, the device's alone.
std::string describe(const Device& device, const parallel::Mesh* mesh);

}  // namespace hastu::train
