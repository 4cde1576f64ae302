#include "infer/cache/page_memory.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "core/build_switches.h"
#include "core/error.h"
#include "core/host_memory.h"

namespace hastu::infer {
namespace {

constexpr int kPageSizeStep = 32;
constexpr int kLargestPageSize = 1024;

// Attention counts a layer's rows of keys and values in 32 bits.
Pages::Tier tier_of(const Tensor& bytes, size_t page_bytes, int page_size) {
  const size_t most_pages = INT32_MAX / 4 / page_size;
  return {bytes.data<std::byte>(),
          static_cast<int>(std::min(bytes.bytes() / page_bytes, most_pages))};
}

}  // namespace

PageMemory::PageMemory(const Device& device, size_t device_bytes, size_t host_bytes, bool elastic)
    : arena_(device),
      elastic_(elastic && !device.is_cuda()),
      cpu_block_(elastic_ ? reserve_host(device_bytes) : nullptr),
      host_block_(allocate_host(device, host_bytes)),
      on_device_(elastic_
                     ? Tensor(cpu_block_.get(), DType::kU8, {static_cast<int64_t>(device_bytes)})
                     : arena_.zeros(DType::kU8, {static_cast<int64_t>(device_bytes)})),
      on_host_(host_block_.get(), DType::kU8, {static_cast<int64_t>(host_bytes)}) {
  device.synchronize();
}

bool PageMemory::may_use(size_t bytes) const {
  return !elastic_ || 3 * bytes <= host_free_bytes();
}

size_t page_bytes(const model::Model& model, int page_size) {
  if (page_size < 1 || page_size > kLargestPageSize || page_size % kPageSizeStep != 0) {
    throw InputError(fmt::format("the page size must be a multiple of {} up to {}, got {}",
                                 kPageSizeStep, kLargestPageSize, page_size));
  }
  const model::ModelConfig& config = model.config();
  return size_of(model.activation_type()) * config.early_layers() * 2 * page_size * config.heads *
         model::padded(config.head_dim);
}

size_t history_bytes(const model::Model& model, int page_size, int64_t events) {
  const model::ModelConfig& config = model.config();
  const auto read = static_cast<int32_t>(std::min<int64_t>(events, config.max_history));
  const size_t page = page_bytes(model, page_size);
  return page * ceil_div(config.layout().history_tokens(read), page_size);
}

Pages::Pages(std::shared_ptr<const PageMemory> memory, const model::Model& model, int page_size)
    : memory_(std::move(memory)),
      model_(model),
      page_shape_{2, page_size, model.config().heads, model::padded(model.config().head_dim)},
      layer_page_bytes_(static_cast<int64_t>(page_bytes(model, page_size)) /
                        model.config().early_layers()),
      device_(tier_of(memory_->on_device(), page_bytes(model, page_size), page_size)),
      host_(tier_of(memory_->on_host(), page_bytes(model, page_size), page_size)) {}

Tensor Pages::of_layer(int layer) const {
  Shape shape = page_shape_;
  shape.insert(shape.begin(), device_.pages);
  return {device_.data + layer_page_bytes_ * device_.pages * layer, model_.activation_type(),
          shape};
}

void Pages::move(Move move, PageIds from, PageIds to) const {
  Transfer transfer{device_, host_, model_.config().early_layers(), layer_page_bytes_};
  if (move == Move::kToDevice) std::swap(transfer.from, transfer.to);
  if constexpr (kWithCuda) {
    if (model_.device().is_cuda()) return gpu::move_pages(model_.device(), transfer, from, to);
  }
  for (int layer = 0; layer < transfer.layers; ++layer) {
    for (size_t index = 0; index < from.size(); ++index) {
      std::memcpy(transfer.page(transfer.to, layer, to[index]),
                  transfer.page(transfer.from, layer, from[index]), transfer.bytes);
    }
  }
}

}  // namespace hastu::infer
