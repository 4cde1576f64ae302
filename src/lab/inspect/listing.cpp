#include "lab/inspect/listing.h"

#include <algorithm>

#include "core/text.h"

namespace hastu::lab {
namespace {

// "REG:21 STACK:32 SHARED:2048 LOCAL:0 ..."
Resources parse_resources(std::string_view line) {
  const auto field = [&](std::string_view key) {
    return leading_integer(after(line, key)).value_or(0);
  };
  return {field("REG:"), field("SHARED:"), std::max(field("STACK:"), field("LOCAL:"))};
}

// The product of "Value: 0x80 0x1 0x1".
int parse_block_size(std::string_view line) {
  int threads = 1;
  for (; contains(line, "0x"); line = after(line, "0x")) {
    const int size = leading_integer(after(line, "0x"), 16).value_or(1);
    threads = std::min(threads * std::clamp(size, 1, kMostThreads), kMostThreads);
  }
  return threads;
}

}  // namespace

void ListingReader::add_line(std::string_view line) {
  line = trim(before(line, "\r"));
  if (line.starts_with("Fatbin ")) {
    end_module();
    if (line.starts_with("Fatbin elf")) ++cubins_;
  } else if (line.starts_with(".version") && !ptx_) {
    ptx_.emplace(sink_);
  } else if (ptx_) {
    ptx_->add_line(line);
  } else {
    add_cubin_line(line);
  }
}

void ListingReader::add_cubin_line(std::string_view line) {
  if (line.starts_with("/*")) {
    if (in_sass_) sass_.add_line(line);
  } else if (line.starts_with("Function : ")) {
    end_function();
    symbol_ = after(line, ": ");
    in_sass_ = true;
  } else if (line.starts_with("Function ")) {
    symbol_ = before(after(line, " "), ":");
  } else if (line.starts_with("REG:")) {
    kernel(symbol_).resources = parse_resources(line);
  } else if (line.starts_with("arch = ") || line.starts_with("code for ")) {
    arch_ = "sm_" + std::string(after(line, "sm_"));
  } else if (line.starts_with("64-bit ELF") || line.starts_with("64bit elf")) {
    if (arch_.empty()) arch_ = "sm_" + std::string(before(after(line, "sm="), ","));
    toolkit_ = before(after(line, "toolkit="), ",");
  } else if (line.starts_with(".nv.info.")) {
    symbol_ = after(line, ".nv.info.");
  } else if (line.starts_with("Attribute:")) {
    awaits_bound_ = line.ends_with("EIATTR_MAX_THREADS") || line.ends_with("EIATTR_REQNTID");
  } else if (awaits_bound_ && line.starts_with("Value:")) {
    launch_bounds_[symbol_] = parse_block_size(line);
  }
}

Kernel& ListingReader::kernel(std::string_view symbol) {
  const auto [entry, is_new] = indices_.emplace(symbol, kernels_.size());
  if (is_new) kernels_.push_back({.symbol = entry->first});
  return kernels_[entry->second];
}

void ListingReader::end_function() {
  if (std::exchange(in_sass_, false)) kernel(symbol_).summarise(sass_.finish());
}

void ListingReader::end_module() {
  end_function();
  for (Kernel& kernel : kernels_) {
    kernel.arch = arch_;
    kernel.toolkit = toolkit_;
    if (const auto bound = launch_bounds_.find(kernel.symbol); bound != launch_bounds_.end()) {
      kernel.block_threads = bound->second;
    }
    // From Hopper on, the figure of a kernel that has shared memory includes the system's KiB.
    if (kernel.resources && kernel.capability() >= 90 && kernel.resources->shared_bytes >= 1024) {
      kernel.resources->shared_bytes -= 1024;
    }
    sink_(kernel);
  }
  ptx_.reset();
  arch_.clear();
  toolkit_.clear();
  kernels_.clear();
  indices_.clear();
  launch_bounds_.clear();
}

void ListingReader::finish() {
  end_module();
}

}  // namespace hastu::lab
