#include "mpi/plugin.h"

#include <mpi.h>

#include <algorithm>
#include <string>
#include <vector>

namespace hastu::mpi {
namespace {

constexpr size_t kMostAtOnce = size_t{1} << 27;  // MPI counts in an int

// Calls start(first, count) for pieces that MPI can count.
template <class Start>
void in_pieces(size_t count, Start start) {
  for (size_t first = 0; first < count; first += kMostAtOnce) {
    start(first, static_cast<int>(std::min(kMostAtOnce, count - first)));
  }
}

// Its communicator lasts until MPI_Finalize, since freeing one would need all of its ranks.
class MpiGroup final : public Group {
 public:
  explicit MpiGroup(MPI_Comm communicator) : communicator_(communicator) {
    MPI_Comm_rank(communicator, &rank_);
    MPI_Comm_size(communicator, &size_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  std::unique_ptr<Group> split(int colour) override {
    MPI_Comm part = MPI_COMM_NULL;
    MPI_Comm_split(communicator_, colour, rank_, &part);
    return std::make_unique<MpiGroup>(part);
  }

  void start_all_reduce(void* values, size_t count, Number number) override {
    MPI_Datatype type = number == Number::kFloat32 ? MPI_FLOAT
                        : number == Number::kInt32 ? MPI_INT32_T
                                                   : MPI_INT64_T;
    const size_t bytes = number == Number::kInt64 ? 8 : 4;
    in_pieces(count, [&](size_t first, int length) {
      MPI_Iallreduce(MPI_IN_PLACE, static_cast<std::byte*>(values) + first * bytes, length, type,
                     MPI_SUM, communicator_, &requests_.emplace_back());
    });
  }

  void start_send(std::span<const std::byte> bytes, int to) override {
    in_pieces(bytes.size(), [&](size_t first, int length) {
      MPI_Isend(&bytes[first], length, MPI_BYTE, to, 0, communicator_, &requests_.emplace_back());
    });
  }

  void start_receive(std::span<std::byte> bytes, int from) override {
    in_pieces(bytes.size(), [&](size_t first, int length) {
      MPI_Irecv(&bytes[first], length, MPI_BYTE, from, 0, communicator_, &requests_.emplace_back());
    });
  }

  bool finished() override {
    int all = 0;
    statuses_.resize(requests_.size());
    MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &all, statuses_.data());
    if (all != 0) requests_.clear();
    return all != 0;
  }

  void send_signal(Signal to) override {
    MPI_Isend(nullptr, 0, MPI_BYTE, to.rank, to.word, communicator_, &requests_.emplace_back());
    finished();
  }

  std::optional<Signal> take_signal() override {
    int arrived = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, communicator_, &arrived, &status);
    if (arrived == 0) return std::nullopt;
    MPI_Recv(nullptr, 0, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, communicator_, &status);
    return Signal{status.MPI_SOURCE, status.MPI_TAG};
  }

 private:
  MPI_Comm communicator_;
  int rank_ = 0;
  int size_ = 0;
  std::vector<MPI_Request> requests_;
  std::vector<MPI_Status> statuses_;  // unread; GCC warns of MPICH's MPI_STATUSES_IGNORE
};

const char* version() {
  static std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  text[std::min(text.find_first_of(",\n"), text.size() - 1)] = '\0';
  std::ranges::replace(text, '\t', ' ');
  return text.c_str();
}

Group* initialize() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
  return provided == MPI_THREAD_MULTIPLE ? new MpiGroup(MPI_COMM_WORLD) : nullptr;
}

}  // namespace
}  // namespace hastu::mpi

const hastu::mpi::Library* hastu_mpi_1() {
  static const hastu::mpi::Library library{
      .version = hastu::mpi::version,
      .initialize = hastu::mpi::initialize,
      .finalize = [] { MPI_Finalize(); },
      .abort = [](int status) { MPI_Abort(MPI_COMM_WORLD, status); }};
  return &library;
}
