// MPI's collectives, on host memory. They carry all of a CPU job's traffic, and what the hosts of
// any job say to each other.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "parallel/communicator.h"

namespace hastu::mpi {
class Group;
}

namespace hastu::parallel {

class Watchdog;

class HostCommunicator final : public Communicator {
 public:
  HostCommunicator(std::unique_ptr<mpi::Group> group, Watchdog& watchdog);
  ~HostCommunicator() override;

  // The ranks that give the same colour, in the order that they have here.
  std::unique_ptr<HostCommunicator> split(int colour);
  Watchdog& watchdog() const { return watchdog_; }

  void start_all_reduce(const Tensor& values) override;  // F32, I32 or I64
  void finish() override;
  void all_to_all(const RankBuffers& out, const RankBuffers& in) override;

  int64_t all_reduce_sum(int64_t value);
  bool any(bool value) { return all_reduce_sum(value ? 1 : 0) > 0; }
  void barrier() { all_reduce_sum(0); }

  // Gives counts[r] to rank r, and returns what each rank gave to this one.
  std::vector<int64_t> all_to_all_counts(std::vector<int64_t> counts);

  // Every rank's list, end to end in the order of the ranks: on all, or on the first alone.
  template <class T>
  std::vector<T> all_gather(const std::vector<T>& own) {
    return gather_on(size(), own);
  }
  template <class T>
  std::vector<T> gather(const std::vector<T>& own) {
    return gather_on(1, own);
  }

  // The first rank's value.
  template <class T>
  T broadcast(const T& value) {
    return all_gather(std::vector<T>(rank() == 0 ? 1 : 0, value)).front();
  }

 private:
  template <class T>
  std::vector<T> gather_on(int receivers, const std::vector<T>& own) {
    RankBuffers out(size()), in(size());
    std::vector<int64_t> counts(size());
    for (int to = 0; to < receivers; ++to) {
      out[to] = std::as_writable_bytes(std::span(const_cast<T*>(own.data()), own.size()));
      counts[to] = std::ssize(own);
    }
    counts = all_to_all_counts(counts);
    int64_t length = 0;
    for (const int64_t count : counts) length += count;
    std::vector<T> all(length);
    T* next = all.data();
    for (int from = 0; from < size(); next += counts[from++]) {
      in[from] = std::as_writable_bytes(std::span(next, counts[from]));
    }
    all_to_all(out, in);
    return all;
  }

  std::unique_ptr<mpi::Group> group_;
  Watchdog& watchdog_;
};

}  // namespace hastu::parallel
