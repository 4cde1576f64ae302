#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include <algorithm>
#include "bench/attention_timing.h"
#include "bench/report.h"
#include "core/error.h"
#include "core/memory.h"
#include "gpu/normal_fill.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(BenchShapes, TheBuiltInOnesAreAmongThoseThatThePeersWereTimedOn) {
  const auto shapes = bench::standard_shapes();
  EXPECT_EQ(shapes.size(), 13);
  const auto path = test_data("bench/shapes.json");
  if (!path) GTEST_SKIP() << "HASTU_TEST_DATA is not set";
  const auto timed = bench::read_shapes(*path);
  for (const auto& shape : shapes) EXPECT_EQ(std::ranges::count(timed, shape), 1) << shape.name;
}

TEST(BenchShapes, CountUnmaskedPairs) {
  bench::AttentionShape shape{.heads = 2, .lengths = {6, 0}};
  EXPECT_EQ(shape.unmasked_pairs(), 2 * 21);
  shape.contexts = 1;
  shape.targets = 2;
  EXPECT_EQ(shape.unmasked_pairs(), 2 * (4 + 2 + 3 + 4 + 5 + 5));
}

TEST(BenchShapes, AreChosenByName) {
  const auto chosen = bench::only(bench::standard_shapes(), {"short_200_d32"});
  ASSERT_EQ(chosen.size(), 1);
  EXPECT_EQ(chosen[0].head_dim, 32);
  EXPECT_THAT([&] { bench::only(chosen, {"short"}); },
              ThrowsMessage<InputError>(HasSubstr("'short'; there are short_200_d32")));
}

TEST(BenchShapes, FaultsAreNamed) {
  const ScratchFolder folder;
  const auto expect = [&](const std::string& text, const std::string& message) {
    EXPECT_THAT([&] { bench::read_shapes(folder.write("bad.json", text)); },
                ThrowsMessage<InputError>(AllOf(HasSubstr("bad.json"), HasSubstr(message))));
  };
  const std::string start = R"([{"name": "a", "heads": 1, "head_dim": 8, )";
  expect("[\n{", "line 2");
  expect("{}", "the top level must be a list");
  expect("[{}]", "[0].name is missing");
  expect(start + R"("lengths": [4, -1]}])", "[0].lengths[1] must be a whole number from 0");
  expect(start + R"("lengths": [4], "bias": "rab"}])", "must be one of none, tables, dense");
  expect(start + R"("lengths": []}])", "must add up to between 1");
  expect(start + R"("lengths": [4], "targets": 5}])", "is 4, which cannot hold");
  expect(start + R"("lengths": [1000000], "repeat": 3000}])", "got 3000000000");
}

TEST(BenchFloor, IsTheLongestOfThreeTimes) {
  const bench::Ceilings ceilings{.flops = 100, .bytes = 10, .tanhs = 1};
  EXPECT_EQ(ceilings.floor_seconds({400, 10, 1}), 4);
  EXPECT_EQ(ceilings.floor_seconds({100, 30, 1}), 3);
  EXPECT_EQ(ceilings.floor_seconds({100, 10, 2}), 2);
}

TEST(BenchErrors, NanIsNeverSmall) {
  EXPECT_GT((bench::AttentionErrors{.dk = NAN}.largest()), bench::AttentionErrors::kAllowed);
}

using Bench = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Bench, kEachDevice, path_name);

TEST_P(Bench, InputsAreStandardNormalToTheEnd) {
  Arena arena(device());
  const Tensor tensor = arena.zeros(device().activation_type(), {3, 900'000});
  fill_normal(device(), tensor);
  double sum = 0;
  double squares = 0;
  for (const double value : download_floats(device(), tensor.select(0, 2))) {
    sum += value;
    squares += value * value;
  }
  EXPECT_NEAR(sum / 900'000, 0, 0.01);
  EXPECT_NEAR(squares / 900'000, 1, 0.01);
}

// The built-in variants, made small. A wrong result would throw.
TEST_P(Bench, RunsAndChecksEveryVariant) {
  for (bench::AttentionShape shape : bench::variant_shapes()) {
    if (!device().is_cuda() && shape.head_dim != 128) continue;
    shape.lengths = {300};
    shape.heads = shape.heads_per_key_head;
    const DType dtype = shape.dtype.value_or(device().activation_type());
    const bench::AttentionTiming timing = bench::time_attention(device(), dtype, shape);
    EXPECT_TRUE(timing.unsupported.empty() || shape.dtype) << shape.name;
    EXPECT_LT(timing.errors.largest(), bench::AttentionErrors::kAllowedInFp8) << shape.name;
  }
}

TEST_P(Bench, ReportsEveryShapeAsJson) {
  const bench::AttentionShape wide{.name = "wide", .heads = 1, .head_dim = 264, .lengths = {9}};
  const bench::AttentionShape ranking{.name = "ranking",
                                      .heads = 2,
                                      .head_dim = 32,
                                      .contexts = 1,
                                      .targets = 9,
                                      .lengths = {70, 0, 20}};
  std::stringstream text;
  bench::report_attention(device(), device().activation_type(), {wide, ranking},
                          bench::Format::kJson, text);

  const auto rows = nlohmann::json::parse(text);
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0]["unsupported"].is_string(), device().is_cuda());
  EXPECT_EQ(rows[0]["fwd_us"].is_null(), device().is_cuda());
  EXPECT_EQ(rows[1]["name"], "ranking");
  const auto number = [&](const char* field) { return rows[1][field].get<double>(); };
  const double forward_megaflops = 4e-6 * 32 * static_cast<double>(ranking.unmasked_pairs());
  EXPECT_NEAR(number("fwd_us") * number("fwd_tflops"), forward_megaflops, 1e-9);
  EXPECT_NEAR(number("bwd_us") * number("bwd_tflops"), 2.5 * forward_megaflops, 1e-9);
  EXPECT_GT(number("fwd_floor_us"), 0);
  EXPECT_GT(number("fwd_bytes"), 0);
  EXPECT_GT(number("bwd_bytes"), number("fwd_bytes"));
}

}  // namespace
}  // namespace hastu::test
