// The processes that mpirun or srun has started together. A process has at most one MpiJob, ever.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "parallel/host_communicator.h"

namespace hastu::mpi {
struct Library;
}

namespace hastu::parallel {

// How many processes a launcher says that it has started; 1 if there is none. Loads nothing.
int launched_ranks();

class MpiJob {
 public:
  // Loads and starts MPI, or throws Error. Once a rank has waited `timeout_seconds` for others, the
  // job ends with a message that names them.
  explicit MpiJob(double timeout_seconds);
  MpiJob(const MpiJob&) = delete;
  MpiJob& operator=(const MpiJob&) = delete;
  ~MpiJob();

  HostCommunicator& world() const { return *world_; }
  std::string description() const;  // a line a machine, with its ranks and their process IDs

  // Give this rank its share of its machine. The second throws InputError if two ranks would get
  // one GPU, unless they `may_share`.
  void share_cores() const;
  void select_gpu(bool may_share) const;

  // Every rank calls this last.
  void finish();
  // Or one calls this, which prints the message and ends them all.
  [[noreturn]] void fail(const std::string& message, int status) const;

 private:
  [[noreturn]] void abort(const std::string& message, int status) const;

  const mpi::Library& library_;
  std::vector<std::string> hosts_;  // these two by rank
  std::vector<int64_t> processes_;
  std::atomic<bool> introduced_ = false;  // until then the watchdog must not read them
  std::unique_ptr<Watchdog> watchdog_;
  std::unique_ptr<HostCommunicator> world_;
};

// The place of `rank` among the ranks on its machine.
int local_rank(const std::vector<std::string>& hosts, int rank);

// Throws InputError if two ranks have one GPU. Both lists are by rank.
void check_own_gpus(const std::vector<std::string>& hosts, const std::vector<std::string>& gpus);

}  // namespace hastu::parallel
