// cuBLAS is column-major, so it reads each of our matrices as its transpose. We ask it for
// out^T = b^T a^T: its A is our b, and its B is our a.

#include "ops/gemm/gemm_cuda.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <type_traits>

#include "core/cuda_check.h"
#include "core/error.h"
#include "core/portable.h"
#include "ops/gemm/cublas_library.h"

namespace hastu::ops {
namespace {

// A caller whose batches all differ in size would otherwise gather plans without end.
constexpr size_t kMostPlans = 4096;

void check_cublas(cublasStatus_t status, const char* what) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw Error(fmt::format("cuBLASLt error in {}: {}", what,
                            HASTU_CUBLAS(cublasLtGetStatusString)(status)));
  }
}

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

template <class Handle, class Create, class... Arguments>
Owned<Handle> create(Create construct, cublasStatus_t (*destroy)(Handle), Arguments... arguments) {
  Handle handle = nullptr;
  check_cublas(construct(&handle, arguments...), "its set-up");
  return {handle, destroy};
}

cudaDataType type_of(const Tensor& matrix) {
  if (matrix.dtype() == DType::kF32) return CUDA_R_32F;
  return matrix.dtype() == DType::kF16 ? CUDA_R_16F : CUDA_R_16BF;
}

Owned<cublasLtMatrixLayout_t> layout_of(const Tensor& matrix) {
  return create(HASTU_CUBLAS(cublasLtMatrixLayoutCreate), HASTU_CUBLAS(cublasLtMatrixLayoutDestroy),
                type_of(matrix), matrix.size(1), matrix.size(0), matrix.stride(0));
}

template <class T>
void set(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t attribute, T value) {
  check_cublas(HASTU_CUBLAS(cublasLtMatmulDescSetAttribute)(
                   operation, attribute, static_cast<const void*>(&value), sizeof(value)),
               "a GEMM's description");
}

template <class T>
void set(cublasLtMatmulPreference_t preference, cublasLtMatmulPreferenceAttributes_t attribute,
         T value) {
  check_cublas(HASTU_CUBLAS(cublasLtMatmulPreferenceSetAttribute)(preference, attribute, &value,
                                                                  sizeof(value)),
               "a GEMM's preferences");
}

bool splits_depth(const cublasLtMatmulHeuristicResult_t& candidate) {
  int32_t pieces = 1;
  size_t written = 0;
  return HASTU_CUBLAS(cublasLtMatmulAlgoConfigGetAttribute)(
             &candidate.algo, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, &pieces, sizeof(pieces), &written) ==
             CUBLAS_STATUS_SUCCESS &&
         pieces != 0 && pieces != 1;
}

// Without an addend cuBLAS still wants a matrix there, which it does not read.
const Tensor& addend_of(const GemmProblem& problem) {
  return problem.addend.present() ? problem.addend : problem.out;
}

}  // namespace

class CublasGemm {
 public:
  CublasGemm() : handle_(create(HASTU_CUBLAS(cublasLtCreate), HASTU_CUBLAS(cublasLtDestroy))) {}

  void multiply(const Device& device, const GemmProblem& problem, const Tensor& workspace) {
    const std::scoped_lock lock(mutex_);
    const Plan& plan = plan_for(device, problem);
    if (problem.bias.present()) {
      set(plan.operation.get(), CUBLASLT_MATMUL_DESC_BIAS_POINTER, problem.bias.data());
    }
    const float alpha = 1;
    const float beta = problem.addend.present() ? 1 : 0;
    check_cublas(HASTU_CUBLAS(cublasLtMatmul)(
                     handle_.get(), plan.operation.get(), &alpha, problem.b.data(), plan.b.get(),
                     problem.a.data(), plan.a.get(), &beta, addend_of(problem).data(),
                     plan.addend.get(), problem.out.data(), plan.out.get(), &plan.algorithm,
                     workspace.data(), workspace.bytes(), device.stream()),
                 "a matrix product");
  }

 private:
  struct Plan {
    Owned<cublasLtMatmulDesc_t> operation;
    Owned<cublasLtMatrixLayout_t> a, b, addend, out;
    cublasLtMatmulAlgo_t algorithm;
  };
  using Signature = std::array<int64_t, 12>;

  const Plan& plan_for(const Device& device, const GemmProblem& problem) {
    const Signature signature{problem.out.size(0),
                              problem.out.size(1),
                              problem.depth(),
                              problem.a.stride(0),
                              problem.b.stride(0),
                              addend_of(problem).stride(0),
                              problem.out.stride(0),
                              problem.transpose_a,
                              problem.transpose_b,
                              problem.bias.present(),
                              static_cast<int64_t>(problem.a.dtype()),
                              static_cast<int64_t>(problem.out.dtype())};
    if (const auto known = plans_.find(signature); known != plans_.end()) return known->second;
    if (plans_.size() == kMostPlans) plans_.clear();

    Plan plan{create(HASTU_CUBLAS(cublasLtMatmulDescCreate),
                     HASTU_CUBLAS(cublasLtMatmulDescDestroy), CUBLAS_COMPUTE_32F, CUDA_R_32F),
              layout_of(problem.a), layout_of(problem.b), layout_of(addend_of(problem)),
              layout_of(problem.out)};
    cublasLtMatmulDesc_t operation = plan.operation.get();
    set(operation, CUBLASLT_MATMUL_DESC_TRANSA, problem.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(operation, CUBLASLT_MATMUL_DESC_TRANSB, problem.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (problem.bias.present()) {
      set(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
      set(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, problem.bias.data());
    }
    plan.algorithm = choose_algorithm(device, problem, plan);
    return plans_.emplace(signature, std::move(plan)).first->second;
  }

  cublasLtMatmulAlgo_t choose_algorithm(const Device& device, const GemmProblem& problem,
                                        const Plan& plan) const {
    const auto preference = create(HASTU_CUBLAS(cublasLtMatmulPreferenceCreate),
                                   HASTU_CUBLAS(cublasLtMatmulPreferenceDestroy));
    set(preference.get(), CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
        static_cast<uint64_t>(Gemm::workspace_bytes(device)));
    for (const auto alignment :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      set(preference.get(), alignment, uint32_t{16});
    }
    // The pieces of a split depth are summed in fp32, not in the output's type.
    set(preference.get(), CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
        uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});

    std::array<cublasLtMatmulHeuristicResult_t, 8> candidates{};
    int count = 0;
    const cublasStatus_t status = HASTU_CUBLAS(cublasLtMatmulAlgoGetHeuristic)(
        handle_.get(), plan.operation.get(), plan.b.get(), plan.a.get(), plan.addend.get(),
        plan.out.get(), preference.get(), candidates.size(), candidates.data(), &count);
    if (status != CUBLAS_STATUS_SUCCESS || count == 0) {
      throw Error(
          fmt::format("cuBLASLt has no algorithm for a {} product of shape {}, depth {} ({})",
                      name_of(problem.out.dtype()), to_string(problem.out.shape()), problem.depth(),
                      HASTU_CUBLAS(cublasLtGetStatusString)(status)));
    }

    // A small, deep problem, such as a narrow weight's gradient, leaves most of the GPU idle unless
    // its depth is split. Otherwise cuBLAS's first choice stands.
    const int64_t tiles = ceil_div(problem.out.size(0), 64) * ceil_div(problem.out.size(1), 64);
    if (4 * tiles <= device.gpu().multiprocessors && problem.depth() >= 4096) {
      const auto end = candidates.begin() + count;
      const auto split = std::find_if(candidates.begin(), end, splits_depth);
      if (split != end) return split->algo;
    }
    return candidates[0].algo;
  }

  std::mutex mutex_;
  Owned<cublasLtHandle_t> handle_;
  std::map<Signature, Plan> plans_;
};

CublasGemm& cublas_gemm_of_current_gpu() {
  static std::mutex mutex;
  // Never destroyed: at exit CUDA may have shut down first.
  static auto& of_gpu = *new std::map<int, CublasGemm>();
  int index = 0;
  check_cuda(cudaGetDevice(&index), "a device query");
  const std::scoped_lock lock(mutex);
  return of_gpu[index];
}

void multiply(CublasGemm& cublas, const Device& device, const GemmProblem& problem,
              const Tensor& workspace) {
  cublas.multiply(device, problem, workspace);
}

}  // namespace hastu::ops
