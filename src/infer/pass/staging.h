// All the lists of a pass, end to end in one pinned buffer, so that they are one upload.
#pragma once

#include <memory>
#include <span>

#include "core/error.h"
#include "core/host_memory.h"
#include "core/memory.h"
#include "core/portable.h"

namespace hastu::infer {

template <class T>
struct Staged {
  std::span<T> host;
  T* device = nullptr;  // after upload()
};

inline Tensor tensor_of(const Staged<int32_t>& list) {
  return {list.device, DType::kI32, {std::ssize(list.host)}};
}

class Staging {
 public:
  static constexpr size_t kAlignment = 16;

  Staging(Arena& arena, size_t bytes)
      : device_(arena.device()),
        bytes_(bytes),
        on_host_(allocate_host(device_, bytes)),
        on_device_(device_.is_cuda() ? arena.zeros(DType::kU8, {static_cast<int64_t>(bytes)}).data()
                                     : on_host_.get()) {}

  // After restart(), the same calls give the same addresses, which a graph can therefore hold.
  void restart() { used_ = 0; }
  template <class T>
  Staged<T> take(size_t count) {
    const size_t first = used_;
    used_ += round_up(count * sizeof(T), kAlignment);
    if (used_ > bytes_) throw Error("a pass has more lists than its memory was planned for");
    const auto at = [&](void* base) {
      return reinterpret_cast<T*>(static_cast<std::byte*>(base) + first);
    };
    return {{at(on_host_.get()), count}, at(on_device_)};
  }

  // Does not wait, so the lists must stay as they are until the device is synchronised.
  void upload() const {
    if (device_.is_cuda()) device_.copy(on_device_, on_host_.get(), used_);
  }

 private:
  Device device_;
  size_t bytes_;
  std::shared_ptr<void> on_host_;
  void* on_device_;
  size_t used_ = 0;
};

}  // namespace hastu::infer
