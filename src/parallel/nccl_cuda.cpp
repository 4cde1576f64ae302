// NCCL's collectives. They run on a stream of their own, so that a sum overlaps later work.
#include "core/cuda_check.h"
#include "core/open_library.h"
#include "parallel/gpu.h"

#ifdef HASTU_NCCL_LIBRARY_DIR

#include <dlfcn.h>
#include <fmt/format.h>
#include <nccl.h>

#include <exception>

#include "core/side_stream.h"
#include "parallel/watchdog.h"

namespace hastu::parallel {
namespace {

void* load_library() {
  return open_library(
      {"libnccl.so.2"}, {HASTU_NCCL_LIBRARY_DIR},
      "training on several GPUs needs NCCL. Install it, or add the folder of libnccl.so.2 to "
      "LD_LIBRARY_PATH");
}

template <class Function>
Function* find(const char* name) {
  static void* const library = load_library();
  void* function = dlsym(library, name);
  if (function == nullptr) throw Error(fmt::format("the loaded NCCL has no {}", name));
  return reinterpret_cast<Function*>(function);
}

void check(ncclResult_t result, const char* name) {
  if (result == ncclSuccess) return;
  throw Error(fmt::format("{} failed: {}; NCCL_DEBUG=WARN shows more", name,
                          find<decltype(ncclGetErrorString)>("ncclGetErrorString")(result)));
}

// Calls a function of nccl.h, which is looked up once, and throws if it fails.
#define HASTU_NCCL(name, ...)                                 \
  do {                                                        \
    static const auto function = find<decltype(name)>(#name); \
    check(function(__VA_ARGS__), #name);                      \
  } while (false)

ncclDataType_t type_of(DType dtype) {
  switch (dtype) {
    case DType::kF32:
      return ncclFloat32;
    case DType::kBF16:
      return ncclBfloat16;
    case DType::kF16:
      return ncclFloat16;
    case DType::kI32:
      return ncclInt32;
    case DType::kI64:
      return ncclInt64;
    default:
      throw Error(fmt::format("NCCL cannot add up {}", name_of(dtype)));
  }
}

// NCCL's communicators can deadlock if their kernels run at once. One stream keeps them in the
// order of the calls, which is the same on every rank.
std::shared_ptr<SideStream> stream_of_all_communicators() {
  static std::weak_ptr<SideStream> in_use;
  std::shared_ptr<SideStream> stream = in_use.lock();
  if (!stream) in_use = stream = SideStream::create();
  return stream;
}

// A network's errors come in no other way.
void check_asynchronous_errors(ncclComm_t communicator) {
  ncclResult_t state = ncclSuccess;
  HASTU_NCCL(ncclCommGetAsyncError, communicator, &state);
  if (state != ncclInProgress) check(state, "a collective");
}

class NcclCommunicator final : public Communicator {
 public:
  NcclCommunicator(HostCommunicator& host, Device device)
      : Communicator(host.rank(), host.size()),
        watchdog_(host.watchdog()),
        device_(std::move(device)),
        side_(stream_of_all_communicators()) {
    ncclUniqueId id{};
    if (rank() == 0) HASTU_NCCL(ncclGetUniqueId, &id);
    id = host.broadcast(id);
    const Watchdog::Wait wait(watchdog_);
    HASTU_NCCL(ncclCommInitRank, &nccl_, size(), id, rank());

    int gpu = 0;
    check_cuda(cudaGetDevice(&gpu), "a device query");
    cudaEvent_t event = nullptr;
    check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "event creation");
    latest_.reset(event, cudaEventDestroy);
    const auto is_unfinished = [gpu, latest = latest_] {
      return cudaSetDevice(gpu) == cudaSuccess && cudaEventQuery(latest.get()) == cudaErrorNotReady;
    };
    probe_ = watchdog_.watch({is_unfinished, [nccl = nccl_] { check_asynchronous_errors(nccl); }});
  }

  // After a failure the other ranks will not come, and the job is about to be aborted.
  ~NcclCommunicator() override {
    if (std::uncaught_exceptions() > 0) return;
    const Watchdog::Wait wait(watchdog_);
    cudaStreamSynchronize(stream());
    probe_.reset();
    destroy_(nccl_);
  }

  void start_all_reduce(const Tensor& values) override {
    queue([&] {
      HASTU_NCCL(ncclAllReduce, values.data(), values.data(), values.elements(),
                 type_of(values.dtype()), ncclSum, nccl_, stream());
    });
  }

  void finish() override { side_->finish_before(device_); }

  void all_to_all(const RankBuffers& out, const RankBuffers& in) override {
    queue([&] {
      HASTU_NCCL(ncclGroupStart);
      for (int other = 0; other < size(); ++other) {
        const std::span<std::byte> sent = out[other], received = in[other];
        if (!sent.empty()) {
          HASTU_NCCL(ncclSend, sent.data(), sent.size(), ncclUint8, other, nccl_, stream());
        }
        if (!received.empty()) {
          HASTU_NCCL(ncclRecv, received.data(), received.size(), ncclUint8, other, nccl_, stream());
        }
      }
      HASTU_NCCL(ncclGroupEnd);
    });
    finish();
  }

 private:
  cudaStream_t stream() const { return side_->device().stream(); }

  // The host too can be held up: NCCL connects two ranks when they first talk.
  template <class Calls>
  void queue(Calls calls) {
    const Watchdog::Wait wait(watchdog_);
    side_->start_after(device_);
    calls();
    check_cuda(cudaEventRecord(latest_.get(), stream()), "event recording");
  }

  Watchdog& watchdog_;
  Device device_;
  std::shared_ptr<SideStream> side_;
  decltype(&ncclCommDestroy) destroy_ = find<decltype(ncclCommDestroy)>("ncclCommDestroy");
  ncclComm_t nccl_ = nullptr;
  std::shared_ptr<CUevent_st> latest_;  // follows the last collective that was queued
  std::shared_ptr<void> probe_;
};

}  // namespace

std::unique_ptr<Communicator> nccl_communicator(HostCommunicator& host, const Device& device) {
  return std::make_unique<NcclCommunicator>(host, device);
}

}  // namespace hastu::parallel

#else

std::unique_ptr<hastu::parallel::Communicator> hastu::parallel::nccl_communicator(HostCommunicator&,
                                                                                  const Device&) {
  throw Error("this hastu was built without NCCL; install its header, nccl.h, and build again");
}

#endif
