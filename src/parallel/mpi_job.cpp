#include "parallel/mpi_job.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <omp.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <set>
#include <thread>

#include "core/build_switches.h"
#include "core/error.h"
#include "core/plugin.h"
#include "mpi/plugin.h"
#include "parallel/gpu.h"
#include "parallel/watchdog.h"

namespace hastu::parallel {
namespace {

using namespace std::literals;

// Open MPI's own plug-ins need its symbols to be global.
const mpi::Library& load_plugin() {
  const char* chosen = std::getenv("HASTU_MPI_PLUGIN");
  void* entry = plugin_entry(chosen != nullptr ? chosen : beside_program("hastu_mpi.so"),
                             "hastu_mpi_1", RTLD_GLOBAL);
  if (entry == nullptr) {
    throw Error(
        fmt::format("training on several ranks needs the MPI plug-in: run `make mpi` and build "
                    "hastu again. If the processes are independent, set HASTU_ALONE=1 ({})",
                    dlerror()));
  }
  return *reinterpret_cast<decltype(&hastu_mpi_1)>(entry)();
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::vector<std::string> all_gather_text(HostCommunicator& world, const std::string& own) {
  const std::vector<char> letters = world.all_gather(std::vector(own.begin(), own.end()));
  const std::vector<int64_t> lengths = world.all_gather(std::vector{std::ssize(own)});
  std::vector<std::string> all(world.size());
  const char* next = letters.data();
  for (int rank = 0; rank < world.size(); next += lengths[rank++])
    all[rank].assign(next, lengths[rank]);
  return all;
}

}  // namespace

// Open MPI's mpirun, MPICH's and Intel's, and srun. In a batch script itself none of these is set.
int launched_ranks() {
  if (const char* alone = std::getenv("HASTU_ALONE"); alone != nullptr && alone == "1"sv) return 1;
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* value = std::getenv(name)) {
      return std::max(static_cast<int>(std::strtol(value, nullptr, 10)), 1);
    }
  }
  return 1;
}

MpiJob::MpiJob(double timeout_seconds) : library_(load_plugin()) {
  const int launched = launched_ranks();
  std::unique_ptr<mpi::Group> all(library_.initialize());
  if (!all) throw Error(fmt::format("{} lacks MPI_THREAD_MULTIPLE", library_.version()));
  if (all->size() < launched) {
    throw Error(fmt::format(
        "{} processes were launched, but MPI sees {}. hastu was built for {}: use its mpirun, or "
        "give srun the --mpi that suits it. If they are independent, set HASTU_ALONE=1",
        launched, all->size(), library_.version()));
  }
  const auto on_stall = [=, this](const auto& answers) {
    abort(fmt::format("the job has stalled for {:g} s (--rank-timeout): {}. --resume goes on from "
                      "the last checkpoint",
                      timeout_seconds,
                      culprits_of(answers, introduced_ ? hosts_ : std::vector<std::string>())),
          1);
  };
  watchdog_ = std::make_unique<Watchdog>(all->split(0), timeout_seconds, on_stall,
                                         [this](const std::string& cause) { abort(cause, 1); });
  world_ = std::make_unique<HostCommunicator>(std::move(all), *watchdog_);
  hosts_ = all_gather_text(*world_, host_name());
  processes_ = world_->all_gather(std::vector<int64_t>{getpid()});
  introduced_ = true;
}

MpiJob::~MpiJob() = default;

std::string MpiJob::description() const {
  std::map<std::string, std::vector<std::string>> by_host;
  for (size_t rank = 0; rank < hosts_.size(); ++rank) {
    by_host[hosts_[rank]].push_back(fmt::format("rank {} is process {}", rank, processes_[rank]));
  }
  std::string text;
  for (const auto& [host, ranks] : by_host) {
    text += fmt::format("on {}: {}\n", host, fmt::join(ranks, ", "));
  }
  return text;
}

// The launcher may have bound the rank to fewer cores still.
void MpiJob::share_cores() const {
  if (std::getenv("OMP_NUM_THREADS") != nullptr) return;
  const auto neighbours = static_cast<int>(std::ranges::count(hosts_, hosts_[world_->rank()]));
  const auto cores = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  omp_set_num_threads(std::clamp(cores / neighbours, 1, omp_get_max_threads()));
}

void MpiJob::select_gpu([[maybe_unused]] bool may_share) const {
  if constexpr (kWithCuda) {
    const std::string gpu = select_gpu_for(local_rank(hosts_, world_->rank()));
    if (!may_share) check_own_gpus(hosts_, all_gather_text(*world_, gpu));
  }
}

void MpiJob::finish() {
  world_->barrier();
  world_.reset();
  watchdog_.reset();
  library_.finalize();
}

// Most failures, such as a bad config, come to every rank. The first then speaks for all.
void MpiJob::fail(const std::string& message, int status) const {
  const int rank = world_->rank();
  if (rank > 0) std::this_thread::sleep_for(3s);
  abort(fmt::format("rank {} on {}: {}", rank, hosts_[rank], message), status);
}

void MpiJob::abort(const std::string& message, int status) const {
  std::fputs(fmt::format("hastu: {}\n", message).c_str(), stderr);
  std::this_thread::sleep_for(200ms);  // for the launcher to pass it on
  library_.abort(status);
  std::_Exit(status);
}

int local_rank(const std::vector<std::string>& hosts, int rank) {
  return static_cast<int>(std::count(hosts.begin(), hosts.begin() + rank, hosts[rank]));
}

void check_own_gpus(const std::vector<std::string>& hosts, const std::vector<std::string>& gpus) {
  std::map<std::string, std::multiset<std::string>> by_host;
  for (size_t rank = 0; rank < hosts.size(); ++rank) by_host[hosts[rank]].insert(gpus[rank]);
  for (const auto& [host, used] : by_host) {
    const size_t distinct = std::set(used.begin(), used.end()).size();
    if (distinct == used.size()) continue;
    throw InputError(
        "{} has {} ranks but {} GPU{} for them. Start one rank a GPU; {} lets ranks share one, "
        "slowly",
        host, used.size(), distinct, distinct == 1 ? "" : "s", option("collectives", "mpi"));
  }
}

}  // namespace hastu::parallel
