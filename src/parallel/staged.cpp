#include "core/memory.h"
#include "parallel/gpu.h"

namespace hastu::parallel {
namespace {

class StagedCommunicator final : public Communicator {
 public:
  StagedCommunicator(HostCommunicator& host, Device device)
      : Communicator(host.rank(), host.size()), host_(host), device_(std::move(device)) {}

  void start_all_reduce(const Tensor& values) override {
    if (values.dtype() == DType::kI32 || values.dtype() == DType::kI64) {
      std::vector<std::byte> bytes = download<std::byte>(device_, values);
      host_.all_reduce(Tensor(bytes.data(), values.dtype(), values.shape()));
      return upload(device_, bytes, values);
    }
    std::vector<float> floats = download_floats(device_, values);
    host_.all_reduce(Tensor(floats.data(), DType::kF32, values.shape()));
    upload_floats(device_, floats, values);
  }

  void finish() override {}

  void all_to_all(const RankBuffers& out, const RankBuffers& in) override {
    std::vector<std::vector<std::byte>> sent(size()), received(size());
    for (int other = 0; other < size(); ++other) {
      sent[other].resize(out[other].size());
      received[other].resize(in[other].size());
      device_.copy(sent[other].data(), out[other].data(), out[other].size());
    }
    device_.synchronize();
    host_.all_to_all({sent.begin(), sent.end()}, {received.begin(), received.end()});
    for (int other = 0; other < size(); ++other) {
      device_.copy(in[other].data(), received[other].data(), in[other].size());
    }
    device_.synchronize();
  }

 private:
  HostCommunicator& host_;
  Device device_;
};

}  // namespace

std::unique_ptr<Communicator> staged_communicator(HostCommunicator& host, const Device& device) {
  return std::make_unique<StagedCommunicator>(host, device);
}

}  // namespace hastu::parallel
