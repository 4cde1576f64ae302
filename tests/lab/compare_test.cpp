#include "lab/compare/comparison.h"
#include "lab/compare/published.h"
#include "lab/compare/side.h"
#include "lab/lab_fixture.h"
#include "lab/listings.h"
#include "lab/synthetic_results.h"

namespace hastu::lab {
namespace {

Subject published(std::string_view name) {
  const std::optional<Subject> subject = published_subject(name);
  EXPECT_TRUE(subject) << name;
  return subject.value_or(Subject());
}

Claim claim_on(const Comparison& comparison, Property property) {
  const auto claim = std::ranges::find(comparison.claims, property, &Claim::property);
  return claim == comparison.claims.end() ? Claim() : *claim;
}

TEST(Compare, ConfirmsThatTmaCameWithFlashAttention3) {
  const Claim claim =
      claim_on(compare(published("fa2"), published("FlashAttention-3")), Feature::kTma);
  EXPECT_EQ(claim.statement, "FlashAttention-2 does not use TMA; FlashAttention-3 uses TMA");
  EXPECT_EQ(claim.support(), Support::kConfirmed);
  EXPECT_FALSE(claim.bottleneck.empty());
}

TEST(Compare, TellsTheGenerationsApart) {
  const Comparison hopper = compare(published("A100"), published("hopper"));
  EXPECT_EQ(claim_on(hopper, Quantity::kSharedKib).statement,
            "shared memory an SM, KiB: 164 -> 228");
  EXPECT_FALSE(claim_on(hopper, Feature::kCpAsync).changed());
  EXPECT_TRUE(has(hopper.balance, "201 -> 299"));
  EXPECT_TRUE(hopper.cautions.empty());

  const Claim withdrawn =
      claim_on(compare(published("hopper"), published("blackwell")), Feature::kWgmma);
  EXPECT_EQ(withdrawn.b.value, 0);
  EXPECT_TRUE(withdrawn.bottleneck.empty());
  EXPECT_EQ(
      claim_on(compare(published("maxwell"), published("volta")), Quantity::kMemoryGbs).support(),
      Support::kUnknown);
}

TEST(Compare, KnowsAFeatureIsUnusedOnlyWhereTheSourceWasReadForIt) {
  const Comparison comparison = compare(published("fa3"), published("fa4"));
  EXPECT_EQ(claim_on(comparison, Feature::kLdmatrix).support(), Support::kUnknown);
  EXPECT_EQ(claim_on(comparison, Feature::kFp4).support(), Support::kUnconfirmed);
}

TEST(Compare, HasATableThatAgreesWithItself) {
  for (const std::string& name : published_names()) {
    const Comparison comparison = compare(published(name), published(name));
    EXPECT_TRUE(has(to_text(comparison), "shows no change"));
    for (const Claim& claim : comparison.claims) {
      EXPECT_GE(claim.support(), Support::kUnconfirmed) << name << ' ' << claim.key;
    }
  }
}

TEST(Compare, ConfirmsOnlyWhenTwoKindsAgree) {
  const auto weigh = [](std::vector<Evidence> evidence) {
    return claim_on(compare({.evidence = std::move(evidence)}, {}), Quantity::kL2Mib).a;
  };
  const Evidence sheet{Quantity::kL2Mib, 50, EvidenceKind::kDatasheet};
  EXPECT_EQ(weigh({sheet, sheet}).support, Support::kUnconfirmed);

  const Finding near =
      weigh({sheet, {Quantity::kL2Mib, 48, EvidenceKind::kCode, Origin::kObserved}});
  EXPECT_EQ(near.support, Support::kConfirmed);
  EXPECT_EQ(near.value, 48);

  const Finding far = weigh({sheet, {Quantity::kL2Mib, 25, EvidenceKind::kCode}});
  EXPECT_EQ(far.support, Support::kDisputed);
  EXPECT_FALSE(far.value);
}

TEST(Compare, ReadsBinariesAndFlagsTheirCompilers) {
  const test::ScratchFolder folder;
  const auto file = folder.write("listing.txt", kListing);
  const Subject hopper = binary_subject(file, {.arch = "sm_90"});
  const Comparison comparison = compare(binary_subject(file, {.arch = "sm_80"}), hopper);

  const Claim tma = claim_on(comparison, Feature::kTma);
  EXPECT_TRUE(tma.changed());
  EXPECT_EQ(tma.a.support, Support::kConfirmed);  // its GPU has none
  ASSERT_EQ(tma.b.evidence.size(), 1U);           // that its GPU has one shows nothing
  EXPECT_EQ(tma.b.evidence[0].origin, Origin::kObserved);
  EXPECT_TRUE(has(tma.b.evidence[0].source, "UTMALDG.2D"));
  EXPECT_EQ(claim_on(comparison, Quantity::kRegisters).b.value, 168);
  EXPECT_TRUE(has(to_text(comparison), "The compiler differs (CUDA 12.8 against CUDA 13.0)"));
  EXPECT_TRUE(has(to_text(compare(published("fa2"), hopper)), "only quoted"));

  // Only the PTX has FP8, and it speaks only when it is all that was selected.
  const Comparison forms =
      compare(binary_subject(file, {}), binary_subject(file, {.arch = "compute_90"}));
  EXPECT_EQ(claim_on(forms, Feature::kFp8).statement, "A does not use FP8; B uses FP8");
}

Subject measured(const Results& results) {
  Measurements measurements;
  measurements.add("synthetic.json", results);
  return measured_subject(measurements);
}

TEST(Compare, ConfirmsAProbeByTheDatasheet) {
  const Comparison comparison = compare(published("ampere"), measured(synthetic_results()));
  const Claim rate = claim_on(comparison, Quantity::kTensorFlopPerClock);
  EXPECT_EQ(rate.statement, "FP16 FLOP a clock an SM: 2048 (published) -> 4000 (measured)");
  EXPECT_EQ(rate.b.support, Support::kConfirmed);
  EXPECT_TRUE(has(to_text(comparison), "gemm: bulk runs at 2.00 times the speed of plain"));
  EXPECT_DOUBLE_EQ(claim_on(comparison, Quantity::kGemmTflops).b.value.value_or(0), 500);  // no FP8
  EXPECT_TRUE(comparison.balance.empty());  // one side's is published, and the other's measured
}

TEST(Compare, KeepsAProductsDatasheetToThatProduct) {
  Results results = synthetic_results();
  const auto bandwidth = [&] {
    return claim_on(compare(published("hopper"), measured(results)), Quantity::kMemoryGbs);
  };
  EXPECT_EQ(bandwidth().b.support, Support::kUnconfirmed);
  results.conditions.gpu = "Synthetic H100 80GB HBM3";
  EXPECT_EQ(bandwidth().b.support, Support::kConfirmed);
  EXPECT_EQ(bandwidth().b.value, 3100);
  EXPECT_FALSE(bandwidth().changed());
  results.probes[1].figures[0].sample.value = 2000;
  EXPECT_EQ(bandwidth().b.support, Support::kDisputed);
}

TEST(Compare, WeighsResultsWithNoTable) {
  Results results = synthetic_results();
  results.conditions.capability = 91;
  const auto tma = [&] { return claim_on(compare(measured(results), {}), Feature::kTma).a; };
  EXPECT_EQ(tma().support, Support::kConfirmed);  // by a probe and a ladder
  results.ladders[0].rungs[1].error = NAN;
  EXPECT_EQ(tma().support, Support::kUnconfirmed);
}

TEST(Compare, AProbeThatDidNotRunShowsALackOnlyInAnOlderGpu) {
  Results results = synthetic_results();
  results.ladders.clear();
  results.probes[3] = {.name = "tma", .lacking = "it needs Hopper"};
  results.conditions.capability = 121;
  const Property property = Feature::kTma;
  EXPECT_EQ(std::ranges::count(measured(results).evidence, property, &Evidence::property), 0);
  results.conditions.capability = 87;
  const auto tma = claim_on(compare(measured(results), {}), Feature::kTma).a;
  EXPECT_EQ(tma.value, 0);
  EXPECT_EQ(tma.origin, Origin::kObserved);
}

TEST(Compare, TellsNoiseFromChangeAndFlagsConditions) {
  const Subject first = measured(synthetic_results());
  Results second = synthetic_results();
  second.conditions.measured_sm_mhz += 10;
  second.probes[0].figures[0].sample.value *= 1.02;
  EXPECT_TRUE(has(to_text(compare(first, measured(second))), "shows no change"));
  EXPECT_TRUE(compare(first, measured(second)).cautions.empty());

  second.probes[0].figures[0].sample.value = 36;
  second.conditions.measured_sm_mhz = 1800;
  second.conditions.driver = "2.0";
  second.conditions.compiler = "nvcc 13.0.12";
  const std::string text = to_text(compare(first, measured(second)));
  for (const char* part :
       {"L1 latency, cycles: 30 -> 36", "SM clock differs (1500 against 1800 MHz)",
        "driver differs", "compiler differs", "DRAM byte (measured)"}) {
    EXPECT_TRUE(has(text, part));
  }
}

}  // namespace
}  // namespace hastu::lab
