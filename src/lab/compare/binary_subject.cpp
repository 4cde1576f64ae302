// A binary as one side of a comparison.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/text.h"
#include "lab/compare/published.h"
#include "lab/compare/side.h"
#include "lab/inspect/binary.h"

namespace hastu::lab {
namespace {

struct Use {
  int kernels = 0;
  std::string opcode;  // an example
};

struct Tally {
  int kernels = 0;
  int newest = 0;  // compute capability
  std::map<Feature, Use> uses;
  std::map<Quantity, double> largest;
  std::set<std::string> architectures;
  std::set<std::string> toolkits;

  void add(const Kernel& kernel) {
    if (kernel.instructions.empty()) return;  // a listing of resources rules nothing out
    ++kernels;
    newest = std::max(newest, kernel.capability());
    architectures.insert(kernel.arch);
    if (!kernel.toolkit.empty()) toolkits.insert("CUDA " + kernel.toolkit);
    for (const auto& [feature, mix] : by_feature(kernel.instructions)) {
      if (uses[feature].kernels++ == 0) uses[feature].opcode = mix.begin()->first;
    }
    if (!kernel.resources) return;
    raise(Quantity::kRegisters, kernel.resources->registers);
    raise(Quantity::kStaticSharedKib, kernel.resources->shared_bytes / 1024.0);
    raise(Quantity::kStackBytes, kernel.resources->stack_bytes);
  }

  void raise(Quantity quantity, double value) {
    largest[quantity] = std::max(largest[quantity], value);
  }
};

}  // namespace

Subject binary_subject(const std::filesystem::path& path, const Selection& selection) {
  Tally sass;
  Tally ptx;
  read_kernels(path, selection,
               [&](const Kernel& kernel) { (kernel.is_ptx() ? ptx : sass).add(kernel); });
  // The compiler may emulate what PTX asks for, so PTX speaks only where there is nothing else.
  const Tally& tally = sass.kernels > 0 ? sass : ptx;
  if (tally.kernels == 0) throw InputError(path.string() + " lists kernels, but not their code");
  const char* language = sass.kernels > 0 ? "SASS" : "PTX";

  const std::string architectures =
      join({tally.architectures.begin(), tally.architectures.end()}, ", ");
  Subject subject{.name = fmt::format("{} ({}{})", path.string(), architectures,
                                      selection.name.empty() ? "" : "; " + selection.name)};
  subject.conditions["architecture"] = architectures;
  subject.conditions["compiler"] = tally.toolkits.empty()
                                       ? "unknown"
                                       : join({tally.toolkits.begin(), tally.toolkits.end()}, ", ");

  const auto observe = [&](Property property, double value, const std::string& finding) {
    subject.evidence.push_back(
        {property, value, EvidenceKind::kCode, Origin::kObserved,
         fmt::format("{} of {} kernels' {}", finding, tally.kernels, language)});
  };
  for (const FeatureInfo& each : all_features()) {
    // tcgen05 takes its 16-bit and 32-bit types from a descriptor, which the code does not show.
    const bool hidden = tally.uses.contains(Feature::kTcgen05) &&
                        (each.feature == Feature::kBf16 || each.feature == Feature::kTf32 ||
                         each.feature == Feature::kFp4);
    if (const auto use = tally.uses.find(each.feature); use != tally.uses.end()) {
      observe(each.feature, 1,
              fmt::format("{} or its like in {}", use->second.opcode, use->second.kernels));
    } else if (!hidden) {
      observe(each.feature, 0, "in none");
    }
  }
  for (const auto& [quantity, value] : tally.largest) observe(quantity, value, "the largest");

  // Code cannot use what its GPU lacks. That a GPU has a feature says nothing of its use.
  for (Evidence& documented : documented_features(tally.newest)) {
    if (documented.value == 0) subject.evidence.push_back(std::move(documented));
  }
  return subject;
}

}  // namespace hastu::lab
