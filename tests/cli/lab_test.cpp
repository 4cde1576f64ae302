#include "cli/command.h"
#include "lab/listings.h"

namespace hastu::test {
namespace {

class Lab : public Command {
 protected:
  void SetUp() override { folder_.write("listing.txt", lab::kListing); }
};

TEST_F(Lab, InfersLevels) {
  folder_.write("curve.csv", "bytes,latency\n4096,300\n1024,30\n2048,30\n8192,300\n");
  EXPECT_EQ(output_of("lab infer curve.csv --json"),
            R"({"levels":[{"bytes":2048,"latency":30.0},{"bytes":null,"latency":300.0}]})"
            "\n");
  expect_failure("lab infer absent.csv", 2, "cannot open absent.csv");
}

TEST_F(Lab, OpensTheH100ResultsOfTheDocs) {
  std::filesystem::create_directory_symlink(HASTU_SOURCE_DIR "/docs/lab", folder_ / "lab");
  EXPECT_THAT(output_of("lab compare ampere lab/h100-probe.json,lab/h100-ladder.json"),
              ::testing::HasSubstr("B has TMA [confirmed]"));
  output_of(
      "lab report lab/h100-probe.json lab/h100-ladder.json lab/h100-attention.json "
      "lab/h100-fp8-profile.csv --out page.html");
  for (const char* part : {"far_l2_latency", "cuDNN", "full_4k_d256", "attention_pass"}) {
    EXPECT_THAT(read("page.html"), ::testing::HasSubstr(part));
  }
}

TEST_F(Lab, InspectsAndDiffs) {
  const auto kernels = json_of("lab inspect --kernel gemm listing.txt --threads 128")["kernels"];
  ASSERT_EQ(kernels.size(), 3U);
  EXPECT_EQ(kernels[0]["registers"], 96);
  EXPECT_EQ(kernels[0]["occupancy"]["blocks"], 5);
  EXPECT_EQ(kernels[1]["tensor"][0]["shape"], "m64n128k16");
  EXPECT_TRUE(kernels[2]["occupancy"].is_null());

  const auto diff =
      json_of("lab inspect listing.txt --diff --kernel gemm --arch sm_80 --arch sm_90");
  EXPECT_EQ(diff["a"]["main_loop"]["total"], 5);
  EXPECT_EQ(diff["b"]["arch"], "sm_90a");
  expect_failure("lab inspect listing.txt --arch sm_80 --arch sm_90", 2, "without --diff");
  expect_failure("lab inspect listing.txt --kernel conv --json", 2, "no kernel");
}

TEST_F(Lab, KeepsControlCharactersFromTheTerminal) {
  folder_.write("run.csv", "ID,Kernel Name,gpu__time_duration.sum\n,,ns\n0,a\033[2J\xff,2000\n");
  EXPECT_THAT(output_of("lab profile run.csv"), ::testing::StartsWith("a?[2J"));
  EXPECT_EQ(json_of("lab profile run.csv")["kernels"][0]["bound"], "unknown");
  expect_failure("lab profile run.csv --kernel gemm", 2, "no kernel");
  expect_failure("lab profile run.csv --lock-clocks", 2, "need a command to run");
  expect_failure("lab profile run.csv --source", 2, "no .ncu-rep report");
  expect_failure("lab profile absent.csv", 2, "cannot open absent.csv");
}

TEST_F(Lab, Compares) {
  const auto claims = json_of("lab compare fa2 listing.txt --arch sm_90")["claims"];
  const auto tma =
      std::ranges::find_if(claims, [](const auto& claim) { return claim["property"] == "tma"; });
  ASSERT_NE(tma, claims.end());
  EXPECT_EQ((*tma)["a"]["value"], false);
  EXPECT_EQ((*tma)["b"]["evidence"][0]["origin"], "observed");
  expect_failure("lab compare fa2 kepler", 2, "kepler is neither a file nor one of maxwell");
}

// Synthetic: no GPU gave these figures.
std::string saved_result(const std::string& probes, const std::string& ladders) {
  return R"({"format": "hastu-lab-results", "version": 1, "conditions": {"gpu": "Synthetic",
    "capability": 90, "sms": 100, "l2_bytes": 0, "shared_bytes_per_sm": 0, "most_sm_mhz": 1000,
    "memory_mhz": 1000, "measured_sm_mhz": 1000, "driver": "1", "compiler": "nvcc 13.0.1",
    "hastu": "0", "date": ""}, "probes": [)" +
         probes + R"(], "ladders": [)" + ladders + "]}";
}

class LabResults : public Lab {
 protected:
  void SetUp() override {
    Lab::SetUp();
    folder_.write("probe.json", saved_result(R"({"name": "tma", "method": "", "lacking": "",
      "curves": [], "figures": [{"name": "copy_bandwidth", "unit": "bytes/cycle/SM", "value": 40,
      "low": 39, "high": 41, "peak": null, "sm_mhz": null}]})",
                                             ""));
    folder_.write("ladder.json", saved_result("", R"({"name": "gemm", "shape": "", "flop": 1e12,
      "libraries": [], "rungs": [{"name": "bulk", "adds": "", "feature": "tma", "lacking": "",
      "seconds": {"value": 1, "low": 1, "high": 1}, "error": 0}]})"));
  }
};

TEST_F(LabResults, AreComparedAsOneSide) {
  const std::string text = output_of("lab compare ampere probe.json,ladder.json");
  EXPECT_THAT(text, ::testing::ContainsRegex("B has TMA .confirmed"));
  EXPECT_THAT(text, ::testing::ContainsRegex("yes +probe +measured"));
  EXPECT_THAT(text, ::testing::ContainsRegex("yes +ladder +measured"));
  EXPECT_THAT(output_of("lab compare probe.json listing.txt --arch sm_90"),
              ::testing::Not(::testing::HasSubstr("compiler differs")));
  expect_failure("lab compare ampere probe.json,absent.json", 2, "cannot open absent.json");
  expect_failure("lab compare ampere probe.json,listing.txt", 2, "not a saved result");
  expect_failure("lab compare ampere probe.json --arch sm_90", 2, "need a binary");
}

TEST_F(LabResults, AreReportedWithTheBenchmarksOutput) {
  folder_.write("shapes.json",
                R"([{"name": "tiny", "heads": 1, "head_dim": 32, "lengths": [40]}])");
  folder_.write("bench", output_of("bench attention --device cpu --shapes shapes.json --json"));
  output_of("lab report ladder.json bench probe.json --against volta --out page.html");
  for (const char* part :
       {"copy_bandwidth", "bulk", "tiny, backward", "Volta (V100)", "another device"}) {
    EXPECT_THAT(read("page.html"), ::testing::HasSubstr(part));
  }
  expect_failure("lab report probe.json --out ./probe.json", 2, "would overwrite");
  expect_failure("lab report listing.txt --out other.html", 2, "listing.txt is no JSON file");
  expect_failure("lab report bench --against volta --out other.html", 2, "--against needs");
  EXPECT_FALSE(exists("other.html"));
}

}  // namespace
}  // namespace hastu::test
