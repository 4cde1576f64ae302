#include "lab/feature.h"

#include <algorithm>

namespace hastu::lab {
namespace {

using enum Feature;
using enum Topic;

constexpr FeatureInfo kFeatures[] = {
    {kLdmatrix, "ldmatrix", "ldmatrix", kOnChipMemory, "LDSM* ldmatrix.*",
     "filling tensor-core operands from shared memory took many narrow loads"},
    {kStmatrix, "stmatrix", "stmatrix", kOnChipMemory, "STSM* stmatrix.*",
     "writing accumulators to shared memory took many narrow stores"},
    {kTensorMemory, "tensor_memory", "tensor memory", kOnChipMemory,
     "LDTM* STTM* UTC*MMA* tcgen05.ld* tcgen05.st* tcgen05.mma*",
     "accumulators filled the register file, which capped the tile size"},
    {kMmaSync, "mma.sync", "mma.sync", kTensorCores, "[HIDBQO]MMA* mma.* wmma.mma.*",
     "GEMMs made of scalar FMAs are bound by instruction issue"},
    {kWgmma, "wgmma", "wgmma", kTensorCores, "[HIBQ]GMMA* wgmma.mma_async*",
     "mma.sync takes every operand through registers, and its warp cannot work meanwhile"},
    {kTcgen05, "tcgen05", "tcgen05", kTensorCores, "UTC*MMA* tcgen05.mma*",
     "MMAs tied up whole warpgroups and their registers"},
    {kPairedMma, "paired_mma", "paired-block MMA", kTensorCores,
     "UTC*MMA*.2CTA* tcgen05.mma*cta_group::2*",
     "shared memory could not feed operands as fast as the tensor cores used them"},
    {kBf16, "bf16", "BF16", kTensorCores, "HMMA*.BF16* HGMMA*.BF16* *mma*.bf16*",
     "FP16's narrow range needs loss scaling"},
    {kTf32, "tf32", "TF32", kTensorCores, "HMMA*.TF32* HGMMA*.TF32* *mma*tf32*",
     "FP32 GEMMs could not use the tensor cores"},
    {kFp8, "fp8", "FP8", kTensorCores, "Q*MMA* UTC*QMMA* *mma*.e4m3* *mma*.e5m2* *mma*f8f6f4*",
     "16-bit operands cost twice the bytes and tensor-core time"},
    {kFp4, "fp4", "FP4", kTensorCores, "OMMA* UTCOMMA* QMMA*.E2M1* *mma*.e2m1* *mma*mxf4*",
     "8-bit operands cost twice the bytes and tensor-core time"},
    {kCpAsync, "cp.async", "cp.async", kAsynchronousCopies, "LDGSTS* cp.async.c[ag].*",
     "copies to shared memory passed through registers, which capped the loads in flight"},
    {kTma, "tma", "TMA", kAsynchronousCopies,
     "UTMALDG* UTMASTG* UTMAREDG* UBLKCP* UBLKRED* "
     "cp.async.bulk.tensor* cp.async.bulk.shared* cp.async.bulk.global* cp.reduce.async.bulk*",
     "every thread spent issue slots and registers on the addresses and bounds of copies"},
    {kMulticast, "multicast", "TMA multicast", kAsynchronousCopies,
     "UTMALDG*.MULTICAST* UBLKCP*.MULTICAST* cp.async.bulk*.multicast*",
     "neighbouring blocks each fetched the same tile from L2"},
    {kMbarrier, "mbarrier", "mbarrier", kSynchronisation,
     "SYNCS* ARRIVES* ATOMS.ARRIVE* mbarrier.* cp.async.mbarrier*",
     "a block-wide barrier stops producers and consumers alike"},
    {kClusters, "clusters", "clusters", kSynchronisation,
     "UCGABAR* *.MULTICAST* *.2CTA* barrier.cluster* mapa* *.multicast* *cta_group::2*",
     "blocks could share data and wait for each other only through global memory"},
    {kSetmaxnreg, "setmaxnreg", "setmaxnreg", kSynchronisation, "USETMAXREG* setmaxnreg.*",
     "warps that only copy held as many registers as warps that compute"},
    {kDependentLaunch, "dependent_launch", "dependent launch", kSynchronisation,
     "ACQBULK* PREEXIT* griddepcontrol.*", "SMs idled between one kernel's tail and the next"},
};

}  // namespace

std::span<const FeatureInfo> all_features() {
  return kFeatures;
}

const FeatureInfo& info(Feature feature) {
  return *std::ranges::find(kFeatures, feature, &FeatureInfo::feature);
}

std::string_view title(Topic topic) {
  constexpr std::string_view kTitles[] = {"On-chip memory", "Tensor cores", "Asynchronous copies",
                                          "Synchronisation", "Whole chip"};
  return kTitles[static_cast<int>(topic)];
}

}  // namespace hastu::lab
