// A command as one of the ranks that mpirun or srun has started, and the options for that.
#pragma once

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <iostream>

#include "cli/device_options.h"
#include "cli/failure.h"
#include "core/error.h"
#include "parallel/mesh.h"
#include "parallel/mpi_job.h"

namespace hastu::cli {

class RankOptions {
 public:
  void add_to(CLI::App& command) {
    command
        .add_option("--collectives", collectives_,
                    "Between GPUs (default: nccl); mpi is slow, and lets ranks share one")
        ->check(CLI::IsMember({"nccl", "mpi"}));
    command
        .add_option("--rank-timeout", timeout_seconds_,
                    "End the job when a rank keeps others waiting this long")
        ->type_name("SECONDS")
        ->check(CLI::Range(0.1, 1e9))
        ->capture_default_str();
  }

  parallel::Collectives collectives() const {
    return collectives_ == "mpi" ? parallel::Collectives::kMpi : parallel::Collectives::kNccl;
  }

  // Calls work(job) once this rank has its GPU and its cores. A lone process gets null and does not
  // start MPI, unless it was given --collectives. Only the first rank prints progress.
  template <class Work>
  void run(const DeviceOptions& device, Work work) const {
    if (collectives_ == "nccl" && !device.is_cuda()) {
      throw InputError("{} needs {}", option("collectives", "nccl"), option("device", "cuda"));
    }
    if (parallel::launched_ranks() == 1 && collectives_.empty()) {
      refuse_torchrun();
      return work(nullptr);
    }
    parallel::MpiJob job(timeout_seconds_);
    try {
      if (job.world().rank() > 0) std::cerr.rdbuf(nullptr);
      job.share_cores();
      if (device.is_cuda()) job.select_gpu(collectives() == parallel::Collectives::kMpi);
      std::cerr << job.description();
      work(&job);
    } catch (const std::exception& error) {
      const Failure failure = failure_of(error);
      hand_to_caller(failure);
      job.fail(failure.message.text(), failure.status);
    }
    job.finish();
  }

 private:
  // Each of its processes would train by itself, on the first GPU.
  static void refuse_torchrun() {
    const char* ranks = std::getenv("WORLD_SIZE");
    if (std::getenv("TORCHELASTIC_RUN_ID") != nullptr && ranks != nullptr &&
        std::strtol(ranks, nullptr, 10) > 1) {
      throw InputError("torchrun cannot start hastu's ranks; use mpirun or srun");
    }
  }

  std::string collectives_;
  double timeout_seconds_ = 600;
};

}  // namespace hastu::cli
