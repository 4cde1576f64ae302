#include <algorithm>

#include "lab/lab_fixture.h"
#include "lab/measurements.h"
#include "lab/results_text.h"
#include "lab/synthetic_results.h"

namespace hastu::lab {
namespace {

// With each run of spaces as one.
std::string squeezed(std::string text) {
  const auto are_spaces = [](char a, char b) { return a == ' ' && b == ' '; };
  text.erase(std::unique(text.begin(), text.end(), are_spaces), text.end());
  return text;
}

TEST(Results, SummariseTakesTheMedianAndTheRange) {
  const Sample odd = summarise({9, 1, 2});
  EXPECT_EQ(odd.value, 2);
  EXPECT_EQ(odd.low, 1);
  EXPECT_EQ(odd.high, 9);
  EXPECT_EQ(summarise({4, 1, 2, 100}).value, 3);
  EXPECT_TRUE(std::isnan(summarise({1, NAN, 2}).value));
  EXPECT_THROW(summarise({}), Error);
}

TEST(Results, SurviveBeingSaved) {
  const test::ScratchFolder folder;
  Results results = synthetic_results();
  results.ladders[0].rungs[0].error = NAN;
  const Results back = read_results(folder.write("saved.json", to_json(results)));
  EXPECT_EQ(to_json(back), to_json(results));
  EXPECT_EQ(to_text(back.conditions), to_text(results.conditions));
  EXPECT_EQ(to_text(back.probes.at(2)), to_text(results.probes[2]));
  EXPECT_EQ(to_text(back.ladders.at(0)), to_text(results.ladders[0]));
}

TEST(Results, ErrorsNameTheFileAndTheField) {
  const test::ScratchFolder folder;
  const auto error_with = [&](const std::string& from, const std::string& to) {
    std::string json = to_json(synthetic_results());
    json.replace(json.find(from), from.size(), to);
    return message_of([&] { read_results(folder.write("bad.json", json)); });
  };
  EXPECT_TRUE(has(error_with("\"version\":1", "\"version\":2"), "bad.json: version is 2, but"));
  EXPECT_TRUE(has(error_with("hastu-lab-results", "other"), "bad.json is not a result"));
  EXPECT_TRUE(has(error_with("\"sms\"", "\"sm\""), "conditions.sms is missing"));
  EXPECT_TRUE(has(error_with("\"sms\":100", "\"sms\":1.5"), "sms must be a whole number"));
  EXPECT_TRUE(has(error_with("\"GB/s\"", "7"), "probes[1].figures[0].unit must be a string"));
  EXPECT_TRUE(has(error_with("4000.0", "1e300"), "figures[0].peak is too large"));
  EXPECT_TRUE(has(error_with("\"dsmem\"", "\"tma\""), "probes[4].name repeats \"tma\""));
  EXPECT_TRUE(has(error_with("{", "{{"), "bad.json is not JSON"));
  EXPECT_TRUE(has(error_with("{", std::string(100000, '[')), "nests more than"));
  EXPECT_TRUE(has(error_with("{", std::string(5 << 20, ' ') + '{'), "bad.json"));
}

TEST(Results, ReadAsTables) {
  const Results results = synthetic_results();
  EXPECT_TRUE(has(squeezed(to_text(results.probes[0])), "l1_latency 30 cycles 10.0%\n"));
  EXPECT_TRUE(has(squeezed(to_text(results.probes[2])), "600 TFLOP/s 0.0% 75% of 800 1500 MHz"));
  EXPECT_TRUE(has(to_text(results.probes[4]), "not run: it needs clusters"));
  const std::string ladder = squeezed(to_text(results.ladders[0]));
  EXPECT_TRUE(has(ladder, "bulk 2000 us 0.0% 500 2.00x 80% 1.0e-03 bulk copies"));
  EXPECT_TRUE(
      has(ladder, "paired not run: it needs Blackwell\n narrow 1000 us 0.0% 1000 2.00x 160%"));
}

TEST(Results, CombineOnlyForOneGpuAndWithoutRepeats) {
  Results probes = synthetic_results();
  Results ladders = probes;
  probes.ladders.clear();
  ladders.probes.clear();
  Measurements measurements;
  measurements.add("probe.json", probes);
  measurements.add("ladder.json", ladders);
  EXPECT_TRUE(measurements.figure("tma", "copy_bandwidth"));
  EXPECT_EQ(measurements.ladders.size(), 1U);
  const auto add_more = [&] { measurements.add("more.json", ladders); };
  EXPECT_TRUE(has(message_of(add_more), "more.json repeats the ladder \"gemm\""));
  ladders.conditions.sms = 50;
  EXPECT_TRUE(has(message_of(add_more), "two GPUs"));
}

}  // namespace
}  // namespace hastu::lab
