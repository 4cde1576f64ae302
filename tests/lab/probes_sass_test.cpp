// Reads this program's own SASS, to show that each probe's loop holds what the probe claims to
// time.
#include <fnmatch.h>

#include <algorithm>

#include "core/build_switches.h"
#include "lab/inspect/binary.h"
#include "lab/lab_fixture.h"
#include "lab/probes/probes.h"
#include "lab/tool.h"

namespace hastu::lab {
namespace {

struct Expectation {
  const char* kernel;  // a shell pattern for its name, without namespaces
  const char* opcode;  // likewise
  int count;           // in one pass of its main loop
  int least_capability = 80;
  int most_capability = 90;
  bool spins = false;  // its innermost loop is then a wait, so the whole kernel is counted
};

constexpr Expectation kExpectations[] = {
    {"chase_global(*", "LDG.E.64.STRONG.SM", 32},
    {"chase_shared<*", "LDS", 32},
    {"read_shared<SharedVector>*", "LDS.128", 8},
    {"read_shared<SharedWord>*", "LDS", 8},
    {"read_shared<Ldmatrix>*", "LDSM.16.M88.4", 8},
    {"read_global<ThroughL1, 8>*", "LDG.E.128.STRONG.SM", 8},
    {"read_global<PastL1, 8>*", "LDG.E.128.STRONG.GPU", 8},
    {"read_global<PastL1, 1>*", "LDG.E.128.STRONG.GPU", 1},
    {"read_global<Streaming, 8>*", "LDG.E.NA.*128.CONSTANT", 8},
    {"read_in_bulk(*", "UBLKCP*", 1, 90},

    {"run_chains<Fma,*", "FFMA", 256},
    {"run_chains<TanhF32,*", "MUFU.TANH", 64},
    {"run_chains<TanhF16x2,*", "MUFU.TANH.F16*", 128},
    {"run_chains<Ex2F32,*", "MUFU.EX2", 64},
    {"run_chains<Ex2F16x2,*", "MUFU.EX2.F16*", 128},
    {"run_chains<ToF16x2,*", "F2FP*", 64},
    {"run_chains<ToE4m3x2,*", "F2FP*E4M3*", 64, 90},
    {"run_chains<Mma<Fp16>*", "HMMA.16816.F32", 64},
    {"run_chains<Mma<Bf16>*", "HMMA.16816.F32.BF16", 64},
    {"run_chains<Mma<Tf32>*", "HMMA.1688.F32.TF32", 64},
    {"run_chains<Mma<Fp8>*", "HMMA.16816.F32", 128, 90},
    {"run_wgmma<Fp16, 8,*", "HGMMA.64x256x16.F32", 8, 90},
    {"run_wgmma<Fp16, 1,*", "HGMMA.64x256x16.F32", 1, 90},
    {"run_wgmma<Bf16,*", "HGMMA.64x256x16.F32.BF16", 8, 90},
    {"run_wgmma<Tf32,*", "HGMMA.64x256x8.F32.TF32", 8, 90},
    {"run_wgmma<Fp8,*", "QGMMA.64x256x32.F32.E4M3.E4M3", 8, 90},
    {"run_wgmma<*", "WARPGROUP.DEPBAR*", 1, 90},  // not one after each wgmma

    {"stream_tiles<*", "HMMA.16816.F32", 64},
    {"stream_tiles<*", "LDSM.16.M88.4", 16},
    {"stream_tiles<PlainLoads>*", "LDG.E.128.STRONG.GPU", 4},
    {"stream_tiles<PlainLoads>*", "STS.128", 4},
    {"stream_tiles<CpAsync>*", "LDGSTS.E.BYPASS.128", 4},
    {"stream_tiles<Tma>*", "UTMALDG.2D", 1, 90},
    {"copy_by_load(*", "LDG.E.128.STRONG.GPU", 1},
    {"copy_by_load(*", "STS.128", 1},
    {"copy_by_cp_async(*", "LDGSTS.E.BYPASS.128", 1},
    {"copy_by_tma(*", "UTMALDG.2D", 1, 90},
    {"chase_remote(*", "LD.E", 32, 90},
    {"read_remote(*", "LD.E.128", 8, 90},

    {"repeat_barrier<WarpSync>*", "BRA.[CD][OI]*V", 16},  // the check: CONV or DIV
    {"repeat_barrier<BlockSync>*", "BAR.SYNC*", 16},
    {"repeat_barrier<MbarrierSync>*", "ATOMS.ARRIVE*", 16, 80, 89, true},
    {"repeat_barrier<MbarrierSync>*", "SYNCS.ARRIVE*", 16, 90, 90, true},
    {"repeat_barrier<GridSync>*", "ATOM*.ADD*", 16, 80, 90, true},
    {"repeat_barrier<*ClusterSync>*", "UCGABAR_ARV", 16, 90},
    {"repeat_barrier<*ClusterSync>*", "UCGABAR_WAIT", 16, 90},
};

// They are not timed, or are empty on purpose.
constexpr const char* kUntimed[] = {"prepare_*", "do_nothing(*"};

bool matches(const char* pattern, const std::string& text) {
  return fnmatch(pattern, text.c_str(), 0) == 0;
}

std::string short_name(const Kernel& kernel) {
  std::string name = kernel.name();
  for (const std::string_view part :
       {"void ", "hastu::lab::probes::", "pipeline::", "(anonymous namespace)::"}) {
    for (size_t at = 0; (at = name.find(part)) != std::string::npos;) name.erase(at, part.size());
  }
  return name;
}

int count_of(const char* pattern, const Mix& mix) {
  int count = 0;
  for (const auto& [opcode, times] : mix) count += matches(pattern, opcode) ? times : 0;
  return count;
}

TEST(ProbeSass, KeepsEachInstructionUnderTestInItsLoop) {
  if (!kWithCuda) GTEST_SKIP() << "this build has no GPU code";
  if (!find_tool("cuobjdump") || !find_tool("nvdisasm")) {
    GTEST_SKIP() << "needs cuobjdump and nvdisasm";
  }
  ASSERT_FALSE(all_probes().empty());  // which also links them all into this program

  std::vector<Kernel> kernels;
  read_kernels(std::filesystem::canonical("/proc/self/exe"), {.name = "hastu::lab::probes::"},
               [&](const Kernel& kernel) {
                 if (!kernel.is_ptx()) kernels.push_back(kernel);
               });

  for (const Expectation& expected : kExpectations) {
    int checked = 0;
    for (const Kernel& kernel : kernels) {
      if (!matches(expected.kernel, short_name(kernel)) ||
          kernel.capability() < expected.least_capability ||
          kernel.capability() > expected.most_capability) {
        continue;
      }
      ++checked;
      const Mix& mix = expected.spins ? kernel.instructions : kernel.main_loop;
      EXPECT_EQ(count_of(expected.opcode, mix), expected.count)
          << expected.opcode << " in " << short_name(kernel) << " for " << kernel.arch << ": "
          << ::testing::PrintToString(mix);
    }
    const bool is_built = std::ranges::any_of(kernels, [&](const Kernel& kernel) {
      return kernel.capability() >= expected.least_capability &&
             kernel.capability() <= expected.most_capability;
    });
    EXPECT_EQ(checked > 0, is_built) << expected.kernel;
  }

  for (const Kernel& kernel : kernels) {
    const auto is_it = [&](const char* pattern) { return matches(pattern, short_name(kernel)); };
    EXPECT_TRUE(std::ranges::any_of(kExpectations, is_it, &Expectation::kernel) ||
                std::ranges::any_of(kUntimed, is_it))
        << "nothing is expected of " << short_name(kernel);
  }
}

}  // namespace
}  // namespace hastu::lab
