// The profiles here are synthetic, in Nsight Compute's layouts, save those called real.
#include <sstream>

#include "core/files.h"
#include "lab/lab_fixture.h"
#include "lab/profile/diagnosis.h"
#include "lab/profile/metrics.h"
#include "lab/profile/ncu.h"
#include "lab/profile/roofline.h"
#include "lab/profile/stalls.h"

namespace hastu::lab {
namespace {

using namespace metric;

constexpr const char* kRawPage = R"csv(==PROF== Connected to process 7
loss, 0.25
"ID","Process ID","Kernel Name","Block Size","Grid Size","gpu__time_duration.sum","dram__bytes.sum.per_second","lts__t_sector_hit_rate.pct"
"","","","","","usecond","Gbyte/second","%"
"0","7","copy(float *, int)","(256, 1, 1)","(8, 1, 1)","600.5","100","n/a"
"1","7","gemm<1, 2>()","(384, 1, 1)","(132, 1, 1)","1,200","1,500.25","80"
"2","7","copy(float *, int)","(256, 1, 1)","(8, 1, 1)","700","90","n/a"
"3","7","copy(float *, int)","(256, 1, 1)","(8, 1, 1)","1","90","n/a"
==PROF== Disconnected from process 7
)csv";

constexpr const char* kDetailsPage =
    R"csv("ID","Process ID","Kernel Name","Section Name","Metric Name","Metric Unit","Metric Value","Rule Name","Rule Type","Rule Description"
"0","7","k","GPU Speed Of Light Throughput","Duration","ms","2.5",
"0","7","k","GPU Speed Of Light Throughput","Memory Throughput","%","30",
"0","7","k","Memory Workload Analysis","Memory Throughput","Tbyte/s","1.5",
"GPU ID","GPU Name","CPU Affinity"
"0","Some GPU","0-15"
"0","7","k","Warp State Statistics","Warp Cycles Per Issued Instruction","cycle","20",
"0","7","k","Warp State Statistics","Stall Math Pipe Throttle","inst","2",
"0","7","k","WarpStateStats","","","","CPIStall","OPT","A warp spends 12.0 cycles being stalled at a CTA barrier. No execution pipe is to blame."
)csv";

std::vector<KernelProfile> read(const std::string& csv) {
  std::istringstream stream(csv);
  return read_ncu_csv(stream, "run.csv");
}

KernelProfile profile_of(std::initializer_list<std::pair<Name, double>> metrics) {
  KernelProfile profile{.name = "k", .launches = 1};
  for (const auto& [name, value] : metrics) profile.metrics.emplace(name, value);
  return profile;
}

std::string advice_on(const KernelProfile& profile) {
  return join(diagnose(profile).advice, "\n");
}

TEST(NcuCsv, GroupsTheRawPagesLaunches) {
  const std::vector<KernelProfile> kernels = read(kRawPage);
  ASSERT_EQ(kernels.size(), 2U);
  EXPECT_EQ(kernels[0].name, "copy(float *, int)");
  EXPECT_EQ(kernels[0].launches, 3);
  EXPECT_DOUBLE_EQ(kernels[0].total_seconds, 1301.5e-6);
  EXPECT_DOUBLE_EQ(kernels[0][kSeconds].value_or(0), 700e-6);
  EXPECT_FALSE(kernels[0][kL2Hits]);
  EXPECT_EQ(kernels[1].grid, "(132, 1, 1)");
  EXPECT_DOUBLE_EQ(kernels[1][kDramRate].value_or(0), 1500.25e9);
}

TEST(NcuCsv, TranslatesTheDetailsPage) {
  const std::vector<KernelProfile> kernels = read(kDetailsPage);
  ASSERT_EQ(kernels.size(), 1U);
  EXPECT_DOUBLE_EQ(kernels[0].total_seconds, 2.5e-3);
  EXPECT_EQ(kernels[0][kMemory], 30);
  EXPECT_EQ(kernels[0][kDramRate], 1.5e12);
  const std::vector<Stall> stalls = stalls_of(kernels[0]);
  ASSERT_EQ(stalls.size(), 2U);
  EXPECT_EQ(stalls[0].reason, "barrier");
  EXPECT_DOUBLE_EQ(stalls[0].share, 0.6);
  EXPECT_EQ(stalls[1].reason, "math_pipe_throttle");
  EXPECT_DOUBLE_EQ(stalls[1].share, 0.1);
}

TEST(NcuCsv, ExplainsARealRawPageWithoutBlamingAFewScalarLoads) {
  const std::string text = to_text(read_profile(HASTU_SOURCE_DIR "/docs/lab/h100-fp8-profile.csv"));
  for (const char* part : {"Bound by compute: the special-function unit", "busy 62% of the time",
                           "special function 62%", "of tensor fp8"}) {
    EXPECT_TRUE(has(text, part));
  }
  EXPECT_FALSE(has(text, "Coalesce"));
}

TEST(NcuCsv, ExplainsARealExport) {
  const auto path = test::test_data("data/lab/ncu_details_cc75.csv");
  if (!path) GTEST_SKIP() << "HASTU_TEST_DATA is not set";
  const std::vector<KernelProfile> kernels = read_profile(*path);
  ASSERT_EQ(kernels.size(), 1U);
  EXPECT_TRUE(has(diagnose(kernels[0]).advice.at(0), "Coalesce global loads: they use 8.0 bytes"));
  const std::string text = to_text(kernels);
  for (const char* part : {"21.1 ms", "Bound by memory: DRAM", "53% for global", "96% achieved",
                           "tensor cores    not in this profile"}) {
    EXPECT_TRUE(has(text, part));
  }
}

TEST(NcuCsv, NamesWhatIsWrong) {
  const std::string header = "ID,Kernel Name,gpu__time_duration.sum,launch__grid_size\n";
  const std::pair<std::string, const char*> cases[] = {
      {"bytes,latency\n1,2\n", "run.csv has no table of launches"},
      {header + "0,k,5\n", "run.csv:2: the row is cut short"},
      {header + "0,k,\"1.024,5\",1\n", "decimal comma"},
      {header + "0,k,5,1\n" + header, "run.csv:3: a second table"},
      {"==ERROR== ERR_NVGPUCTRPERM - no permission\n", "NVreg_RestrictProfilingToAdminUsers=0"},
  };
  for (const auto& each : cases)
    EXPECT_TRUE(has(message_of([&] { read(each.first); }), each.second));
}

TEST(Diagnosis, NamesTheBusiestUnit) {
  const auto verdict = [](std::initializer_list<std::pair<Name, double>> metrics) {
    return diagnose(profile_of(metrics)).verdict;
  };
  EXPECT_TRUE(has(verdict({{kCompute, 85}, {kMemory, 40}, {kTensor, 86}, {kIssue, 30}}),
                  "compute: the tensor cores"));
  EXPECT_TRUE(has(verdict({{kCompute, 20}, {kMemory, 90}, {kDram, 10}, {kL2, 90}}), "memory: L2"));
  EXPECT_TRUE(has(verdict({{kCompute, 85}, {kMemory, 40}, {kIssue, 30}}), "Bound by compute. "));
  EXPECT_TRUE(has(verdict({{kCompute, 5}, {kMemory, 9}, {kBlocks, 8}, {kSms, 132}}),
                  "8 blocks for 132 SMs"));
  EXPECT_EQ(diagnose(profile_of({{kSeconds, 1}})).bound, "unknown");
}

TEST(Diagnosis, BlamesMemoryOnlyWhenTheTensorCoresWaitForIt) {
  const auto verdict = [](double tensor) {
    return diagnose(
               profile_of({{kCompute, tensor - 4}, {kMemory, 94}, {kTensor, tensor}, {kL1, 98}}))
        .verdict;
  };
  EXPECT_TRUE(has(verdict(97), "compute: the tensor cores"));
  EXPECT_TRUE(has(verdict(75), "memory: L1 and shared memory"));
}

TEST(Diagnosis, AdvisesOnWhatItFindsAndNoMore) {
  const KernelProfile waiting =
      profile_of({{kCompute, 20},
                  {kMemory, 35},
                  {kL1, 35},
                  {kCyclesPerInstruction, 10},
                  {"smsp__average_warps_issue_stalled_barrier_per_issue_active.ratio", 6},
                  {kTheoreticalOccupancy, 25},
                  {kBlocksByRegisters, 2},
                  {kBlocksByShared, 5},
                  {kBankConflicts, 50},
                  {kSharedWavefronts, 100},
                  {kWaves, 1.1}});
  EXPECT_EQ(diagnose(waiting).bound, "latency");
  for (const char* part :
       {"swizzle", "between barriers", "limited by registers.", "last of 2 is 10% full"}) {
    EXPECT_TRUE(has(advice_on(waiting), part));
  }
  const KernelProfile gemm = profile_of({{kCompute, 92},
                                         {kMemory, 50},
                                         {kTensor, 92},
                                         {kTheoreticalOccupancy, 19},
                                         {kBlocksByRegisters, 1},
                                         {kWaves, 1}});
  EXPECT_EQ(diagnose(gemm).advice.size(), 1U);
}

TEST(Diagnosis, AddsUpTheConflictsOfLoadsAndStores) {
  EXPECT_EQ(
      conflict_share(profile_of({{"l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum", 10},
                                 {"l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum", 15},
                                 {"l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum", 60},
                                 {"l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum", 40}})),
      0.25);
}

TEST(Roofline, TakesTheArithmeticNearestItsPeak) {
  const Roofline roofline =
      roofline_of(
          profile_of(
              {{kClock, 1e9},
               {kDramRate, 1e12},
               {kDramPeakPerCycle, 1000},
               {kDramClock, 2e9},
               {"sm__sass_thread_inst_executed_op_ffma_pred_on.sum.peak_sustained", 1e4},
               {"smsp__sass_thread_inst_executed_op_ffma_pred_on.sum.per_cycle_elapsed", 1e3},
               {"sm__ops_path_tensor_src_bf16_dst_fp32.sum.per_cycle_elapsed", 1e5},
               {"sm__ops_path_tensor_src_bf16_dst_fp32.sum.peak_sustained", 1e6},
               {"sm__ops_path_tensor_src_bf16_dst_fp32_sparsity_off.sum.per_cycle_elapsed", 1e5},
               {"sm__ops_path_tensor_src_bf16_dst_fp32_sparsity_off.sum.peak_sustained", 5e5}}))
          .value_or(Roofline());
  EXPECT_EQ(roofline.arithmetic, "tensor bf16");
  EXPECT_DOUBLE_EQ(roofline.intensity(), 100);
  EXPECT_DOUBLE_EQ(roofline.ridge(), 250);
  EXPECT_DOUBLE_EQ(roofline.roof(), 2e14);
  EXPECT_FALSE(roofline_of(profile_of({{kDramRate, 1e12}})));
}

// Two launches of a kernel, loaded at two addresses, and one of a kernel with no line information.
constexpr const char* kSassView = R"csv("Kernel Name","gemm(float *, int)",
"Address","Source","# Samples","stall_long_sb","stall_wait","stall_gmma","stall_wait (Not Issued)"
"0x7f00","      MOV R1, c[0x0][0x28]","0","0","0","0","0"
"0x7f10","      LDG.E R2, [R2.64]","10","0","10","0","9"
"0x7f20","      STS [R3], R2","1,000","950","50","0","40"
"Kernel Name","copy()",
"Address","Source","# Samples","stall_lg"
"0x100","      STG.E [R2.64], R0","7","7"
"Kernel Name","gemm(float *, int)",
"Address","Source","# Samples","stall_long_sb","stall_wait","stall_gmma","stall_wait (Not Issued)"
"0x9f00","      MOV R1, c[0x0][0x28]","0","0","0","0","0"
"0x9f10","      LDG.E R2, [R2.64]","-","-","-","-","-"
"0x9f20","      STS [R3], R2","990","490","0","500","0"
"Kernel Name","idle()",
"Address","Source","# Samples"
"0x200","      EXIT","0"
)csv";

// The store is inlined, from a line whose quotes the profiler leaves as they are.
constexpr const char* kCorrelatedView = R"csv("File Path","/src/gemm.cu"
"Function Name","gemm(float *, int)"
"Line No","Source","Address","Source","# Samples"
"7","store(tile, in[i]);","-","-","2000"
"","","0x7f10","      LDG.E R2, [R2.64]","10"
"","","...","...","-"
"","","0x7f20","      STS [R3], R2","1000"
"","","0x9f20","      STS [R3], R2","990"
"File Path","/src/tile.cuh"
"Function Name","gemm(float *, int)"
"Line No","Source","Address","Source","# Samples"
"3","asm("st.shared" :: "r"(a),"f"(b), "","");","-","-","1990"
"","","0x7f20","      STS [R3], R2","1000"
"","","0x9f20","      STS [R3], R2","990"
)csv";

TEST(SourcePage, SumsLaunchesByInstructionAndByLine) {
  const std::vector<HotSpots> kernels = read_source_page(kSassView, kCorrelatedView);
  ASSERT_EQ(kernels.size(), 2U);
  EXPECT_EQ(to_text(kernels), R"text(gemm(float *, int)
  2000 samples of 2 launches
  by instruction
    99.5%  0x0020  long_scoreboard 72%, gmma 25%  STS [R3], R2  // gemm.cu:7, tile.cuh:3
     0.5%  0x0010  wait 100%                      LDG.E R2, [R2.64]  // gemm.cu:7
  by source line
   100.0%  gemm.cu:7   long_scoreboard 72%, gmma 25%  store(tile, in[i]);
    99.5%  tile.cuh:3  long_scoreboard 72%, gmma 25%  asm("st.shared" :: "r"(a),"f"(b), "","");

copy()
  7 samples of 1 launch
  by instruction
   100.0%  0x0000  lg_throttle 100%  STG.E [R2.64], R0
  by source line
    not known: compile the kernel with -lineinfo
)text");
  const std::map<std::string, int64_t> reasons{
      {"gmma", 500}, {"long_scoreboard", 1440}, {"wait", 60}};
  EXPECT_EQ(kernels[0].lines.at(0).reasons, reasons);
}

TEST(SourcePage, APageThatIsCutShortHasNoMoreSamples) {
  const std::string_view sass = kSassView;
  for (size_t size = 0; size < sass.size(); ++size) {
    const std::string_view correlated = std::string_view(kCorrelatedView).substr(0, size);
    for (const HotSpots& kernel : read_source_page(sass.substr(0, size), correlated)) {
      EXPECT_LE(kernel.samples, 2000);
    }
  }
}

class Ncu : public WithMockTools {
 protected:
  // One that prints its arguments, writes `csv` to its log file, and then does `last`.
  void install_ncu(const std::string& csv, const std::string& last = "") const {
    install("ncu", "printf '[%s]' \"$@\"; while [ \"$1\" != --log-file ]; do shift; done\necho '" +
                       csv + "' >\"$2\"\n" + last);
  }
  std::string failure() {
    return message_of<Error>([&] { run_profiler(request_, log_); });
  }

  ProfileRequest request_{{"app", "two words"}, "gemm<1>(", 2, 3, folder_ / "saved.csv"};
  std::ostringstream log_;
};

TEST_F(Ncu, RunsTheCommandAndKeepsItsTable) {
  install_ncu(kRawPage);
  EXPECT_EQ(run_profiler(request_, log_).size(), 2U);
  EXPECT_TRUE(has(log_.str(), "[regex:gemm<1>\\(][--launch-skip][2][--launch-count][3]"));
  EXPECT_TRUE(has(log_.str(), "[app][two words]"));
  EXPECT_EQ(read_profile(request_.save).size(), 2U);
}

TEST_F(Ncu, LocksTheClocksOnlyWhenAsked) {
  install_ncu(kRawPage);
  run_profiler(request_, log_);
  EXPECT_TRUE(has(log_.str(), "[--clock-control][none]"));
  request_.lock_clocks = true;
  run_profiler(request_, log_);
  EXPECT_TRUE(has(log_.str(), "[--clock-control][base]"));
}

TEST_F(Ncu, SamplesIntoAReportAndKeepsIt) {
  folder_.write("sass.csv", kSassView);
  folder_.write("cuda,sass.csv", kCorrelatedView);
  install("ncu", "cd " + (folder_ / "").string() + R"sh(
    while [ $# -gt 0 ]; do
      case $1 in
        --export) echo report >"$2" ;;
        --print-source) while IFS= read -r row; do printf '%s\n' "$row"; done <"$2.csv" ;;
      esac
      shift
    done)sh");
  EXPECT_TRUE(has(message_of([&] { sample_hot_spots(request_, log_); }), "NAME.ncu-rep"));
  request_.save = folder_ / "saved.ncu-rep";
  EXPECT_EQ(sample_hot_spots(request_, log_).at(0).lines.size(), 2U);
  EXPECT_EQ(read_text(request_.save, 100), "report\n");

  EXPECT_TRUE(has(message_of([&] { read_hot_spots(folder_ / "sass.csv"); }), "no .ncu-rep"));
  folder_.write("sass.csv", "");
  EXPECT_TRUE(has(message_of([&] { read_hot_spots(request_.save); }), "SourceCounters"));
  install("ncu", "echo '==ERROR== File is too small.'; exit 1");
  EXPECT_TRUE(has(message_of([&] { read_hot_spots(request_.save); }), "rep: File is too small."));
}

TEST_F(Ncu, HasItsFailuresExplained) {
  folder_.write("saved.csv", "older");
  EXPECT_TRUE(has(failure(), "ncu is not on PATH"));
  install_ncu("==ERROR== ERR_NVGPUCTRPERM - no permission", "exit 1");
  EXPECT_TRUE(has(failure(), "--cap-add=SYS_ADMIN"));
  install_ncu("==WARNING== No kernels were profiled.");
  EXPECT_TRUE(has(failure(), "Check that the command uses the GPU"));
  install_ncu("", "echo '==ERROR== It failed to connect to the CUDA driver' >&2; exit 1");
  EXPECT_TRUE(has(failure(), "on a machine with a GPU"));
  EXPECT_EQ(read_text(request_.save, 100), "older");

  install_ncu(kRawPage + std::string("==ERROR== The application returned an error code (3)."),
              "exit 3");
  EXPECT_TRUE(has(failure(), "error code (3)"));
  EXPECT_EQ(read_profile(request_.save).size(), 2U);
}

}  // namespace
}  // namespace hastu::lab
