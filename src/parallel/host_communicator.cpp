#include "parallel/host_communicator.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "core/error.h"
#include "mpi/plugin.h"
#include "parallel/watchdog.h"

namespace hastu::parallel {
namespace {

mpi::Number number_of(DType dtype) {
  if (dtype == DType::kF32) return mpi::Number::kFloat32;
  if (dtype == DType::kI32) return mpi::Number::kInt32;
  if (dtype == DType::kI64) return mpi::Number::kInt64;
  throw Error(fmt::format("MPI cannot add up {}", name_of(dtype)));
}

}  // namespace

HostCommunicator::HostCommunicator(std::unique_ptr<mpi::Group> group, Watchdog& watchdog)
    : Communicator(group->rank(), group->size()), group_(std::move(group)), watchdog_(watchdog) {}

HostCommunicator::~HostCommunicator() = default;

std::unique_ptr<HostCommunicator> HostCommunicator::split(int colour) {
  barrier();  // which, unlike the split, leaves the core to a rank that is late
  const Watchdog::Wait wait(watchdog_);
  return std::make_unique<HostCommunicator>(group_->split(colour), watchdog_);
}

void HostCommunicator::start_all_reduce(const Tensor& values) {
  group_->start_all_reduce(values.data(), values.elements(), number_of(values.dtype()));
  group_->finished();  // lets MPI make progress
}

// MPI's own waits spin, which starves the rank that is awaited if it shares the core. MPI makes
// progress only while it is polled, so a sleep stays a small part of the time waited so far.
void HostCommunicator::finish() {
  using namespace std::chrono_literals;
  const Watchdog::Wait wait(watchdog_);
  const auto start = Watchdog::Clock::now();
  for (auto woken = start; !group_->finished();) {
    const auto now = Watchdog::Clock::now();
    if (now - woken < 20us) continue;
    std::this_thread::sleep_for(
        std::clamp<std::chrono::nanoseconds>((now - start) / 1000, 1us, 200us));
    woken = Watchdog::Clock::now();
  }
}

void HostCommunicator::all_to_all(const RankBuffers& out, const RankBuffers& in) {
  for (int from = 0; from < size(); ++from) group_->start_receive(in[from], from);
  for (int to = 0; to < size(); ++to) group_->start_send(out[to], to);
  finish();
}

int64_t HostCommunicator::all_reduce_sum(int64_t value) {
  all_reduce(Tensor(&value, DType::kI64, {1}));
  return value;
}

std::vector<int64_t> HostCommunicator::all_to_all_counts(std::vector<int64_t> counts) {
  std::vector<int64_t> received(size());
  RankBuffers out(size()), in(size());
  for (int other = 0; other < size(); ++other) {
    out[other] = std::as_writable_bytes(std::span(&counts[other], 1));
    in[other] = std::as_writable_bytes(std::span(&received[other], 1));
  }
  all_to_all(out, in);
  return received;
}

}  // namespace hastu::parallel
