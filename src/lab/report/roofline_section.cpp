// The report's roofline: its ceilings, and the kernels under them.
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "core/table.h"
#include "core/tensor.h"
#include "lab/probes/names.h"
#include "lab/profile/diagnosis.h"
#include "lab/profile/metrics.h"
#include "lab/profile/roofline.h"
#include "lab/report/inputs.h"
#include "lab/report/sections.h"
#include "markup/axis.h"
#include "markup/chart.h"

namespace hastu::lab {
namespace {

struct Ceiling {
  std::string name;  // with where it comes from, unless that is a probe
  double rate = 0;   // FLOP or bytes per second
};

struct Ceilings {
  std::vector<Ceiling> arithmetic;
  Ceiling memory;  // with a rate of 0 if no input gives it
};

Ceilings probed(const Measurements& measurements) {
  struct Source {
    const char* name;
    const char* probe;
    const char* type;
  };
  constexpr Source kSources[] = {{"wgmma FP8", names::kWgmma, names::kFp8},
                                 {"wgmma BF16", names::kWgmma, names::kBf16},
                                 {"mma.sync BF16", names::kMma, names::kBf16},
                                 {"FP32", names::kFma, names::kFp32}};
  Ceilings ceilings;
  for (const Source& source : kSources) {
    if (const Figure* rate = measurements.figure(source.probe, names::rate_of(source.type))) {
      ceilings.arithmetic.push_back({source.name, 1e12 * rate->sample.value});
    }
  }
  if (const Figure* rate = measurements.figure(names::kBandwidth, names::kHbmBandwidth)) {
    ceilings.memory = {"HBM", 1e9 * rate->sample.value};
  }
  return ceilings;
}

// Each kernel's peaks are at its own clocks; the longest kernel's are taken.
Ceilings profiled(const Profile& profile) {
  Ceilings ceilings;
  for (const KernelProfile& kernel : profile.kernels) {
    const std::optional<Roofline> roofline = roofline_of(kernel);
    if (!roofline || !is_drawable(roofline->peak_flops) || !is_drawable(roofline->peak_bytes)) {
      continue;
    }
    const std::string name = "profiler's " + roofline->arithmetic + " peak";
    if (std::ranges::count(ceilings.arithmetic, name, &Ceiling::name) == 0) {
      ceilings.arithmetic.push_back({name, roofline->peak_flops});
    }
    if (ceilings.memory.rate == 0) ceilings.memory = {"profiler's DRAM peak", roofline->peak_bytes};
  }
  return ceilings;
}

Ceilings benched(const Benchmark& benchmark) {
  const bool is_fp8 = benchmark.dtype == name_of(DType::kE4M3);
  return {{{is_fp8 ? "twice the benchmark's BF16 GEMM" : "benchmark's GEMM", benchmark.gemm_flops}},
          {"benchmark's copy", benchmark.copy_bytes}};
}

// The probes', and for what they lack, the benchmark's or else the profiler's.
Ceilings ceilings_of(const ReportInputs& inputs) {
  Ceilings ceilings = probed(inputs.measurements);
  const auto complete_from = [&](const Ceilings& other) {
    if (ceilings.arithmetic.empty()) ceilings.arithmetic = other.arithmetic;
    if (ceilings.memory.rate == 0) ceilings.memory = other.memory;
  };
  for (const Benchmark& benchmark : inputs.benchmarks) complete_from(benched(benchmark));
  for (const Profile& profile : inputs.profiles) complete_from(profiled(profile));
  std::ranges::stable_sort(ceilings.arithmetic, std::greater(), &Ceiling::rate);
  return ceilings;
}

constexpr int kHeight = 440;
constexpr double kTera = 1e12;

struct Dot {
  Xy point;            // FLOP a byte, and TFLOP/s
  std::string number;  // of its row in the tables
  std::string name;
  std::string classes;
};

// The dots, the legend and the tables, gathered before the chart's range is known.
struct Kernels {
  std::vector<Dot> dots;
  std::vector<std::pair<std::string, std::string>> keys;  // text and classes
  Html tables;
  int rows = 0;
  size_t files = 0;

  void add(const Benchmark& benchmark, const Measurements& measurements);
  void add(const Profile& profile);
};

void Kernels::add(const Benchmark& benchmark, const Measurements& measurements) {
  const std::string colour = Chart::series(files++);
  Table table{{"#", "shape", "pass", "us", "FLOP a byte", "TFLOP/s", "GB/s"}};
  for (const BenchedPass& pass : benchmark.passes) {
    const char* direction = pass.is_backward ? "backward" : "forward";
    const Xy point{pass.flops / pass.bytes, pass.flops / kTera};
    const std::string number = std::to_string(++rows);
    const std::string classes = colour + (pass.is_backward ? " round hollow" : " round");
    dots.push_back({point, number, pass.shape + ", " + direction, classes});
    if (std::ranges::count(keys, classes, &decltype(keys)::value_type::second) == 0) {
      keys.emplace_back(fmt::format("hastu {} {}", benchmark.dtype, direction), classes);
    }
    table.push_back({number, pass.shape, direction, figure(pass.seconds * 1e6), figure(point.x),
                     figure(point.y), figure(pass.bytes * 1e-9)});
  }
  Html html = tag("h3", "hastu's attention in " + benchmark.dtype);
  html += styled("p", "note",
                 fmt::format("From {}, on {}. Work is the unmasked GEMMs, and bytes are each "
                             "tensor's, once.",
                             benchmark.file, benchmark.device));
  if (!measurements.runs.empty() &&
      !benchmark.device.starts_with(measurements.runs[0].conditions.gpu + " (")) {
    html += styled("p", "caution", "This is another device than the probes and ladders ran on.");
  }
  tables += tag("article", html + html_table(table));
}

void Kernels::add(const Profile& profile) {
  const std::string classes = Chart::series(files++) + " round";
  const size_t dots_before = dots.size();
  Table table{{"#", "kernel", "us", "FLOP a byte", "TFLOP/s", "verdict"}};
  for (const KernelProfile& kernel : profile.kernels) {
    const std::optional<double> seconds = kernel[metric::kSeconds];
    const std::optional<Roofline> roofline = roofline_of(kernel);
    const Xy point = roofline ? Xy{roofline->intensity(), roofline->flops / kTera} : Xy{};
    const bool placed = is_drawable(point.x) && is_drawable(point.y);
    const std::string number = placed ? std::to_string(++rows) : "";
    if (placed) dots.push_back({point, number, kernel.name, classes});
    table.push_back({number, kernel.name, seconds ? figure(*seconds * 1e6) : "",
                     placed ? figure(point.x) : "", placed ? figure(point.y) : "",
                     diagnose(kernel).verdict});
  }
  if (dots.size() > dots_before) keys.emplace_back(profile.file, classes);
  std::string note = fmt::format(
      "From {}. Work and bytes are the profiler's counts. It runs kernels with cold caches, and "
      "may lock the clock, so they may be slower than in a benchmark.",
      profile.file);
  if (dots.size() - dots_before < profile.kernels.size()) {
    note +=
        " A kernel with no number did no floating-point work, or lacks the roofline's counters.";
  }
  tables +=
      tag("article", tag("h3", "Profiled kernels") + styled("p", "note", note) + html_table(table));
}

Html chart_of(const Ceilings& ceilings, const Kernels& kernels) {
  const double slope = ceilings.memory.rate / kTera;
  const double highest = ceilings.arithmetic.front().rate / kTera;
  const double lowest = ceilings.arithmetic.back().rate / kTera;
  Xy low{lowest / slope / 2, lowest / 2};
  Xy high{8 * highest / slope, 1.5 * highest};
  for (const Dot& dot : kernels.dots) {
    low = {std::min(low.x, dot.point.x / 1.5), std::min(low.y, dot.point.y / 1.5)};
    high = {std::max(high.x, 1.5 * dot.point.x), std::max(high.y, 1.5 * dot.point.y)};
  }
  const Axis x = decade_axis("FLOP a byte of device memory", low.x, high.x);
  const Axis y = decade_axis("TFLOP/s", low.y, high.y);
  Chart chart(x, y, kHeight);

  const auto on_slope = [&](double rate) { return Xy{rate / slope, rate}; };
  chart.line({on_slope(std::max(y.low, x.low * slope)), on_slope(highest)}, "roof");
  chart.key(
      fmt::format("slope: {}, {} GB/s", ceilings.memory.name, figure(ceilings.memory.rate * 1e-9)),
      "roof");
  for (const Ceiling& ceiling : ceilings.arithmetic) {
    const double rate = ceiling.rate / kTera;
    chart.line({on_slope(rate), {x.high, rate}}, "roof");
    chart.label({x.high, rate}, ceiling.name + ": " + figure(rate), "ink");
  }
  for (const auto& [text, classes] : kernels.keys) chart.key(text, classes);
  for (const Dot& dot : kernels.dots) {
    chart.dot(dot.point, 4, dot.classes,
              fmt::format("{}. {}: {} TFLOP/s", dot.number, dot.name, figure(dot.point.y)));
    chart.label(dot.point, dot.number, dot.classes);
  }
  std::string roofs;
  for (const Ceiling& ceiling : ceilings.arithmetic) {
    roofs += fmt::format("{}{} at {}", roofs.empty() ? "" : ", ", ceiling.name,
                         figure(ceiling.rate / kTera));
  }
  return tag("article",
             chart.html("Roofline") +
                 styled("p", "note",
                        "Ceilings in TFLOP/s: " + roofs +
                            ". They are measured by the probes, unless they name another source."));
}

}  // namespace

Html roofline_section(const ReportInputs& inputs) {
  Kernels kernels;
  for (const Benchmark& benchmark : inputs.benchmarks) kernels.add(benchmark, inputs.measurements);
  for (const Profile& profile : inputs.profiles) kernels.add(profile);
  const Ceilings ceilings = ceilings_of(inputs);
  Html html;
  if (ceilings.arithmetic.empty() || ceilings.memory.rate == 0) {
    html += missing("There are no ceilings to draw. Add the result of", "hastu lab probe");
  } else {
    html +=
        tag("p",
            "No kernel is faster than its arithmetic, or than memory can feed it. One under the "
            "slope needs more reuse; one far below the roof waits for something else.");
    html += chart_of(ceilings, kernels);
  }
  html += kernels.tables;
  if (inputs.benchmarks.empty()) {
    html += missing("For hastu's kernels, add the output of", "hastu bench attention --json");
  }
  if (inputs.profiles.empty()) {
    html += missing("For any other kernel, add the CSV of",
                    "hastu lab profile --save run.csv -- COMMAND");
  }
  return html;
}

}  // namespace hastu::lab
