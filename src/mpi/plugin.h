// What the MPI plug-in offers. MPI libraries have no common binary interface, and hastu has to
// start where there is none, so only the plug-in is linked to one. An error in MPI ends the job.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

namespace hastu::mpi {

enum class Number { kFloat32, kInt32, kInt64 };

// A message that is all in its tag.
struct Signal {
  int rank;
  int word;
};

// Ranks that communicate. One thread at a time may use each group.
class Group {
 public:
  virtual ~Group() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual std::unique_ptr<Group> split(int colour) = 0;  // keeps the order of the ranks

  // These return at once. Their memory is in use until finished().
  virtual void start_all_reduce(void* values, size_t count, Number number) = 0;
  virtual void start_send(std::span<const std::byte> bytes, int to) = 0;
  virtual void start_receive(std::span<std::byte> bytes, int from) = 0;
  virtual bool finished() = 0;  // all that was started; asking lets MPI go on with it

  // For a group that is used for nothing else.
  virtual void send_signal(Signal to) = 0;
  virtual std::optional<Signal> take_signal() = 0;
};

struct Library {
  const char* (*version)();
  Group* (*initialize)();  // all ranks, for the caller to delete; null if MPI cannot serve threads
  void (*finalize)();
  void (*abort)(int status);
};

}  // namespace hastu::mpi

extern "C" const hastu::mpi::Library* hastu_mpi_1();
