// Every input here is synthetic.
#include "lab/lab_fixture.h"
#include "lab/report/page.h"
#include "lab/synthetic_results.h"
#include "markup/chart.h"
#include "support/fuzz.h"

namespace hastu::lab {
namespace {

using namespace markup;

constexpr const char* kBenchmark = R"json([
{"name": "long", "fwd_us": 1000, "fwd_tflops": 400, "fwd_bytes": 1e9, "bwd_us": null,
 "device": "Synthetic GPU (sm90 kernels)", "dtype": "BF16", "gemm_tflops": 550,
 "copy_gb_per_s": 2500}])json";

// 1,000 FMAs a cycle at 1 GHz, and 500 GB/s.
constexpr const char* kProfile =
    "ID,Kernel Name,gpu__time_duration.sum,gpc__cycles_elapsed.avg.per_second,"
    "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum.per_cycle_elapsed,"
    "sm__sass_thread_inst_executed_op_ffma_pred_on.sum.peak_sustained,dram__bytes.sum.per_second,"
    "dram__bytes.sum.peak_sustained,dram__cycles_elapsed.avg.per_second\n"
    ",,ns,,,,,,\n"
    "0,axpy,2000,1e9,1000,8000,5e11,1000,1e9\n";

class Report : public ::testing::Test {
 protected:
  // The files' names say nothing of their kinds.
  std::string page_of(const std::vector<std::string>& contents) const {
    std::vector<std::string> files;
    files.reserve(contents.size());
    for (const std::string& content : contents) {
      files.push_back(folder_.write("input" + std::to_string(files.size()), content));
    }
    return report_page(read_report_inputs(files), "");
  }

  test::ScratchFolder folder_;
};

TEST_F(Report, ShowsEverySection) {
  const std::string page = page_of({kProfile, to_json(synthetic_results()), kBenchmark});
  for (const char* part :
       {"nvcc 13.0.1", "30 cycles to 128 KiB, 200 cycles to 16 MiB, 600 cycles beyond",
        "Not run: it needs clusters", "slope: HBM, 3100 GB/s", "wgmma BF16: 600",
        "<td>forward</td><td>1000</td><td>400</td><td>400</td><td>1000</td>",
        "<td>axpy</td><td>2</td><td>4</td><td>2</td>", "width:40.0%", "Ampere (A100 40 GB)"}) {
    EXPECT_TRUE(has(page, part));
  }
  for (const char* part :
       {"Add the result", "another device", "<script", "http:", "https:", "url("}) {
    EXPECT_FALSE(contains(page, part)) << part;
  }
}

TEST_F(Report, SaysWhatSuppliesAMissingSection) {
  const std::string benched = page_of({kBenchmark});
  for (const char* part : {"<code>hastu lab probe", "<code>hastu lab ladder",
                           "<code>hastu lab profile", "s GEMM: 550"}) {
    EXPECT_TRUE(has(benched, part));
  }
  const std::string profiled = page_of({kProfile});
  EXPECT_TRUE(has(profiled, "<code>hastu bench attention --json"));
  EXPECT_TRUE(has(profiled, "s FP32 peak: 16"));
}

TEST_F(Report, GivesEachTypeOfABenchmarkItsOwnTable) {
  std::string wide = kBenchmark, narrow = wide.substr(1);
  wide.back() = ',';
  narrow.replace(narrow.find("BF16"), 4, "F8_E4M3");
  const std::string page = page_of({wide + narrow});
  EXPECT_TRUE(has(page, "attention in BF16"));
  EXPECT_TRUE(has(page, "attention in F8_E4M3"));
}

TEST_F(Report, ReadsFilesThatStartWithAByteOrderMark) {
  const std::string mark(kByteOrderMark);
  const std::string results = to_json(synthetic_results());
  EXPECT_EQ(page_of({mark + kProfile, mark + results, mark + kBenchmark}),
            page_of({kProfile, results, kBenchmark}));
}

TEST_F(Report, KeepsNamesAsText) {
  const std::string name = "<x y='z'>&";
  Results results = synthetic_results();
  Conditions& conditions = results.conditions;
  ProbeResult& probe = results.probes[0];
  probe.curves.push_back({name, name, name, probe.curves[0].points});
  LadderResult& ladder = results.ladders[0];
  for (std::string* text :
       {&conditions.gpu, &conditions.driver, &conditions.date, &probe.method,
        &probe.figures[0].name, &probe.figures[0].unit, &results.probes[4].name,
        &results.probes[4].lacking, &ladder.name, &ladder.shape, &ladder.rungs[1].name,
        &ladder.rungs[1].adds, &ladder.libraries[0].name}) {
    *text = name;
  }
  const auto renamed = [&](std::string text, const std::string& old) {
    return text.replace(text.find(old), old.size(), name);
  };
  const std::string page = page_of(
      {to_json(results), renamed(kProfile, "axpy"), renamed(renamed(kBenchmark, "long"), "BF16")});
  EXPECT_TRUE(has(page, "<title>hastu lab: &#60;x y=&#39;z&#39;&#62;&#38;</title>"));
  EXPECT_FALSE(contains(page, "<x"));
  EXPECT_FALSE(contains(page, "'z"));
  EXPECT_EQ(tag("a", {{"b", "\"c"}}, "\033\xff \xc0\xbc \xc2\xb5 \xe2").markup(),
            "<a b=\"&#34;c\">?? ?? \xc2\xb5 ?</a>");
}

TEST_F(Report, RefusesABenchmarkWithoutBytes) {
  std::string benchmark = kBenchmark;
  benchmark.replace(benchmark.find("fwd_bytes"), 3, "old");
  EXPECT_TRUE(has(message_of([&] { page_of({benchmark}); }), "input0: [0].fwd_bytes is missing"));
}

TEST_F(Report, DrawsOrRefusesDamagedInput) {
  const test::Corpus corpus{{to_json(synthetic_results()), kBenchmark, kProfile},
                            {"null", "0", "-1", "1e29", "1e-29", "1e308", "[]", "\"bytes\""}};
  test::fuzz(corpus, 600, "input0", [&](const std::string& content) {
    const std::string page = page_of({content});
    EXPECT_FALSE(contains(page, "nan%") || contains(page, "nan,")) << content;
  });
}

TEST(Chart, PlacesPointsOnItsAxes) {
  const Axis sizes = doubling_axis("bytes", 1024, 1 << 20);
  EXPECT_EQ(sizes.ticks.front().label, "4 KiB");
  Chart chart(sizes, {.high = 40}, 100);
  chart.dot({32768, 10}, 2, "c0", "");
  EXPECT_TRUE(has(chart.html("").markup(), R"(cx="50.00%" cy="75.00%")"));
  for (const Axis& axis : {linear_axis("", 0, 0), doubling_axis("", 8, 8), decade_axis("", 1, 1)}) {
    EXPECT_LT(axis.low, axis.high);
    EXPECT_GE(axis.ticks.size(), 2U);
  }
}

}  // namespace
}  // namespace hastu::lab
