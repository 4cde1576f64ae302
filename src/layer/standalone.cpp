#include "layer/standalone.h"

#include <fmt/format.h>

#include "core/error.h"
#include "core/portable.h"
#include "ops/checks.h"

namespace hastu::layer {
namespace {

using attention::Direction;

constexpr int64_t kAlignment = 256;

// Without a buffer it only counts the bytes.
class BumpAllocator {
 public:
  BumpAllocator() = default;
  BumpAllocator(const Device& device, const char* name, const Tensor& buffer)
      : name_(name), buffer_(buffer) {
    ops::check_dense(device, name, buffer, DType::kU8, {buffer.elements()});
  }

  Tensor take(DType dtype, const Shape& shape) {
    const Tensor counted(nullptr, dtype, shape);
    const int64_t begin = bytes_;
    bytes_ += round_up(static_cast<int64_t>(counted.bytes()), kAlignment);
    if (!buffer_.present()) return counted;
    if (bytes_ > buffer_.size(0)) {
      throw InputError(fmt::format("{} is too small: it has {} bytes", name_, buffer_.size(0)));
    }
    return {buffer_.data<std::byte>() + begin, dtype, shape};
  }
  Tensor take_bytes(size_t count) { return take(DType::kU8, {static_cast<int64_t>(count)}); }
  Allocate allocator() {
    return [this](DType dtype, const Shape& shape) { return take(dtype, shape); };
  }

  int64_t bytes() const { return bytes_; }

 private:
  const char* name_ = "";
  Tensor buffer_;
  int64_t bytes_ = 0;
};

// The memory of one pass.
struct Layout {
  Call call;
  Tensor gemm_workspace;
  Scratch scratch;
};

Layout lay_out(const Device& device, const Standalone& layer, Direction direction,
               BumpAllocator& workspace) {
  const int64_t rows = layer.input.size(0);
  BumpAllocator saved(device, "a layer's saved activations", layer.saved);
  Layout layout{
      .call = {layer.config, layer.weights, layer.batch, layer.input,
               Activations(layer.config, rows, saved.allocator(), workspace.allocator())}};
  const attention::Problem problem = attention_problem(layout.call);
  layout.call.schedule = workspace.take_bytes(attention::schedule_bytes(device, problem));
  layout.gemm_workspace = workspace.take_bytes(ops::Gemm::workspace_bytes(device));
  if (direction == Direction::kBackward) {
    layout.scratch = Scratch(layer.config, rows, workspace.allocator());
    layout.scratch.attention = workspace.take_bytes(attention::scratch_bytes(device, problem, {}));
  }
  return layout;
}

int64_t workspace_bytes(const Device& device, const Standalone& layer, Direction direction) {
  BumpAllocator counter;
  lay_out(device, layer, direction, counter);
  return counter.bytes();
}

// Lays the pass out in the workspace, and plans its attention.
Layout prepare(const Device& device, const Standalone& layer, Direction direction,
               const Tensor& workspace) {
  BumpAllocator pieces(device, "a layer's workspace", workspace);
  Layout layout = lay_out(device, layer, direction, pieces);
  attention::plan(device, attention_problem(layout.call), direction, layout.call.schedule);
  return layout;
}

}  // namespace

int64_t saved_row_bytes(const Config& config) {
  constexpr int64_t kRows = kAlignment;  // which leave no gaps between the pieces
  BumpAllocator saved;
  BumpAllocator temporary;
  const Activations counted(config, kRows, saved.allocator(), temporary.allocator());
  return saved.bytes() / kRows;
}

int64_t forward_workspace_bytes(const Device& device, const Standalone& layer) {
  return workspace_bytes(device, layer, Direction::kForward);
}

void forward(const Device& device, const Standalone& layer, const Tensor& workspace,
             const Tensor& out) {
  const Layout layout = prepare(device, layer, Direction::kForward, workspace);
  forward(device, ops::Gemm(device, layout.gemm_workspace), layout.call, out);
}

int64_t backward_workspace_bytes(const Device& device, const Standalone& layer) {
  return workspace_bytes(device, layer, Direction::kBackward);
}

void backward(const Device& device, const Standalone& layer, const Tensor& workspace,
              const Gradients& gradients) {
  const Layout layout = prepare(device, layer, Direction::kBackward, workspace);
  backward(device, ops::Gemm(device, layout.gemm_workspace), layout.call, layout.scratch,
           gradients);
}

}  // namespace hastu::layer
