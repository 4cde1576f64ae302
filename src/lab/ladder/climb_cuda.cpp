#include "lab/ladder/climb.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "core/build_switches.h"
#include "core/stopwatch.h"
#include "gpu/normal_fill.h"
#include "gpu/timing.h"
#include "lab/feature.h"
#include "lab/ladder/cudnn.h"
#include "lab/ladder/rungs.h"
#include "lab/ladder/tensors.h"
#include "ops/gemm/gemm.h"

namespace hastu::lab::ladder {
namespace {

constexpr double kSecondsForReplays = 0.3;  // so that slow rungs get fewer

template <class Problem>
struct Step {
  const char* name;
  const char* adds;
  std::optional<Feature> feature;
  void (*run)(const Device&, const Problem&) = nullptr;  // null if this GPU cannot run it
};

template <class Problem>
std::vector<Step<Problem>> steps_on(const Device& device) {
  constexpr bool kIsGemm = std::is_same_v<Problem, Gemm>;
  std::vector<Step<Problem>> steps{
      {"naive", "nothing: a warp a result, from global memory", {}, run_naive},
      {"tiled", "tiles in shared memory and in registers", {}, run_tiled},
      {"mma.sync", "tensor cores, fed by ldmatrix", Feature::kMmaSync, run_mma_sync},
      {"cp.async", "copies that overlap the arithmetic", Feature::kCpAsync, run_cp_async},
      {"TMA", "copies that one thread starts", Feature::kTma},
      {"wgmma", "warpgroup MMAs from shared memory", Feature::kWgmma},
      {"specialised", "a loading warp, persistent blocks, overlapped steps", Feature::kSetmaxnreg},
      {"multicast", "one fetch for the two blocks of a cluster", Feature::kMulticast},
      {"FP8", "e4m3 inputs", Feature::kFp8}};
  if constexpr (kWithSm90) {
    if (device.gpu().capability == 90) {
      steps[4].run = run_tma;
      steps[5].run = run_wgmma;
      steps[6].run = run_specialised;
      if constexpr (kIsGemm) steps[7].run = run_multicast;
      steps[8].run = run_fp8;
    }
  }
  if (!kIsGemm) steps.erase(steps.begin() + 7);
  return steps;
}

// Checks and times one way to fill `out`.
class Judge {
 public:
  Judge(Arena& arena, const Tensor& out)
      : device_(arena.device()), out_(out), expected_(arena.zeros(DType::kF32, out.shape())) {}

  template <class Problem>
  void expect(Problem problem) const {
    problem.out = expected_;
    run_naive(device_, problem);
  }

  void measure(Rung& rung, const std::function<void()>& work) const {
    device_.fill_bytes(out_.data(), 0xff, out_.bytes());  // NaN, so that a missed number shows
    work();
    rung.error = relative_error(device_, out_, expected_);
    const std::function<void()> graph[] = {device_.capture(work)};
    const Stopwatch once;
    graph[0]();
    device_.synchronize();
    const double replays =
        std::clamp<double>(kSecondsForReplays / once.seconds(), 3, kTimedReplays);
    rung.seconds = summarise(time_with_events(device_, graph, static_cast<int>(replays)));
  }

 private:
  Device device_;
  Tensor out_, expected_;
};

// `in_fp8` is the problem with its inputs rounded to e4m3, which the reference reads. `for_fp8` has
// the same values in the FP8 rung's layout.
template <class Problem, class PlanLibrary>
LadderResult climb(Arena& arena, const Problem& problem, const Problem& in_fp8,
                   const Problem& for_fp8, const char* library_name, PlanLibrary plan_library) {
  const Device& device = arena.device();
  const Judge judge(arena, problem.out);
  judge.expect(problem);
  LadderResult result;

  Rung& library = result.libraries.emplace_back(Rung{.name = library_name});
  std::function<void()> call;
  try {
    call = plan_library();
  } catch (const std::runtime_error& error) {
    library.lacking = error.what();
  }
  if (call) judge.measure(library, call);

  for (const Step<Problem>& step : steps_on<Problem>(device)) {
    Rung& rung = result.rungs.emplace_back(Rung{.name = step.name, .adds = step.adds});
    if (step.feature) rung.feature = info(*step.feature).key;
    if (step.run == nullptr) {
      rung.lacking = "needs a Hopper GPU and a build for sm_90a";
    } else if (step.feature == Feature::kFp8) {
      judge.expect(in_fp8);
      judge.measure(rung, [&] { step.run(device, for_fp8); });
    } else {
      judge.measure(rung, [&] { step.run(device, problem); });
    }
  }
  return result;
}

// `count` tensors of normal values, in bf16 and rounded to e4m3.
std::pair<Tensor, Tensor> make_inputs(Arena& arena, int64_t count, Shape shape) {
  shape.insert(shape.begin(), count);
  const std::pair inputs{arena.zeros(DType::kBF16, shape), arena.zeros(DType::kE4M3, shape)};
  fill_normal(arena.device(), inputs.first);
  round_to_e4m3(arena.device(), inputs.first, inputs.second);
  return inputs;
}

}  // namespace

LadderResult climb_gemm(const Device& device, LadderShape shape) {
  Arena arena(device);
  const Tensor out = arena.zeros(DType::kBF16, {shape.size, shape.size});
  const auto on = [&](const Tensor& inputs) {
    return Gemm{inputs.select(0, 0), inputs.select(0, 1), out};
  };
  const auto [bf16, e4m3] = make_inputs(arena, 2, out.shape());
  const Gemm gemm = on(bf16);
  LadderResult result = climb(arena, gemm, on(e4m3), on(e4m3), "cuBLAS", [&] {
    auto call = [=, multiply = ops::Gemm(arena)] {
      multiply({.a = gemm.a, .b = gemm.b, .transpose_b = true, .out = out});
    };
    call();  // which loads the library
    return call;
  });
  result.shape = fmt::format("{0} x {0} x {0}", shape.size);
  result.flop = 2.0 * shape.size * shape.size * shape.size;
  return result;
}

LadderResult climb_attention(const Device& device, LadderShape shape, bool causal) {
  Arena arena(device);
  const Tensor out =
      arena.zeros(DType::kBF16, {int64_t{shape.sequences} * shape.size, shape.heads, kHeadDim});
  const auto on = [&](const Tensor& inputs) {
    return Attention{
        inputs.select(0, 0), inputs.select(0, 1), inputs.select(0, 2), out, shape.size, causal};
  };
  const auto [bf16, e4m3] = make_inputs(arena, 3, out.shape());
  const Attention attention = on(bf16);
  Attention transposed = on(e4m3);
  transposed.v = arena.zeros(DType::kE4M3, out.shape());
  transpose_tiles(device, on(e4m3).v, transposed.v);
  LadderResult result = climb(arena, attention, on(e4m3), transposed, "cuDNN",
                              [&] { return plan_cudnn(arena, attention); });
  result.shape = fmt::format("{} sequences of {}, {} heads of {}", shape.sequences, shape.size,
                             shape.heads, kHeadDim);
  result.flop =
      4 * static_cast<double>(out.elements()) * (causal ? (shape.size + 1) / 2.0 : shape.size);
  return result;
}

}  // namespace hastu::lab::ladder
