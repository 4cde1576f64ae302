#include "lab/profile/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <tuple>

#include "core/table.h"
#include "core/text.h"
#include "lab/profile/metrics.h"
#include "lab/profile/stalls.h"

namespace hastu::lab {
namespace {

using namespace metric;

// Percentages of a peak.
constexpr double kBusy = 60;       // below this on every unit, a kernel mostly waits
constexpr double kSaturated = 80;  // above it, only doing less will help
constexpr double kWellFed = 90;    // tensor cores this busy are the bound, however busy memory is

struct Unit {
  Name metric;
  std::string_view name;
  std::string_view advice;
};

constexpr Unit kMemoryUnits[] = {
    {kDram, "DRAM", "Move fewer bytes: fuse with the kernels around it, or store narrower types."},
    {kL2, "L2", "Reuse more within a block: larger tiles, or multicast across a cluster."},
    {kL1, "L1 and shared memory",
     "Read each value fewer times: keep larger tiles in registers, and use wider accesses."},
};

constexpr Unit kComputeUnits[] = {
    {kTensor, "the tensor cores",
     "Do less on them: skip masked or padded tiles, or use narrower types."},
    {kFp64, "the FP64 unit", "Use floats where they will do; a literal without an f is a double."},
    {kSpecial, "the special-function unit",
     "Use fewer transcendentals and conversions, or a polynomial on the FMA unit for some."},
    {kFma, "the FMA unit", "Use packed 16-bit arithmetic, or the tensor cores for GEMMs."},
    {kAlu, "the integer and logic unit",
     "Hoist address arithmetic and masks out of the main loop."},
    {kLoadStore, "the load and store unit", "Make fewer and wider accesses."},
    {kIssue, "instruction issue",
     "Shorten the main loop; 'hastu lab inspect' shows what it is made of."},
};

class Doctor {
 public:
  explicit Doctor(const KernelProfile& profile) : profile_(profile), stalls_(stalls_of(profile)) {
    diagnosis_.observations = observe(profile);
    judge();
  }

  const Diagnosis& diagnosis() const { return diagnosis_; }

 private:
  double value(Name name) const { return profile_[name].value_or(0); }
  void advise(std::string text) { diagnosis_.advice.push_back(std::move(text)); }

  void conclude(std::string_view bound, const std::string& cause) {
    diagnosis_.bound = bound;
    diagnosis_.verdict =
        fmt::format("Bound by {}. Compute is at {:.0f}% of its peak, memory at {:.0f}%.", cause,
                    value(kCompute), value(kMemory));
  }

  void judge() {
    if (!profile_[kCompute] || !profile_[kMemory]) {
      diagnosis_.bound = "unknown";
      diagnosis_.verdict = "The profile does not show what bounds it.";
      return advise("Profile again with the SpeedOfLight section.");
    }
    const double busiest = std::max(value(kCompute), value(kMemory));
    const bool starved = busiest < kBusy && profile_[kBlocks] && value(kBlocks) < value(kSms);
    if (starved) {
      conclude("grid",
               fmt::format("its grid: {:.0f} blocks for {:.0f} SMs", value(kBlocks), value(kSms)));
      advise("Split the work into more blocks, or batch it with other launches.");
    }
    advise_on_waste();
    if (busiest >= kBusy) {
      const bool by_memory = value(kMemory) > value(kCompute) && value(kTensor) < kWellFed;
      blame_unit(by_memory ? "memory" : "compute", busiest,
                 by_memory ? std::span<const Unit>(kMemoryUnits) : kComputeUnits);
    } else if (!starved) {
      conclude("latency",
               stalls_.empty() ? "latency" : "latency: warps wait most for " + stalls_[0].cause);
    }
    if (busiest < kSaturated) advise_on_waiting();
    advise_on_launch();
  }

  void blame_unit(std::string_view bound, double percentage, std::span<const Unit> units) {
    const Unit& unit =
        *std::ranges::max_element(units, {}, [&](const Unit& each) { return value(each.metric); });
    // The profile may lack the unit that is really the busiest.
    if (value(unit.metric) < 0.8 * percentage) {
      conclude(bound, std::string(bound));
      return advise("Profile again with --page raw, which shows the busiest unit.");
    }
    conclude(bound, fmt::format("{}: {}", bound, unit.name));
    advise(std::string(unit.advice));
  }

  // Work that the hardware does to no purpose comes first, whatever the bound.
  void advise_on_waste() {
    constexpr double kSectorBytes = 32;
    for (const auto& [name, sectors, verb] : {std::tuple(kLoadedPerSector, kLoadedSectors, "loads"),
                                              {kStoredPerSector, kStoredSectors, "stores"}}) {
      // A kernel that moves its tiles by TMA may load a few scalars besides.
      const bool few = profile_[sectors] && value(sectors) < 0.05 * value(kL2Sectors);
      if (!few && value(name) > 0 && value(name) <= kSectorBytes / 2) {
        advise(fmt::format("Coalesce global {}: they use {:.1f} bytes of each 32-byte sector.",
                           verb, value(name)));
      }
    }
    if (conflict_share(profile_) > 0.25 && value(kL1) >= kBusy / 2) {
      advise("Pad or swizzle the tiles in shared memory, to remove the bank conflicts.");
    }
    if (value(kActiveThreads) > 0 && value(kActiveThreads) < 24) {
      advise(fmt::format("Reduce divergence: {:.0f} of a warp's 32 threads are active on average.",
                         value(kActiveThreads)));
    }
  }

  void advise_on_waiting() {
    for (const Stall& stall : stalls_) {
      if (stall.share >= 0.2 && !stall.advice.empty()) advise(std::string(stall.advice));
    }
    // A tensor-core kernel hides latency by its pipeline, and has few warps on purpose.
    const std::string limit = occupancy_limit(profile_);
    if (diagnosis_.bound == "latency" && profile_[kTheoreticalOccupancy].value_or(100) < 50 &&
        value(kTensor) == 0 && !limit.empty()) {
      advise("Fit more warps on an SM; they are limited by " + limit + ".");
    }
  }

  void advise_on_launch() {
    const double waves = value(kWaves);
    if (waves > 1 && waves / std::ceil(waves) < 0.8) {
      advise(fmt::format("Size the grid to whole waves: the last of {:.0f} is {:.0f}% full.",
                         std::ceil(waves), 100 * (waves - std::floor(waves))));
    }
    if (profile_[kSeconds].value_or(1) < 10e-6) {
      advise("Fuse it or replay it in a graph: it lasts little longer than a launch.");
    }
  }

  const KernelProfile& profile_;
  std::vector<Stall> stalls_;
  Diagnosis diagnosis_;
};

std::string duration(double seconds) {
  return seconds < 1e-3 ? figure(seconds * 1e6) + " us" : figure(seconds * 1e3) + " ms";
}

std::string heading(const KernelProfile& profile) {
  std::string text =
      profile.launches == 1 ? "1 launch" : fmt::format("{} launches", profile.launches);
  if (!profile.grid.empty()) text += fmt::format(" of {} x {}", profile.grid, profile.block);
  if (const auto seconds = profile[kSeconds]) {
    text += ", " + duration(profile.total_seconds);
    if (profile.launches > 1) text += "; the longest, shown here, " + duration(*seconds);
  }
  return aligned({{profile.name}}) + aligned({{text}}, "  ");
}

}  // namespace

Diagnosis diagnose(const KernelProfile& profile) {
  return Doctor(profile).diagnosis();
}

std::string to_text(const std::vector<KernelProfile>& profiles) {
  std::vector<std::string> texts;
  for (const KernelProfile& profile : profiles) {
    const Diagnosis diagnosis = diagnose(profile);
    Table rows{{diagnosis.verdict}};
    for (const auto& [topic, text] : diagnosis.observations) {
      rows.push_back({std::string(topic), text.empty() ? "not in this profile" : text});
    }
    for (const std::string& advice : diagnosis.advice) rows.push_back({"try", advice});
    texts.push_back(heading(profile) + aligned(rows, "  "));
  }
  return join(texts, "\n");
}

}  // namespace hastu::lab
