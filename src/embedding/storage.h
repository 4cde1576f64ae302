// What is behind a Table: its memory.
#pragma once

#include <memory>

#include "core/memory.h"
#include "core/side_stream.h"
#include "embedding/config.h"
#include "embedding/kernels/prefetch.h"
#include "embedding/kernels/table_view.h"

namespace hastu::embedding {

int32_t record_floats(const TableConfig& config);

struct Storage {
  Storage(const Device& on, const TableConfig& table_config, int64_t device_rows);

  bool has_counters() const { return config.admission_threshold > 1; }
  bool has_host_tier() const { return view.rows.host != nullptr; }

  // Queues the removal of every key, and of every move in flight.
  void clear();

  // These wait for the device.
  template <class T>
  std::vector<T> fetch(const T* from, size_t count) const {
    std::vector<T> values(count);
    device.copy(values.data(), from, count * sizeof(T));
    device.synchronize();
    return values;
  }
  template <class T>
  T fetch(const T* from) const {
    return fetch(from, 1)[0];
  }
  template <class T>
  void send(const T* values, size_t count, T* to) const {
    device.copy(to, values, count * sizeof(T));
    device.synchronize();
  }

  Device device;
  TableConfig config;
  uint64_t identity = 0;  // differs between tables, and changes when keys lose their slots at once
  Arena arena;
  std::shared_ptr<void> host_memory;
  TableView view{};

  // For the host tier. The stream is last, so that its copies end before the memory is freed.
  Migration migration{};
  int32_t* block_counts = nullptr;
  std::shared_ptr<SideStream> side;
};

}  // namespace hastu::embedding
