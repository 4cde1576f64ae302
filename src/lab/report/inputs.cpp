#include "lab/report/inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "core/error.h"
#include "lab/input.h"
#include "lab/profile/ncu.h"

namespace hastu::lab {
namespace {

double positive(const JsonField& field) {
  if (field.number() <= 0) field.fail("must be positive");
  return field.number();
}

std::vector<Benchmark> read_benchmarks(const std::string& file) {
  const JsonField root = read_json(file);
  const std::vector<JsonField> rows = root.items();
  if (rows.empty()) root.fail("lists no shapes");
  std::vector<Benchmark> benchmarks;
  for (const JsonField& row : rows) {
    const std::string dtype = row["dtype"].text();
    auto benchmark = std::ranges::find(benchmarks, dtype, &Benchmark::dtype);
    if (benchmark == benchmarks.end()) {
      benchmark = benchmarks.insert(
          benchmark, {file, row["device"].text(), dtype, 1e12 * positive(row["gemm_tflops"]),
                      1e9 * positive(row["copy_gb_per_s"])});
    }
    for (const std::string pass : {"fwd", "bwd"}) {
      const auto field = [&](const char* suffix) { return row[pass + suffix]; };
      // A shape that did not run has no time, and an empty one no work.
      if (!field("_us").number_or_null() || field("_tflops").number() == 0) continue;
      const double seconds = 1e-6 * positive(field("_us"));
      benchmark->passes.push_back({row["name"].text(), pass == "bwd", seconds,
                                   1e12 * positive(field("_tflops")),
                                   positive(field("_bytes")) / seconds});
    }
  }
  return benchmarks;
}

Profile read_saved_profile(const std::string& file) {
  try {
    return {file, read_profile(file)};
  } catch (const InputError& error) {
    throw InputError(fmt::format(
        "{} is no JSON file of `lab probe`, `lab ladder` or `bench attention`; as a profile: {}",
        file, error.what()));
  }
}

}  // namespace

ReportInputs read_report_inputs(const std::vector<std::string>& files) {
  ReportInputs inputs;
  for (const std::string& file : files) {
    const char first = first_character(file);
    if (first == '{') {
      inputs.measurements.add(file, read_results(file));
    } else if (first == '[') {
      std::ranges::move(read_benchmarks(file), std::back_inserter(inputs.benchmarks));
    } else {
      inputs.profiles.push_back(read_saved_profile(file));
    }
  }
  return inputs;
}

}  // namespace hastu::lab
