// A figure that no source here gives is left out, not estimated. "Second-hand" marks a document
// that was read in others' quotations.
#include "lab/compare/published.h"

#include <algorithm>
#include <utility>

#include "core/text.h"
#include "lab/inspect/occupancy.h"

namespace hastu::lab {
namespace {

using enum EvidenceKind;
using enum Feature;
using enum Quantity;

constexpr const char* kVoltaTable = "NVIDIA's table of Tesla GPUs, as techrival.com prints it";
constexpr const char* kAmpereTable = "NVIDIA A100 whitepaper, second-hand";
constexpr const char* kT4Listing = "sysrqmts.com, Tesla T4";
constexpr const char* kAmpereGuide = "NVIDIA Ampere Tuning Guide";
constexpr const char* kHopperPost = "NVIDIA Hopper Architecture In-Depth";
constexpr const char* kBlackwellGuide = "NVIDIA Blackwell Tuning Guide, second-hand";
constexpr const char* kDgxPage = "NVIDIA DGX B200 product page, second-hand";
constexpr const char* kFa3Paper = "Shah et al., FlashAttention-3, arXiv 2407.08608";
constexpr const char* kFa4Paper = "Zadouri et al., FlashAttention-4, arXiv 2603.05451";
constexpr const char* kCcclTraits = "CCCL 571f2fc, cuda/__device/arch_traits.h";

// The first compute capability, of those in the table, that has a feature.
struct Arrival {
  Feature feature;
  int capability;
  const char* code;
  const char* document = nullptr;  // one that calls it new, and so speaks of no later GPU
};

constexpr Arrival kArrivals[] = {
    {kMmaSync, 70, "CUTLASS 4.2, cute/arch/mma_sm70.hpp", kVoltaTable},
    {kLdmatrix, 75, "CUTLASS 4.2, cute/arch/copy_sm75.hpp"},
    {kBf16, 80, "CUTLASS 4.2, cute/arch/mma_sm80.hpp", kAmpereGuide},
    {kTf32, 80, "CUTLASS 4.2, cute/arch/mma_sm80.hpp", kAmpereGuide},
    {kCpAsync, 80, kCcclTraits, kAmpereGuide},
    {kMbarrier, 80, "CCCL 571f2fc, generated/mbarrier_init.h", kAmpereGuide},
    {kFp8, 89, "CUTLASS 4.2, cute/arch/mma_sm89.hpp and mma_sm90_gmma.hpp", kHopperPost},
    {kStmatrix, 90, "CUTLASS 4.2, cute/arch/copy_sm90.hpp"},
    {kWgmma, 90, "CUTLASS 4.2, cute/arch/mma_sm90_gmma.hpp", kFa3Paper},
    {kTma, 90, kCcclTraits, kHopperPost},
    {kMulticast, 90, "CUTLASS 4.2, cute/arch/copy_sm90_tma.hpp"},
    {kClusters, 90, kCcclTraits, kHopperPost},
    {kSetmaxnreg, 90, "CCCL 571f2fc, generated/setmaxnreg.h", kFa3Paper},
    {kDependentLaunch, 90, "CUTLASS 4.2, cutlass/arch/grid_dependency_control.h"},
    {kTcgen05, 100, "CUTLASS 4.2, cute/arch/mma_sm100_umma.hpp", kFa4Paper},
    {kPairedMma, 100, "CUTLASS 4.2, cute/arch/mma_sm100_umma.hpp", kFa4Paper},
    {kTensorMemory, 100, "CUTLASS 4.2, cute/arch/copy_sm100.hpp", kFa4Paper},
    {kFp4, 100, "CUTLASS 4.2, cute/arch/mma_sm100_umma.hpp", kFa3Paper},
};

using Values = std::vector<std::pair<Property, double>>;

struct Statement {
  EvidenceKind kind;
  const char* source;
  Values values;
};

struct Entry {
  std::vector<std::string_view> keys;  // in lower case, without hyphens
  const char* name;
  int capability;  // 0 for software
  std::vector<Statement> statements;
  std::vector<std::string_view> products;  // the driver's names for the part, if hastu runs on it
};

// A reading of a whole source folder, which settles every feature.
Statement source_code(const char* source, const std::vector<Feature>& used) {
  Values values;
  for (const FeatureInfo& each : all_features()) {
    // A launch attribute is no part of the designs that are compared.
    if (each.feature == kDependentLaunch) continue;
    values.emplace_back(each.feature, std::ranges::count(used, each.feature));
  }
  return {kCode, source, values};
}

Statement datasheet(const char* source, Values values) {
  return {kDatasheet, source, std::move(values)};
}

// Tensor rates are dense FP16. Where a source gives none a clock, it is TFLOP/s / SMs / boost
// clock.
const std::vector<Entry>& entries() {
  static const std::vector<Entry> table{
      {{"maxwell", "m40"},
       "Maxwell (M40)",
       52,
       {datasheet(kVoltaTable, {{kSms, 24}, {kSharedKib, 96}, {kL2Mib, 3}})}},
      {{"pascal", "p100"},
       "Pascal (P100)",
       60,
       {datasheet(kAmpereTable, {{kSms, 56}, {kSharedKib, 64}, {kL2Mib, 4}, {kMemoryGbs, 720}})}},
      {{"volta", "v100"},
       "Volta (V100)",
       70,
       {datasheet(kAmpereTable, {{kSms, 80},
                                 {kSharedKib, 96},
                                 {kL2Mib, 6},
                                 {kMemoryGbs, 900},
                                 {kTensorTflops, 125},
                                 {kTensorFlopPerClock, 1024}})}},
      {{"turing", "t4"},
       "Turing (T4)",
       75,
       {datasheet(kT4Listing, {{kSms, 40},
                               {kL2Mib, 4},
                               {kMemoryGbs, 320},
                               {kTensorTflops, 65},
                               {kTensorFlopPerClock, 1024}}),
        datasheet(kAmpereGuide, {{kMmaSync, 1}})}},
      {{"ampere", "a100"},
       "Ampere (A100 40 GB)",
       80,
       {datasheet(
            kAmpereTable,
            {{kSms, 108}, {kMemoryGbs, 1555}, {kTensorTflops, 312}, {kTensorFlopPerClock, 2048}}),
        datasheet(kAmpereGuide, {{kSharedKib, 164}, {kL2Mib, 40}, {kMmaSync, 1}})},
       {"A100-SXM4-40GB", "A100-PCIE-40GB"}},
      {{"hopper", "h100"},
       "Hopper (H100 SXM)",
       90,
       {datasheet(kHopperPost, {{kSms, 132},
                                {kL2Mib, 50},
                                {kBf16, 1},
                                {kTf32, 1},
                                {kFp8, 1},
                                {kCpAsync, 1},
                                {kMbarrier, 1}}),
        datasheet(kFa3Paper, {{kSharedKib, 228}, {kMemoryGbs, 3350}}),
        datasheet(kFa4Paper, {{kTensorTflops, 1000}, {kTensorFlopPerClock, 4096}})},
       {"H100 80GB HBM3"}},
      {{"blackwell", "b200"},
       "Blackwell (B200)",
       100,
       {datasheet(kBlackwellGuide, {{kSharedKib, 228}, {kL2Mib, 126}, {kClusters, 1}}),
        datasheet(kDgxPage, {{kMemoryGbs, 8000}}),
        datasheet(kFa4Paper, {{kSms, 148},
                              {kTensorTflops, 2250},
                              {kTensorFlopPerClock, 8192},
                              {kBf16, 1},
                              {kWgmma, 0}})}},

      {{"fa1", "flashattention1", "flashattention"},
       "FlashAttention-1",
       0,
       {source_code("flash-attention v1.0.9, csrc/flash_attn/src", {kMmaSync, kLdmatrix, kBf16})}},
      {{"fa2", "flashattention2"},
       "FlashAttention-2",
       0,
       {source_code("flash-attention 0251105, csrc/flash_attn/src",
                    {kMmaSync, kLdmatrix, kBf16, kCpAsync}),
        datasheet(kFa3Paper, {{kMmaSync, 1}, {kWgmma, 0}, {kTma, 0}, {kFp8, 0}})}},
      {{"fa3", "flashattention3"},
       "FlashAttention-3",
       0,
       {source_code("flash-attention 0251105, hopper/*sm90*",
                    {kWgmma, kLdmatrix, kStmatrix, kBf16, kFp8, kCpAsync, kTma, kMulticast,
                     kMbarrier, kClusters, kSetmaxnreg}),
        datasheet(kFa3Paper, {{kWgmma, 1}, {kTma, 1}, {kFp8, 1}, {kSetmaxnreg, 1}}),
        datasheet(kFa4Paper, {{kTcgen05, 0}, {kTensorMemory, 0}, {kPairedMma, 0}})}},
      {{"fa4", "flashattention4"},
       "FlashAttention-4",
       0,
       {{kCode,
         "flash-attention 0251105, flash_attn/cute/flash_{fwd,bwd}_sm100.py",
         {{kMmaSync, 0},
          {kWgmma, 0},
          {kTcgen05, 1},
          {kPairedMma, 1},
          {kTensorMemory, 1},
          {kBf16, 1},
          {kFp8, 1},
          {kFp4, 0},
          {kTma, 1},
          {kMbarrier, 1},
          {kClusters, 1},
          {kSetmaxnreg, 1}}},
        datasheet(kFa4Paper, {{kWgmma, 0},
                              {kTcgen05, 1},
                              {kPairedMma, 1},
                              {kTensorMemory, 1},
                              {kBf16, 1},
                              {kClusters, 1}})}},
  };
  return table;
}

Evidence published(Property property, double value, EvidenceKind kind, const char* source) {
  return {property, value, kind, Origin::kPublished, source};
}

std::vector<Evidence> hardware_evidence(int capability) {
  std::vector<Evidence> evidence = documented_features(capability);
  for (const Arrival& arrival : kArrivals) {
    const bool withdrawn = arrival.feature == kWgmma && capability > arrival.capability;
    const bool present = capability >= arrival.capability && !withdrawn;
    evidence.push_back(published(arrival.feature, present, kCode, arrival.code));
  }
  if (const auto kib = shared_kib_per_sm(capability)) {
    evidence.push_back(published(kSharedKib, *kib, kCode, kCcclTraits));
  }
  return evidence;
}

Subject subject_of(const Entry& entry) {
  Subject subject{.name = entry.name, .is_hardware = entry.capability != 0};
  if (subject.is_hardware) subject.evidence = hardware_evidence(entry.capability);
  for (const Statement& statement : entry.statements) {
    for (const auto& [property, value] : statement.values) {
      subject.evidence.push_back(published(property, value, statement.kind, statement.source));
    }
  }
  return subject;
}

bool differs_by_product(const Evidence& evidence) {
  constexpr Property kProperties[] = {kSms, kL2Mib, kMemoryGbs, kTensorTflops};
  return std::ranges::count(kProperties, evidence.property) > 0;
}

}  // namespace

std::optional<Subject> published_subject(std::string_view name) {
  std::string key = lower_case(name);
  std::erase(key, '-');
  for (const Entry& entry : entries()) {
    if (std::ranges::count(entry.keys, key) > 0) return subject_of(entry);
  }
  return std::nullopt;
}

std::optional<std::string> generation_before(int capability) {
  std::optional<std::string> name;
  for (const Entry& entry : entries()) {
    if (entry.capability != 0 && entry.capability < capability) name = entry.keys[0];
  }
  return name;
}

std::vector<Evidence> published_evidence(int capability, std::string_view gpu) {
  const auto entry = std::ranges::find(entries(), capability, &Entry::capability);
  if (capability == 0 || entry == entries().end()) return {};
  std::vector<Evidence> evidence = subject_of(*entry).evidence;
  // The name of a MIG slice goes on after the product's.
  const auto is_this = [&](std::string_view product) { return gpu.ends_with(product); };
  if (std::ranges::none_of(entry->products, is_this)) std::erase_if(evidence, differs_by_product);
  return evidence;
}

std::vector<std::string> published_names() {
  std::vector<std::string> names;
  for (const Entry& entry : entries()) names.emplace_back(entry.keys[0]);
  return names;
}

std::vector<Evidence> documented_features(int capability) {
  std::vector<Evidence> evidence;
  for (const Arrival& arrival : kArrivals) {
    if (arrival.document == nullptr || capability > arrival.capability) continue;
    evidence.push_back(
        published(arrival.feature, capability == arrival.capability, kDatasheet, arrival.document));
  }
  return evidence;
}

}  // namespace hastu::lab
