// How an MPI job's ranks divide a model's work. With 6 ranks and a tensor-parallel (TP) size of 2:
//
//                TP rank 0   TP rank 1
//   replica 0    rank 0      rank 1       A replica takes a share of each batch.
//   replica 1    rank 2      rank 3       Each of its ranks computes some of the heads.
//   replica 2    rank 4      rank 5       Every rank holds a shard of each dynamic table.
//
// A replica's ranks communicate the most, so they are neighbours, which launchers put on one
// machine.
#pragma once

#include <memory>

#include "core/device.h"
#include "parallel/host_communicator.h"

namespace hastu::parallel {

// What carries the traffic of GPUs. That of CPUs is always MPI's.
enum class Collectives { kNccl, kMpi };

// The ranks in this one's row or column.
class Axis {
 public:
  Axis(std::unique_ptr<HostCommunicator> host, std::unique_ptr<Communicator> gpu)
      : host_(std::move(host)), gpu_(std::move(gpu)) {}

  int rank() const { return host_->rank(); }
  int size() const { return host_->size(); }
  HostCommunicator& host() const { return *host_; }
  Communicator& device() const { return gpu_ ? *gpu_ : *host_; }  // for the model's memory

  // From the first rank.
  void broadcast(const Device& where, const Tensor& values) const {
    if (size() == 1) return;
    if (rank() > 0) where.zero(values);
    device().all_reduce(values);
  }

 private:
  std::unique_ptr<HostCommunicator> host_;
  std::unique_ptr<Communicator> gpu_;
};

struct Mesh {
  // Every rank makes it at once. Throws InputError unless `tensor_parallel_size` divides the ranks.
  Mesh(HostCommunicator& all, const Device& device, int tensor_parallel_size,
       Collectives collectives);

  HostCommunicator& world;
  Axis replicas;         // data parallelism: the ranks that compute the same heads
  Axis tensor_parallel;  // tensor parallelism: the ranks that have the same windows
};

}  // namespace hastu::parallel
