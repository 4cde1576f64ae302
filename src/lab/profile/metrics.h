// The Nsight Compute metrics that the lab reads, under the names of its raw page.
#pragma once

#include <string_view>

namespace hastu::lab::metric {

using Name = std::string_view;

inline constexpr Name kSeconds = "gpu__time_duration.sum";
inline constexpr Name kClock = "gpc__cycles_elapsed.avg.per_second";

// Percentages of a peak.
inline constexpr Name kCompute = "sm__throughput.avg.pct_of_peak_sustained_elapsed";
inline constexpr Name kMemory = "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed";
inline constexpr Name kDram = "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed";
inline constexpr Name kL2 = "lts__throughput.avg.pct_of_peak_sustained_elapsed";
inline constexpr Name kL1 = "l1tex__throughput.avg.pct_of_peak_sustained_active";
inline constexpr Name kTensor = "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active";
inline constexpr Name kFma = "sm__pipe_fma_cycles_active.avg.pct_of_peak_sustained_active";
inline constexpr Name kFp64 = "sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_active";
inline constexpr Name kAlu = "sm__pipe_alu_cycles_active.avg.pct_of_peak_sustained_active";
inline constexpr Name kSpecial = "sm__inst_executed_pipe_xu.avg.pct_of_peak_sustained_active";
inline constexpr Name kLoadStore = "sm__inst_executed_pipe_lsu.avg.pct_of_peak_sustained_active";
inline constexpr Name kIssue = "smsp__issue_active.avg.pct_of_peak_sustained_active";

inline constexpr Name kDramRate = "dram__bytes.sum.per_second";
inline constexpr Name kDramPeakPerCycle = "dram__bytes.sum.peak_sustained";
inline constexpr Name kDramClock = "dram__cycles_elapsed.avg.per_second";
inline constexpr Name kL1Hits = "l1tex__t_sector_hit_rate.pct";
inline constexpr Name kL2Hits = "lts__t_sector_hit_rate.pct";
inline constexpr Name kLoadedPerSector =
    "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.ratio";
inline constexpr Name kStoredPerSector =
    "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.ratio";
inline constexpr Name kLoadedSectors = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum";
inline constexpr Name kStoredSectors = "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum";
inline constexpr Name kL2Sectors = "lts__t_sectors.sum";
inline constexpr Name kBankConflicts = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum";
inline constexpr Name kSharedWavefronts = "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum";

inline constexpr Name kActiveWarps = "smsp__warps_active.avg.per_cycle_active";
inline constexpr Name kEligibleWarps = "smsp__warps_eligible.avg.per_cycle_active";
inline constexpr Name kCyclesPerInstruction = "smsp__average_warp_latency_per_inst_issued.ratio";
inline constexpr Name kActiveThreads = "smsp__thread_inst_executed_per_inst_executed.ratio";
// A stall reason stands between these.
inline constexpr Name kStallPrefix = "smsp__average_warps_issue_stalled_";
inline constexpr Name kStallSuffix = "_per_issue_active.ratio";

inline constexpr Name kOccupancy = "sm__warps_active.avg.pct_of_peak_sustained_active";
inline constexpr Name kTheoreticalOccupancy = "sm__maximum_warps_per_active_cycle_pct";
inline constexpr Name kBlocksBySm = "launch__occupancy_limit_blocks";
inline constexpr Name kBlocksByWarps = "launch__occupancy_limit_warps";
inline constexpr Name kBlocksByRegisters = "launch__occupancy_limit_registers";
inline constexpr Name kBlocksByShared = "launch__occupancy_limit_shared_mem";
inline constexpr Name kBlocks = "launch__grid_size";
inline constexpr Name kSms = "launch__sm_count";
inline constexpr Name kWaves = "launch__waves_per_multiprocessor";

}  // namespace hastu::lab::metric
