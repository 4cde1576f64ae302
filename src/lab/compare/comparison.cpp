#include "lab/compare/comparison.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "lab/compare/quantity.h"

namespace hastu::lab {
namespace {

constexpr double kAgreement = 0.1;  // figures this close tell the same story
constexpr double kNoise = 0.05;     // between two runs of a probe
constexpr double kSameClock = 0.02;

bool differ(double a, double b, double tolerance) {
  return std::abs(a - b) > tolerance * std::max(a, b);
}

Finding weigh(const Subject& subject, const Property& property) {
  Finding finding;
  std::set<EvidenceKind> kinds;
  for (const Evidence& evidence : subject.evidence) {
    if (evidence.property != property) continue;
    finding.evidence.push_back(evidence);
    kinds.insert(evidence.kind);
  }
  if (finding.evidence.empty()) return finding;
  const auto [low, high] = std::ranges::minmax_element(finding.evidence, {}, &Evidence::value);
  if (differ(low->value, high->value, kAgreement)) {
    finding.support = Support::kDisputed;
    return finding;
  }
  // What the lab saw goes before what others say.
  const Evidence& nearest = *std::ranges::max_element(finding.evidence, {}, &Evidence::origin);
  finding.value = nearest.value;
  finding.origin = nearest.origin;
  finding.support = kinds.size() > 1 ? Support::kConfirmed : Support::kUnconfirmed;
  return finding;
}

bool has_observations(const Subject& subject) {
  return std::ranges::any_of(subject.evidence, [](const Evidence& evidence) {
    return evidence.origin != Origin::kPublished;
  });
}

// A published subject goes by its name, and a file, whose name is long, by its side.
std::string feature_statement(const char* side, const Subject& subject, const Finding& finding,
                              std::string_view title) {
  const std::string label = has_observations(subject) ? side : subject.name;
  if (!finding.value) return fmt::format("for {}, {} is {}", label, title, name(finding.support));
  const char* yes = subject.is_hardware ? "has" : "uses";
  const char* no = subject.is_hardware ? "lacks" : "does not use";
  return fmt::format("{} {} {}", label, finding.value == 1 ? yes : no, title);
}

Claim feature_claim(const Subject& a, const Subject& b, const FeatureInfo& feature) {
  Claim claim{feature.feature, feature.key, feature.topic, weigh(a, feature.feature),
              weigh(b, feature.feature)};
  claim.statement = feature_statement("A", a, claim.a, feature.title) + "; " +
                    feature_statement("B", b, claim.b, feature.title);
  if (claim.a.value == 0 && claim.b.value == 1) claim.bottleneck = feature.bottleneck;
  return claim;
}

Claim quantity_claim(const Subject& a, const Subject& b, const QuantityInfo& quantity) {
  Claim claim{quantity.quantity, quantity.key, quantity.topic, weigh(a, quantity.quantity),
              weigh(b, quantity.quantity)};
  const bool unlike = claim.a.origin != claim.b.origin;
  const auto text = [&](const Finding& finding) {
    if (!finding.value) return std::string(name(finding.support));
    return figure(*finding.value) + (unlike ? fmt::format(" ({})", name(finding.origin)) : "");
  };
  claim.statement = fmt::format("{}: {} -> {}", quantity.title, text(claim.a), text(claim.b));
  if (claim.changed() && claim.b.value > claim.a.value) claim.bottleneck = quantity.bottleneck;
  return claim;
}

// "CUDA 13.0" matches "CUDA 13.0.88".
bool is_same_version(const std::string& a, const std::string& b) {
  return (a + '.').starts_with(b + '.') || (b + '.').starts_with(a + '.');
}

std::vector<std::string> cautions(const Subject& a, const Subject& b) {
  std::vector<std::string> texts;
  for (const auto& [condition, value] : a.conditions) {
    const auto other = b.conditions.find(condition);
    if (other == b.conditions.end()) continue;
    if (value == "unknown" || other->second == "unknown") {
      texts.push_back(fmt::format("The {} is not known for both, and may differ.", condition));
    } else if (!is_same_version(value, other->second)) {
      texts.push_back(fmt::format("The {} differs ({} against {}), which may explain a change.",
                                  condition, value, other->second));
    }
  }
  for (const auto& [clock, ours] : a.clocks) {
    const auto theirs = b.clocks.find(clock);
    if (theirs == b.clocks.end()) continue;
    const auto [our_low, our_high] = std::ranges::minmax(ours);
    const auto [their_low, their_high] = std::ranges::minmax(theirs->second);
    if (differ(our_low, their_high, kSameClock) || differ(our_high, their_low, kSameClock)) {
      texts.push_back(
          fmt::format("The {} differs ({:.0f} against {:.0f} MHz), which may explain a change.",
                      clock, fmt::join(ours, ", "), fmt::join(theirs->second, ", ")));
    }
  }
  if (has_observations(a) != has_observations(b)) {
    texts.emplace_back("One side was observed, and the other is only quoted from publications.");
  }
  if (a.is_hardware != b.is_hardware) {
    texts.emplace_back(
        "One side is a GPU, which has features; the other is code, which uses them.");
  }
  return texts;
}

// From two figures of one origin, or else 0.
double flop_per_byte(const Subject& subject, Origin origin) {
  const auto value = [&](Property property) {
    const auto found = std::ranges::find_if(subject.evidence, [&](const Evidence& evidence) {
      return evidence.property == property && evidence.origin == origin;
    });
    return found == subject.evidence.end() ? 0 : found->value;
  };
  const double gbs = value(Quantity::kMemoryGbs);
  const bool measured = origin == Origin::kMeasured;
  return gbs > 0 ? 1e3 * value(measured ? Quantity::kAttainedTflops : Quantity::kTensorTflops) / gbs
                 : 0;
}

std::string balance(const Subject& a, const Subject& b) {
  const bool measured =
      flop_per_byte(a, Origin::kMeasured) > 0 && flop_per_byte(b, Origin::kMeasured) > 0;
  const Origin origin = measured ? Origin::kMeasured : Origin::kPublished;
  const double from = flop_per_byte(a, origin);
  const double to = flop_per_byte(b, origin);
  if (from == 0 || to == 0) return "";
  const char* trend = std::abs(to / from - 1) <= kAgreement ? "arithmetic and memory kept pace"
                      : to > from ? "arithmetic outgrew memory, so reuse on the chip matters more"
                                  : "memory outgrew arithmetic";
  return fmt::format(
      "To keep the tensor cores busy takes {:.0f} -> {:.0f} FLOP a DRAM byte ({}): {}.", from, to,
      name(origin), trend);
}

}  // namespace

std::string_view name(Support support) {
  constexpr std::string_view kNames[] = {"unknown", "disputed", "unconfirmed", "confirmed"};
  return kNames[static_cast<int>(support)];
}

std::string_view name(EvidenceKind kind) {
  constexpr std::string_view kNames[] = {"datasheet", "code", "probe", "ladder"};
  return kNames[static_cast<int>(kind)];
}

std::string_view name(Origin origin) {
  constexpr std::string_view kNames[] = {"published", "observed", "measured"};
  return kNames[static_cast<int>(origin)];
}

bool Claim::changed() const {
  if (!a.value || !b.value) return false;
  // A measurement that is close enough to confirm a published figure is no change from it.
  const int measured = (a.origin == Origin::kMeasured) + (b.origin == Origin::kMeasured);
  return differ(*a.value, *b.value, measured == 2 ? kNoise : measured == 1 ? kAgreement : 0);
}

Comparison compare(const Subject& a, const Subject& b) {
  Comparison comparison{a.name, b.name, cautions(a, b), {}, balance(a, b)};
  std::vector<Claim>& claims = comparison.claims;
  for (const QuantityInfo& quantity : all_quantities())
    claims.push_back(quantity_claim(a, b, quantity));
  for (const FeatureInfo& feature : all_features()) claims.push_back(feature_claim(a, b, feature));
  std::erase_if(claims, [](const Claim& claim) {
    return claim.a.evidence.empty() && claim.b.evidence.empty();
  });
  std::ranges::stable_sort(claims, {}, &Claim::topic);
  return comparison;
}

}  // namespace hastu::lab
