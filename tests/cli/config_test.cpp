#include <fstream>

#include "cli/command.h"

namespace hastu::test {
namespace {

using ::testing::HasSubstr;

const std::string kBenchmark = "config " HASTU_SOURCE_DIR "/configs/synthetic-benchmark.gin";

TEST_F(Command, ConfigPrintsWhatLoadsToTheSame) {
  const std::string printed = output_of(kBenchmark + " --set TrainerArgs.profile=True");
  EXPECT_THAT(printed, HasSubstr("# TrainerArgs.profile has no effect: "));
  EXPECT_THAT(printed, HasSubstr("\nOptimizerArgs.weight_decay = 0.01\n"));
  std::ofstream(folder_ / "printed.gin") << printed;
  EXPECT_EQ(output_of("config printed.gin"), printed);
}

TEST_F(Command, ConfigPrintsJson) {
  const nlohmann::json json = json_of(kBenchmark + " --set TrainerArgs.profile=True --json");
  EXPECT_EQ(json["task"], "ranking");
  EXPECT_EQ(json["settings"]["RankingArgs.prediction_head_arch"], nlohmann::json({256, 4}));
  EXPECT_EQ(json["settings"]["events/FeatureArgs.value_dists"]["video"],
            "@popularity/RandomDistribution()");
  EXPECT_EQ(json["no_effect"].size(), 1U);
}

TEST_F(Command, ConfigRefusesAnotherBackEnd) {
  expect_failure("config --set NetworkArgs.kernel_backend=triton", 2, R"(must be "cutlass")");
}

TEST_F(Command, ALogInPlaceOfAConfigIsPointedToData) {
  expect_failure("train log.csv --out run --device cpu", 2, "a log is given with --data");
  folder_.write("a.gin", "user,item\n");
  EXPECT_THAT(
      run("train a.gin --out run --device cpu").err,
      ::testing::AllOf(HasSubstr("expected Class.field"), ::testing::Not(HasSubstr("--data"))));
}

}  // namespace
}  // namespace hastu::test
