#include "core/cuda_check.h"
#include "core/side_stream.h"

namespace hastu {
namespace {

// It has the highest priority, or its few blocks would wait behind every large grid.
std::shared_ptr<CUstream_st> create_urgent_stream() {
  int lowest = 0;
  int highest = 0;
  check_cuda(cudaDeviceGetStreamPriorityRange(&lowest, &highest), "a priority query");
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, highest),
             "stream creation");
  return {stream, cudaStreamDestroy};
}

void order(const Device& first, const Device& then, cudaEvent_t event) {
  check_cuda(cudaEventRecord(event, first.stream()), "event recording");
  check_cuda(cudaStreamWaitEvent(then.stream(), event), "waiting for an event");
}

}  // namespace

std::shared_ptr<SideStream> SideStream::create() {
  return std::shared_ptr<SideStream>(new SideStream());
}

SideStream::SideStream()
    : stream_(create_urgent_stream()), device_(Device::on_stream(stream_.get())) {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "event creation");
  event_.reset(event, cudaEventDestroy);
}

SideStream::~SideStream() {
  cudaStreamSynchronize(stream_.get());
}

void SideStream::start_after(const Device& main) const {
  order(main, device_, event_.get());
}

void SideStream::finish_before(const Device& main) const {
  order(device_, main, event_.get());
}

}  // namespace hastu
