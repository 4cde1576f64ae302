// The memory of the cache's pages: on the device, and in a second tier on the host.
#pragma once

#include <memory>

#include "core/memory.h"
#include "infer/cache/page_cache.h"
#include "model/model.h"

namespace hastu::infer {

// Mere bytes, so that a new model can take them over from the old one.
class PageMemory {
 public:
  // On the CPU, an `elastic` one takes its memory as it is used. It stops at a quarter of what
  // would be free without it, so that any number of them fit on a machine.
  PageMemory(const Device& device, size_t device_bytes, size_t host_bytes, bool elastic = false);

  bool may_use(size_t bytes) const;                       // of on_device()
  const Tensor& on_device() const { return on_device_; }  // U8
  const Tensor& on_host() const { return on_host_; }

 private:
  Arena arena_;
  bool elastic_;
  std::shared_ptr<void> cpu_block_, host_block_;
  Tensor on_device_, on_host_;
};

// Of `page_size` tokens' keys and values, in all the layers. Throws InputError for a size that
// attention does not take.
size_t page_bytes(const model::Model& model, int page_size);

// Of the pages for a history of so many events, or of as many as the model reads.
size_t history_bytes(const model::Model& model, int page_size, int64_t events);

// That memory cut into one model's pages: [layers, pages, 2, page size, heads, head].
class Pages {
 public:
  Pages(std::shared_ptr<const PageMemory> memory, const model::Model& model, int page_size);

  int page_size() const { return static_cast<int>(page_shape_[1]); }
  int device_pages() const { return device_.pages; }
  int host_pages() const { return host_.pages; }
  Tensor of_layer(int layer) const;
  bool may_use(int pages) const {
    return memory_->may_use(layer_page_bytes_ * model_.config().early_layers() * pages);
  }

  void move(Move move, PageIds from, PageIds to) const;  // queued on the model's device

  struct Tier {
    std::byte* data;
    int pages;
  };
  struct Transfer {
    Tier from, to;
    int layers;
    int64_t bytes;  // of a page in one layer

    HASTU_HOST_DEVICE std::byte* page(Tier tier, int layer, int id) const {
      return tier.data + (int64_t{layer} * tier.pages + id) * bytes;
    }
  };

 private:
  std::shared_ptr<const PageMemory> memory_;
  const model::Model& model_;
  Shape page_shape_;
  int64_t layer_page_bytes_;
  Tier device_, host_;
};

namespace gpu {
void move_pages(const Device& device, const Pages::Transfer& transfer, PageIds from, PageIds to);
}

}  // namespace hastu::infer
