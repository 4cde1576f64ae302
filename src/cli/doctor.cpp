// hastu doctor: checks the build and the machine, and suggests cures.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "attention/attention.h"
#include "bench/cross_check.h"
#include "cli/commands.h"
#include "core/architectures.h"
#include "core/build_switches.h"
#include "core/device.h"
#include "core/error.h"
#include "core/json.h"
#include "core/memory.h"
#include "core/micro_kernel.h"
#include "core/runtime.h"
#include "core/text.h"
#include "core/version.h"
#include "ops/gemm/gemm.h"

namespace hastu::cli {
namespace {

struct Finding {
  // A warning limits what hastu can do here; a failure is something that should work and does not.
  enum class Status { kOk, kWarning, kFailed };

  std::string name;
  std::string detail;
  Status status = Status::kOk;
  std::string cure;
};

struct Diagnosis {
  std::vector<Finding> findings;
  std::optional<Kernel> kernel;  // what `--device cuda` would run, if it works
};

using Status = Finding::Status;

constexpr size_t kGibibyte = size_t{1} << 30;
constexpr int kRows = 8;  // of the trial's matrices
constexpr int kWidth = 64;

[[maybe_unused]] std::string cuda_version(int number) {
  return fmt::format("{}.{}", number / 1000, number % 1000 / 10);
}

// The first line of a kernel status file that starts with `key`, after its colon.
std::optional<std::string> status_field(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const size_t colon = line.find(": ");
    if (line.starts_with(key) && colon != std::string::npos) return line.substr(colon + 2);
  }
  return std::nullopt;
}

bool has_nvidia_driver() {
  std::error_code ignored;
  return std::filesystem::exists("/proc/driver/nvidia/version", ignored) ||
         std::filesystem::exists("/dev/nvidiactl", ignored);
}

Finding check_build() {
  std::string devices = "CPU only";
  if (kWithCuda) {
    devices = fmt::format("CPU and CUDA, for sm_{}", fmt::join(built_capabilities(), " and sm_"));
  }
  if (kA100Only) devices = "CPU and CUDA, for the A100 only";
  return {"build", fmt::format("hastu {}, {}", version(), devices)};
}

Finding check_memory(std::string name, const Device& device, std::string cure) {
  const size_t free = device.free_bytes();
  Finding finding{std::move(name), byte_size(static_cast<double>(free)) + " free"};
  if (free < kGibibyte) {
    finding.status = Status::kWarning;
    finding.cure = std::move(cure);
  }
  return finding;
}

Finding check_cpu_gemm() {
  Finding finding{"cpu gemm", cpu_gemm_description()};
  if (micro_kernel(DType::kF32) == nullptr) {
    finding.status = Status::kWarning;
    finding.cure =
        "libxsmm is faster: it needs libxsmm-dev 1.17 at build time, an x86-64 processor with "
        "AVX2, and a system that allows generated code";
  }
  return finding;
}

// Runs a GEMM and causal attention on constant inputs, whose results have a closed form.
void run_trial(const Device& device) {
  Arena arena(device);
  const auto filled = [&](const Shape& shape, float value) {
    const Tensor tensor = arena.zeros(device.activation_type(), shape);
    upload_floats(device, std::vector<float>(tensor.elements(), value), tensor);
    return tensor;
  };
  const Tensor product = filled({kRows, kWidth}, NAN);
  const ops::Gemm gemm(arena);
  gemm({.a = filled({kRows, kWidth}, 0.125F),
        .b = filled({kWidth, kWidth}, 0.03125F),
        .out = product});

  const Tensor quarters = product.reshape({kRows, 1, kWidth});
  const Tensor offsets = arena.zeros(DType::kI32, {2});
  upload(device, std::vector<int32_t>{0, kRows}, offsets);
  const attention::Problem problem{.q = quarters,
                                   .k = quarters,
                                   .v = quarters,
                                   .query_offsets = offsets,
                                   .key_offsets = offsets,
                                   .max_query_length = kRows,
                                   .max_key_length = kRows};
  const Tensor schedule =
      arena.zeros(DType::kU8, {static_cast<int64_t>(attention::schedule_bytes(device, problem))});
  const Tensor out = filled(quarters.shape(), NAN);
  attention::plan(device, problem, attention::Direction::kForward, schedule);
  attention::forward(device, problem, schedule, out);

  const float score = kWidth * 0.25F * 0.25F;
  const float per_key = 0.25F * score / (1 + std::exp(-score));
  const std::vector<float> values = download_floats(device, out);
  for (size_t index = 0; index < values.size(); ++index) {
    const size_t keys = index / kWidth + 1;
    const float expected = static_cast<float>(keys) * per_key;
    if (!(std::abs(values[index] - expected) <= 0.02F * expected)) {
      throw Error(fmt::format("attention gave {} in place of {}", values[index], expected));
    }
  }
}

Finding check_computation(std::string name, const Device& device, std::string cure) {
  try {
    run_trial(device);
    return {std::move(name), "a matrix product and attention are right on " + device.description()};
  } catch (const Error& error) {
    return {std::move(name), error.what(), Status::kFailed, std::move(cure)};
  }
}

Finding check_models(const Device& gpu) {
  try {
    const bench::CrossCheck check = bench::check_against_cpu(gpu);
    return {"gpu models",
            fmt::format(
                "{} models agree with the CPU: gradients within {:.1f}%, answers within {:.1f}%",
                check.models, 100 * check.gradients, 100 * check.answers)};
  } catch (const Error& error) {
    return {"gpu models", error.what(), Status::kFailed,
            "do not trust this GPU's results: pass --device cpu, and report this output"};
  }
}

std::string cure_for_missing_gpu() {
  if (!has_nvidia_driver()) {
    return "no NVIDIA driver is loaded: install one if there is a GPU (a container needs --gpus "
           "all), or pass --device cpu";
  }
  if (!kWithCuda) return "there is an NVIDIA driver: run `make cuda` and use build/cuda/hastu";
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    return fmt::format("CUDA_VISIBLE_DEVICES is \"{}\": unset it, or name a GPU in it", visible);
  }
  return "check that nvidia-smi lists the GPU, with a CUDA version as new as this build's toolkit; "
         "if not, update the driver";
}

// Adds what is known about the GPU, and returns it if hastu can use it.
std::optional<Device> open_gpu(std::vector<Finding>& findings) {
  std::string problem = "this build has no CUDA support";
  if constexpr (kWithCuda) {
    std::optional<GpuInfo> gpu;
    try {
      gpu = runtime::current_gpu();
      findings.push_back(
          {"gpu", fmt::format("{}, compute capability {}.{}, {} SMs, {}", gpu->name,
                              gpu->capability / 10, gpu->capability % 10, gpu->multiprocessors,
                              byte_size(static_cast<double>(gpu->memory_bytes)))});
      findings.push_back({"driver", fmt::format("supports CUDA {}; hastu was built with {}",
                                                cuda_version(gpu->driver_version),
                                                cuda_version(gpu->runtime_version))});
      Device device = Device::cuda();
      findings.push_back({"kernels", std::string(name_of(device.kernel()))});
      findings.push_back(check_memory("gpu memory", device,
                                      "see in nvidia-smi what holds it, or choose another GPU with "
                                      "CUDA_VISIBLE_DEVICES"));
      return device;
    } catch (const Error& error) {
      problem = error.what();
    }
    if (gpu) {
      findings.push_back({"kernels", problem, Status::kWarning,
                          "choose another GPU with CUDA_VISIBLE_DEVICES, or pass --device cpu"});
      return std::nullopt;
    }
  }
  findings.push_back({"gpu", problem, Status::kWarning, cure_for_missing_gpu()});
  return std::nullopt;
}

Diagnosis diagnose() {
  const Device cpu = Device::cpu();
  Diagnosis diagnosis{{
      check_build(),
      {"cpu", status_field("/proc/cpuinfo", "model name").value_or("unknown model")},
      check_cpu_gemm(),
      check_memory("memory", cpu, "close other programs, or raise the container's memory limit"),
      check_computation("cpu test", cpu, "rebuild on this machine with `make clean cpu`"),
  }};
  if (const std::optional<Device> gpu = open_gpu(diagnosis.findings)) {
    std::vector<Finding>& findings = diagnosis.findings;
    findings.push_back(check_computation("gpu test", *gpu, "check nvidia-smi for faults"));
    if (findings.back().status == Status::kOk) findings.push_back(check_models(*gpu));
    if (findings.back().status == Status::kOk) diagnosis.kernel = gpu->kernel();
  }
  return diagnosis;
}

const char* status_name(const Finding& finding) {
  return std::array{"ok", "warning", "failed"}[static_cast<size_t>(finding.status)];
}

void print_diagnosis(const Diagnosis& diagnosis) {
  for (const Finding& finding : diagnosis.findings) {
    std::cout << fmt::format("{:<9}{:<12}{}\n", status_name(finding), finding.name, finding.detail);
    if (!finding.cure.empty()) std::cout << fmt::format("{:<21}-> {}\n", "", finding.cure);
  }
  std::cout << (diagnosis.kernel ? "\nhastu will run on the GPU.\n"
                                 : "\nhastu cannot use a GPU here: pass --device cpu.\n");
}

void print_diagnosis_json(const Diagnosis& diagnosis) {
  Json checks = Json::array();
  for (const Finding& finding : diagnosis.findings) {
    checks.push_back({{"name", finding.name},
                      {"status", status_name(finding)},
                      {"detail", finding.detail},
                      {"cure", finding.cure.empty() ? Json() : Json(finding.cure)}});
  }
  const Json report{{"version", version()},
                    {"device", diagnosis.kernel ? "cuda" : "cpu"},
                    {"kernel", diagnosis.kernel ? Json(name_of(*diagnosis.kernel)) : Json()},
                    {"checks", checks}};
  std::cout << report.dump() << '\n';
}

}  // namespace

void add_doctor(CLI::App& app) {
  const auto json = std::make_shared<bool>(false);
  CLI::App& command =
      *app.add_subcommand("doctor", "Check this build and machine, and suggest cures");
  command.add_flag("--json", *json, "Print the result as JSON");
  command.footer(
      "Having no usable GPU is a warning. The exit status is 1 only if a test computation "
      "fails.\n\n"
      "Example:\n  hastu doctor");
  command.callback([json] {
    const Diagnosis diagnosis = diagnose();
    (*json ? print_diagnosis_json : print_diagnosis)(diagnosis);
    if (std::ranges::count(diagnosis.findings, Finding::Status::kFailed, &Finding::status) > 0) {
      throw Error("a check failed");
    }
  });
}

}  // namespace hastu::cli
