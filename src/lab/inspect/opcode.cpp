#include "lab/inspect/opcode.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "core/text.h"

namespace hastu::lab {
namespace {

struct WorkInfo {
  Work work;
  std::string_view name;
  std::string_view opcodes;  // shell patterns: SASS in capitals, then PTX
};

// The first row that matches decides.
constexpr WorkInfo kWorks[] = {
    {Work::kTensor, "tensor",
     "[HIDBQO]MMA* [HIBQ]GMMA* UTC*MMA* mma.* wmma.mma.* wgmma.mma_async* tcgen05.mma*"},
    {Work::kSynchronisation, "synchronisation",
     "BAR* SYNCS* ARRIVES* ATOMS.ARRIVE* *DEPBAR* MEMBAR* ERRBAR* FENCE* WARPSYNC* WARPGROUP* "
     "UCGABAR* UTCBAR* UTMACMDFLUSH* ACQBULK* PREEXIT* bar.* barrier.* mbarrier.* membar* fence* "
     "wgmma.* *.commit* *.wait* cp.async.mbarrier* tcgen05.fence* griddepcontrol.*"},
    {Work::kAsynchronousCopy, "asynchronous copy", "LDGSTS* UTMA* UBLK* UTCCP* cp.* tcgen05.cp*"},
    {Work::kLocalMemory, "local memory", "LDL* STL* ld*.local* st*.local*"},
    {Work::kConstantMemory, "constant memory", "LDC* ULDC* ld.const* ld.param* st.param*"},
    {Work::kSharedMemory, "on-chip memory",
     "LDS* STS* ATOMS* LDTM* STTM* ld*.shared* st*.shared* atom*.shared* red*.shared* ldmatrix* "
     "stmatrix* tcgen05.ld* tcgen05.st*"},
    {Work::kGlobalMemory, "global memory",
     "LD LD.* LDG* ST ST.* STG* ATOM* RED RED.* REDG* TEX* TLD* SULD* SUST* "
     "ld.* ldu.* st.* atom.* red.* tex.* wmma.*"},
    {Work::kSpecial, "special function", "MUFU* ex2.* lg2.* tanh.* sin.* cos.* rcp.* *sqrt.*"},
    {Work::kConversion, "conversion", "F2F* F2I* I2F* I2I* FRND* cvt.*"},
    {Work::kControl, "control",
     "BRA* BRX* JM[PX]* CALL* RET* EXIT* BSSY* BSYNC* BREAK* YIELD* NANOSLEEP* "
     "bra* brx* call* ret* exit* trap* nanosleep*"},
    {Work::kOther, "integer and other", "mov.* selp.* FLO*"},
    {Work::kFloat, "floating point",
     "F* D[AFMS]* HADD2* HMUL2* HFMA2* HMNMX2* HSET* *.f16* *.bf16* *.f32* *.f64*"},
};

bool matches(const std::string& opcode, std::string_view patterns) {
  return std::ranges::any_of(split(patterns, ' '), [&](std::string_view pattern) {
    return fnmatch(std::string(pattern).c_str(), opcode.c_str(), 0) == 0;
  });
}

struct Traits {
  Work work = Work::kOther;
  std::vector<Feature> features;
};

// A library has millions of instructions, but only a few thousand different opcodes.
const Traits& traits_of(const std::string& opcode) {
  thread_local std::unordered_map<std::string, Traits> known;
  const auto [entry, is_new] = known.try_emplace(opcode);
  Traits& traits = entry->second;
  if (!is_new) return traits;
  const auto* row = std::ranges::find_if(
      kWorks, [&](const WorkInfo& candidate) { return matches(opcode, candidate.opcodes); });
  if (row != std::end(kWorks)) traits.work = row->work;
  for (const FeatureInfo& feature : all_features()) {
    if (matches(opcode, feature.opcodes)) traits.features.push_back(feature.feature);
  }
  return traits;
}

}  // namespace

std::string_view name(Work work) {
  return std::ranges::find(kWorks, work, &WorkInfo::work)->name;
}

Work work_of(const std::string& opcode) {
  return traits_of(opcode).work;
}

std::string tensor_shape(std::string_view opcode) {
  for (const std::string_view part : split(opcode, '.')) {
    if (part.size() < 3 || !is_digit(part.back())) continue;
    if (part[0] == 'm' && is_digit(part[1])) return std::string(part);
    if (!is_digit(part[0])) continue;
    if (const auto sizes = split(part, 'x'); sizes.size() == 3) {
      return fmt::format("m{}n{}k{}", sizes[0], sizes[1], sizes[2]);
    }
    // The three numbers run together: m is 8 or 16, and n is always 8.
    if (part.starts_with("168")) return fmt::format("m16n8k{}", part.substr(3));
    if (part.starts_with("88")) return fmt::format("m8n8k{}", part.substr(2));
  }
  return "";
}

int total(const Mix& mix) {
  int sum = 0;
  for (const auto& [opcode, count] : mix) sum += count;
  return sum;
}

std::map<Work, int> by_work(const Mix& mix) {
  std::map<Work, int> counts;
  for (const auto& [opcode, count] : mix) counts[work_of(opcode)] += count;
  return counts;
}

Mix only(const Mix& mix, Work work) {
  Mix part;
  for (const auto& entry : mix) {
    if (work_of(entry.first) == work) part.insert(entry);
  }
  return part;
}

std::map<Feature, Mix> by_feature(const Mix& mix) {
  std::map<Feature, Mix> uses;
  for (const auto& entry : mix) {
    for (const Feature feature : traits_of(entry.first).features) uses[feature].insert(entry);
  }
  return uses;
}

}  // namespace hastu::lab
