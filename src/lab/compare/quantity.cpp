#include "lab/compare/quantity.h"

namespace hastu::lab {
namespace {

using enum Quantity;
using enum Topic;

constexpr QuantityInfo kQuantities[] = {
    {kSharedKib, "shared_kib", "shared memory an SM, KiB", kOnChipMemory,
     "small tiles reuse little, and few stages hide little latency"},
    {kL2Mib, "l2_mib", "L2, MiB", kOnChipMemory,
     "tiles that several blocks share were fetched from DRAM again"},
    {kRegisters, "registers", "registers a thread", kOnChipMemory},
    {kStaticSharedKib, "static_shared_kib", "static shared memory, KiB", kOnChipMemory},
    {kStackBytes, "stack_bytes", "spills and stack, bytes", kOnChipMemory},
    {kTensorFlopPerClock, "tensor_flop_per_clock", "FP16 FLOP a clock an SM", kTensorCores,
     "MMAs took most of a kernel's time"},
    {kSms, "sms", "SMs", kChip},
    {kMemoryGbs, "memory_gbs", "memory bandwidth, GB/s", kChip},
    {kTensorTflops, "tensor_tflops", "dense FP16 peak, TFLOP/s", kChip},
    {kUsableL1Kib, "usable_l1_kib", "usable L1, KiB", kOnChipMemory},
    {kNearL2Mib, "near_l2_mib", "near L2, MiB", kOnChipMemory},
    {kSharedCycles, "shared_cycles", "shared memory latency, cycles", kOnChipMemory},
    {kL1Cycles, "l1_cycles", "L1 latency, cycles", kOnChipMemory},
    {kL2Cycles, "l2_cycles", "near L2 latency, cycles", kOnChipMemory},
    {kMemoryCycles, "memory_cycles", "memory latency, cycles", kChip},
    {kSharedBytesPerClock, "shared_bytes_per_clock", "shared memory, bytes a clock an SM",
     kOnChipMemory},
    {kL2Gbs, "l2_gbs", "L2 bandwidth, GB/s", kOnChipMemory,
     "L2 could not feed tiles to all the SMs at once"},
    {kFp32Tflops, "fp32_tflops", "FP32 FMA, TFLOP/s", kChip},
    {kMmaSyncTflops, "mma_sync_tflops", "FP16 by mma.sync, TFLOP/s", kTensorCores},
    {kAttainedTflops, "attained_tflops", "dense FP16 attained, TFLOP/s", kTensorCores},
    {kCpAsyncBytesPerClock, "cp_async_bytes_per_clock", "cp.async, bytes a clock an SM",
     kAsynchronousCopies},
    {kTmaBytesPerClock, "tma_bytes_per_clock", "TMA, bytes a clock an SM", kAsynchronousCopies},
    {kMbarrierCycles, "mbarrier_cycles", "mbarrier, cycles", kSynchronisation},
    {kGemmTflops, "gemm_tflops", "fastest 16-bit GEMM rung, TFLOP/s", kChip},
    {kAttentionTflops, "attention_tflops", "fastest 16-bit attention rung, TFLOP/s", kChip},
    {kCausalTflops, "causal_attention_tflops", "fastest 16-bit causal attention rung, TFLOP/s",
     kChip},
};

}  // namespace

std::span<const QuantityInfo> all_quantities() {
  return kQuantities;
}

}  // namespace hastu::lab
