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

  void start_sum(const Tensor& values) override;  // F32, I32 or I64
  void finish() override;
  void exchange(const Parcels& out, const Parcels& in) override;

  int64_t total(int64_t value);
  bool any(bool value) { return total(value ? 1 : 0) > 0; }
  void barrier() { total(0); }

  // Gives counts[r] to rank r, and returns what each rank gave to this one.
  std::vector<int64_t> swap_counts(std::vector<int64_t> counts);

  // Every rank's list, end to end in the order of the ranks: on all, or on the first alone.
  template <class T>
  std::vector<T> join(const std::vector<T>& own) {
    return join_on(size(), own);
  }
  template <class T>
  std::vector<T> join_on_first(const std::vector<T>& own) {
    return join_on(1, own);
  }

  // The first rank's value.
  template <class T>
  T of_first(const T& value) {
    return join(std::vector<T>(rank() == 0 ? 1 : 0, value)).front();
  }

 private:
  template <class T>
  std::vector<T> join_on(int receivers, const std::vector<T>& own) {
    Parcels out(size()), in(size());
    std::vector<int64_t> counts(size());
    for (int to = 0; to < receivers; ++to) {
      out[to] = std::as_writable_bytes(std::span(const_cast<T*>(own.data()), own.size()));
      counts[to] = std::ssize(own);
    }
    counts = swap_counts(counts);
    int64_t length = 0;
    for (const int64_t count : counts) length += count;
    std::vector<T> all(length);
    T* next = all.data();
    for (int from = 0; from < size(); next += counts[from++]) {
      in[from] = std::as_writable_bytes(std::span(next, counts[from]));
    }
    exchange(out, in);
    return all;
  }

  std::unique_ptr<mpi::Group> group_;
  Watchdog& watchdog_;
};

}  // namespace hastu::parallel
