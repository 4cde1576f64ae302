#include "bench/breakdown.h"

#include <algorithm>
#include <functional>
#include <map>

namespace hastu::bench {
namespace {

// Without the return type, the parameters and our namespace, which distinguish nothing.
std::string shortened(std::string name) {
  constexpr size_t kLongest = 160;  // CUTLASS's have thousands of characters
  for (const std::string_view noise : {"(anonymous namespace)::", "hastu::", "void "}) {
    for (size_t at = 0; (at = name.find(noise, at)) != std::string::npos;) {
      name.erase(at, noise.size());
    }
  }
  int depth = 0;
  const auto parameters = std::ranges::find_if(name, [&](char letter) {
    depth += (letter == '<' ? 1 : 0) - (letter == '>' ? 1 : 0);
    return letter == '(' && depth == 0;
  });
  name.resize(std::min<size_t>(parameters - name.begin(), kLongest));
  return name;
}

}  // namespace

Part part_of(std::string_view kernel_name) {
  const auto has = [&](std::initializer_list<std::string_view> marks) {
    return std::ranges::any_of(marks, [&](std::string_view mark) {
      return kernel_name.find(mark) != std::string_view::npos;
    });
  };
  if (has({"softmax_pass"})) return kGemm;  // though its arguments are of attention's types
  if (has({"hastu::attention::"})) return kAttention;
  // The tables and their sort, the batch's keys, and ops/embedding.cu.
  if (has({"hastu::embedding::", "cub::", "assemble_kernel", "Renumbering", "ListedRows",
           ")::Forward", ")::Backward"})) {
    return kEmbedding;
  }
  if (has({"nvjet", "gemm", "gemv", "cublas", "cutlass::Kernel", "splitK", "normed_linear"})) {
    return kGemm;
  }
  return kElementWise;
}

Breakdown break_down(std::vector<KernelRun> runs, int steps) {
  Breakdown result;
  if (runs.empty()) return result;
  std::ranges::sort(runs, {}, &KernelRun::end);
  const auto a_step = [&](int64_t nanoseconds) {
    return static_cast<double>(nanoseconds) * 1e-9 / steps;
  };

  std::map<std::string, KernelTime> by_name;
  int64_t previous_end = runs.front().start;
  for (const KernelRun& run : runs) {
    const int64_t start = std::max(run.start, previous_end);
    result.seconds[kIdle] += a_step(start - previous_end);
    by_name[run.name].seconds += a_step(run.end - start);
    by_name[run.name].calls += 1;
    previous_end = run.end;
  }

  result.kernels.reserve(by_name.size());
  for (const auto& [name, time] : by_name) {
    result.kernels.push_back({shortened(name), part_of(name), time.seconds, time.calls / steps});
    result.seconds[part_of(name)] += time.seconds;
  }
  std::ranges::sort(result.kernels, std::greater(), &KernelTime::seconds);
  return result;
}

}  // namespace hastu::bench
