// The host's memory: how much this process has and can still get, and blocks for a device's use.
#pragma once

#include <cstddef>
#include <memory>

#include "core/device.h"

namespace hastu {

// The least of what the system has available and what a container's limit leaves.
size_t host_free_bytes();
size_t host_resident_bytes();

// Uninitialised, or null when memory is short. For a GPU it is pinned, and kernels reach it by the
// same address.
std::shared_ptr<void> try_allocate_host(const Device& device, size_t bytes);
std::shared_ptr<void> allocate_host(const Device& device, size_t bytes);  // zeros, or OutOfMemory

// Zeros that take no memory until they are written.
std::shared_ptr<void> reserve_host(size_t bytes);

}  // namespace hastu
