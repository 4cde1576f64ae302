#include "core/micro_kernel.h"

#if defined(HASTU_WITH_LIBXSMM)
// Only libxsmm's code generator is linked. The whole library would open a lock file in /tmp and
// set up a registry of kernels at the start of every process.
#include <libxsmm_cpuid.h>
#include <libxsmm_generator.h>
#include <sys/mman.h>

#include <array>
#include <cstddef>
#include <optional>

#include "core/portable.h"
#endif

namespace hastu {

#if defined(HASTU_WITH_LIBXSMM)

namespace {

int instruction_set() {
  static const int found = libxsmm_cpuid();
  return found;
}

// A function for each number of rows and each depth. Their code is never unmapped.
class GeneratedKernel final : public MicroKernel {
 public:
  static std::optional<GeneratedKernel> generate(DType input_type) {
    const int needed = input_type == DType::kBF16 ? LIBXSMM_X86_AVX512_CPX : LIBXSMM_X86_AVX2;
    if (instruction_set() < needed) return std::nullopt;
    void* code =
        mmap(nullptr, kCodeBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED) return std::nullopt;
    GeneratedKernel kernel(input_type);
    if (kernel.write_functions(static_cast<std::byte*>(code)) &&
        mprotect(code, kCodeBytes, PROT_READ | PROT_EXEC) == 0) {
      return kernel;
    }
    munmap(code, kCodeBytes);
    return std::nullopt;
  }

  DType input_type() const override { return input_type_; }

  void multiply(int rows, int depth, const uint32_t* a, const uint32_t* b,
                float* out) const override {
    functions_[index_of(rows, depth)](b, a, out);
  }

 private:
  // libxsmm's matrices are column-major, so it computes out^T = b^T a^T.
  using Function = void (*)(const uint32_t* b, const uint32_t* a, float* out);

  static constexpr size_t kCodeBytes = size_t{1} << 21;  // only the pages written take memory
  static constexpr int kDepths = kMaxDepth / kDepthStep;

  explicit GeneratedKernel(DType input_type) : input_type_(input_type) {}

  static int index_of(int rows, int depth) {
    return (rows / kRowStep - 1) * kDepths + depth / kDepthStep - 1;
  }

  const libxsmm_gemm_descriptor* describe(int rows, int depth,
                                          libxsmm_descriptor_blob* storage) const {
    if (input_type_ == DType::kBF16) {
      return libxsmm_bsgemm_descriptor_init(storage, kColumns, rows, 2 * depth, kColumns, 2 * depth,
                                            kColumns, /*alpha=*/1, /*beta=*/0,
                                            LIBXSMM_GEMM_FLAG_VNNI_A, LIBXSMM_GEMM_PREFETCH_NONE);
    }
    return libxsmm_sgemm_descriptor_init(storage, kColumns, rows, depth, kColumns, depth, kColumns,
                                         /*alpha=*/1, /*beta=*/0, LIBXSMM_GEMM_FLAG_NONE,
                                         LIBXSMM_GEMM_PREFETCH_NONE);
  }

  bool write_functions(std::byte* code) {
    constexpr unsigned kMachineCode = 2;  // 0 and 1 are kinds of assembly text
    constexpr unsigned kCacheLineBytes = 64;
    size_t used = 0;
    for (int rows = kRowStep; rows <= kMaxRows; rows += kRowStep) {
      for (int depth = kDepthStep; depth <= kMaxDepth; depth += kDepthStep) {
        libxsmm_descriptor_blob storage{};
        libxsmm_generated_code function{.generated_code = code + used,
                                        .buffer_size = static_cast<unsigned>(kCodeBytes - used),
                                        .code_type = kMachineCode,
                                        .arch = static_cast<unsigned>(instruction_set())};
        libxsmm_generator_gemm_kernel(&function, describe(rows, depth, &storage));
        if (function.last_error != 0) return false;
        functions_[index_of(rows, depth)] = reinterpret_cast<Function>(code + used);
        used += round_up(function.code_size, kCacheLineBytes);
      }
    }
    return true;
  }

  DType input_type_;
  std::array<Function, kMaxRows / kRowStep * kDepths> functions_{};
};

template <DType kInputType>
const MicroKernel* generated_kernel() {
  // Never destroyed, since other threads may still multiply while the process exits.
  static const auto* const kernel = new std::optional(GeneratedKernel::generate(kInputType));
  return kernel->has_value() ? &**kernel : nullptr;
}

}  // namespace

const MicroKernel* micro_kernel(DType input_type) {
  return input_type == DType::kBF16 ? generated_kernel<DType::kBF16>()
                                    : generated_kernel<DType::kF32>();
}

// From Zen 4 on, AMD's bf16 dot product has twice the throughput of fp32. On Intel's recent Xeons
// it has less than fp32: their fast bf16 is AMX, for which libxsmm 1.17 has no code.
const MicroKernel* fastest_micro_kernel() {
  const MicroKernel* bf16 = __builtin_cpu_is("amd") ? micro_kernel(DType::kBF16) : nullptr;
  return bf16 != nullptr ? bf16 : micro_kernel(DType::kF32);
}

std::string cpu_gemm_description() {
  const MicroKernel* fastest = fastest_micro_kernel();
  if (fastest == nullptr) return "Eigen";
  if (fastest->input_type() == DType::kBF16) return "libxsmm AVX512-BF16";
  return instruction_set() >= LIBXSMM_X86_AVX512 ? "libxsmm AVX-512" : "libxsmm AVX2";
}

#else

const MicroKernel* micro_kernel(DType /*input_type*/) {
  return nullptr;
}

const MicroKernel* fastest_micro_kernel() {
  return nullptr;
}

std::string cpu_gemm_description() {
  return "Eigen";
}

#endif

}  // namespace hastu
