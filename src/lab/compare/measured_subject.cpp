// The results of probes and ladders as one side of a comparison.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "lab/compare/published.h"
#include "lab/compare/side.h"
#include "lab/probes/names.h"
#include "lab/results_text.h"

namespace hastu::lab {
namespace {

using enum Quantity;
using Evidences = std::vector<Evidence>;

constexpr double kKib = 1024;
constexpr double kMib = 1024 * kKib;

struct Gauge {
  Quantity quantity;
  const char* probe;
  std::string figure;
  double unit = 1;  // the quantity's, in the figure's
};

// What one thread can use of a cache is not its size, so those are quantities of their own.
std::vector<Gauge> gauges() {
  return {{kSharedKib, names::kLatency, names::kSharedSize, kKib},
          {kUsableL1Kib, names::kLatency, names::kL1Size, kKib},
          {kNearL2Mib, names::kLatency, names::kL2Size, kMib},
          {kSharedCycles, names::kLatency, names::kSharedLatency},
          {kL1Cycles, names::kLatency, names::kL1Latency},
          {kL2Cycles, names::kLatency, names::kL2Latency},
          {kMemoryCycles, names::kLatency, names::kHbmLatency},
          {kSharedBytesPerClock, names::kBandwidth, names::kSharedBandwidth},
          {kL2Gbs, names::kBandwidth, names::kL2Bandwidth},
          {kMemoryGbs, names::kBandwidth, names::kHbmBandwidth},
          {kFp32Tflops, names::kFma, names::rate_of(names::kFp32)},
          {kMmaSyncTflops, names::kMma, names::rate_of(names::kFp16)},
          {kCpAsyncBytesPerClock, names::kCpAsync, names::kCopyBandwidth},
          {kTmaBytesPerClock, names::kTma, names::kCopyBandwidth},
          {kMbarrierCycles, names::kSync, "mbarrier"}};
}

Evidence probed(Property property, double value, const char* probe, const Figure& found) {
  const std::string clock = found.sm_mhz ? fmt::format(" at {:.0f} MHz", *found.sm_mhz) : "";
  return {property, value, EvidenceKind::kProbe, Origin::kMeasured,
          fmt::format("{}: {} of {}{}", probe, found.name, value_text(found), clock)};
}

// mma.sync falls well short of Hopper's peak, so there only wgmma speaks for the tensor cores.
void add_tensor_rate(Evidences& evidence, const Measurements& measurements) {
  const Conditions& conditions = measurements.runs[0].conditions;
  const char* probe = conditions.capability >= 90 ? names::kWgmma : names::kMma;
  const Figure* rate = measurements.figure(probe, names::rate_of(names::kFp16));
  if (!rate) return;
  const double teraflops = rate->sample.value;
  evidence.push_back(probed(kAttainedTflops, teraflops, probe, *rate));
  if (const double sm_cycles = rate->sm_mhz.value_or(0) * 1e6 * conditions.sms; sm_cycles > 0) {
    evidence.push_back(probed(kTensorFlopPerClock, teraflops * 1e12 / sm_cycles, probe, *rate));
  }
}

void add_probes(Evidences& evidence, const Measurements& measurements) {
  for (const Gauge& gauge : gauges()) {
    if (const Figure* found = measurements.figure(gauge.probe, gauge.figure)) {
      evidence.push_back(
          probed(gauge.quantity, found->sample.value / gauge.unit, gauge.probe, *found));
    }
  }
  add_tensor_rate(evidence, measurements);
  for (const names::Witness& witness : names::kWitnesses) {
    const ProbeResult* probe = measurements.probe(witness.probe);
    if (const Figure* found = measurements.figure(witness.probe, witness.figure)) {
      evidence.push_back(probed(witness.feature, 1, witness.probe, *found));
    } else if (probe && !probe->lacking.empty() &&
               measurements.runs[0].conditions.capability < witness.since) {
      evidence.push_back({witness.feature, 0, EvidenceKind::kProbe, Origin::kObserved,
                          probe->name + " did not run: " + probe->lacking});
    }
  }
}

// A rung that did not run shows nothing: it needs all the features below it as well as its own.
void add_ladder(Subject& subject, const LadderResult& ladder) {
  const auto climbed = [&](Property property, double value, const std::string& finding) {
    subject.evidence.push_back(
        {property, value, EvidenceKind::kLadder, Origin::kMeasured, ladder.name + ": " + finding});
  };
  const Rung* below = nullptr;
  const Rung* fastest = nullptr;  // in 16 bits
  bool in_fp8 = false;
  for (const Rung& rung : ladder.rungs) {
    in_fp8 |= rung.feature == info(Feature::kFp8).key;
    if (!ran(rung) || !std::isfinite(rung.error)) continue;
    const auto features = all_features();
    const auto feature = std::ranges::find(features, rung.feature, &FeatureInfo::key);
    if (feature != features.end()) {
      climbed(feature->feature, 1,
              below ? fmt::format("{} runs at {:.2f} times the speed of {}", rung.name,
                                  below->seconds.value / rung.seconds.value, below->name)
                    : rung.name + " ran");
    }
    if (!in_fp8 && (!fastest || rung.seconds.value < fastest->seconds.value)) fastest = &rung;
    below = &rung;
  }
  constexpr std::pair<std::string_view, Quantity> kTops[] = {
      {"gemm", kGemmTflops}, {"attention", kAttentionTflops}, {"causal-attention", kCausalTflops}};
  for (const auto& [name, quantity] : kTops) {
    if (name != ladder.name || !fastest) continue;
    climbed(quantity, teraflops(ladder, *fastest), fastest->name + ", " + ladder.shape);
    subject.conditions[ladder.name + " shape"] = ladder.shape;
  }
}

// The driver repeats what the maker says, so it cannot confirm a datasheet.
void add_driver(Evidences& evidence, const Conditions& conditions) {
  for (const auto& [quantity, value] : {std::pair<Quantity, double>(kSms, conditions.sms),
                                        {kL2Mib, conditions.l2_bytes / kMib},
                                        {kSharedKib, conditions.shared_bytes_per_sm / kKib}}) {
    if (value == 0) continue;
    evidence.push_back(
        {quantity, value, EvidenceKind::kDatasheet, Origin::kObserved, "the driver"});
  }
}

void add_conditions(Subject& subject, const std::vector<SavedRun>& runs) {
  const auto all = [&](std::string Conditions::*field) {
    std::set<std::string> values;
    for (const SavedRun& run : runs) {
      const std::string& value = run.conditions.*field;
      values.insert(value.empty() ? "unknown" : value);
    }
    return join({values.begin(), values.end()}, ", ");
  };
  std::string& compiler = subject.conditions["compiler"] = all(&Conditions::compiler);
  // A binary knows its compiler only as a release of CUDA.
  if (compiler.starts_with("nvcc ") && !contains(compiler, ",")) compiler.replace(0, 4, "CUDA");
  subject.conditions["driver"] = all(&Conditions::driver);
  subject.conditions["version of hastu"] = all(&Conditions::hastu);
  for (const SavedRun& run : runs) {
    subject.clocks["SM clock"].push_back(run.conditions.measured_sm_mhz);
    subject.clocks["memory clock"].push_back(run.conditions.memory_mhz);
  }
}

}  // namespace

Subject measured_subject(const Measurements& measurements) {
  const Conditions& conditions = measurements.runs.at(0).conditions;
  std::string files;
  for (const SavedRun& run : measurements.runs) files += (files.empty() ? "" : ", ") + run.file;
  Subject subject{.name = fmt::format("{} ({})", conditions.gpu, files), .is_hardware = true};
  add_conditions(subject, measurements.runs);
  add_probes(subject.evidence, measurements);
  for (const LadderResult& ladder : measurements.ladders) add_ladder(subject, ladder);
  add_driver(subject.evidence, conditions);
  std::ranges::move(published_evidence(conditions.capability, conditions.gpu),
                    std::back_inserter(subject.evidence));
  return subject;
}

}  // namespace hastu::lab
