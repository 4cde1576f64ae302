// --device and --kernel, as every command that computes takes them.
#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "core/device.h"
#include "core/error.h"

namespace hastu::cli {

class DeviceOptions {
 public:
  void add_to(CLI::App& command) {
    command.add_option("--device", device_, "Where to compute")
        ->check(CLI::IsMember({"cuda", "cpu"}))
        ->capture_default_str();
    command.add_option("--kernel", kernel_, "Attention kernels (default: the GPU's own)")
        ->check(CLI::IsMember({"sm80", "sm80-small", "sm90"}));
  }

  bool is_cuda() const { return device_ == "cuda"; }

  // Call it first, so that a missing GPU stops the command before any work.
  Device open() const {
    if (!is_cuda()) {
      if (!kernel_.empty())
        throw InputError("{} needs {}", option("kernel", kernel_), option("device", "cuda"));
      return Device::cpu();
    }
    if (kernel_.empty()) return Device::cuda();
    return Device::cuda(kernel_named(kernel_));
  }

 private:
  std::string device_ = "cuda";
  std::string kernel_;
};

// --dtype, for the commands that run attention alone.
class TypeOption {
 public:
  void add_to(CLI::App& command, const std::vector<std::string>& names = {"bf16", "fp16"}) {
    command.add_option("--dtype", name_, "The type on a GPU (default: bf16); the CPU uses fp32")
        ->check(CLI::IsMember(names));
  }

  DType on(const Device& device) const {
    if (name_.empty()) return device.activation_type();
    if (!device.is_cuda())
      throw InputError("{} needs {}", option("dtype", name_), option("device", "cuda"));
    if (name_ == "e4m3") return DType::kE4M3;
    return name_ == "fp16" ? DType::kF16 : DType::kBF16;
  }

 private:
  std::string name_;
};

}  // namespace hastu::cli
