#include "lab/report/inputs.h"

#include <fmt/format.h>

#include "core/error.h"
#include "lab/input.h"
#include "lab/profile/ncu.h"

namespace hastu::lab {
namespace {

double positive(const JsonField& field) {
  if (field.number() <= 0) field.fail("must be positive");
  return field.number();
}

Benchmark read_benchmark(const std::string& file) {
  const JsonField root = read_json(file);
  const std::vector<JsonField> rows = root.items();
  if (rows.empty()) root.fail("lists no shapes");
  Benchmark benchmark{file, rows[0]["device"].text(), rows[0]["dtype"].text(),
                      1e12 * positive(rows[0]["gemm_tflops"]),
                      1e9 * positive(rows[0]["copy_gb_per_s"])};
  for (const JsonField& row : rows) {
    for (const std::string pass : {"fwd", "bwd"}) {
      const auto field = [&](const char* suffix) { return row[pass + suffix]; };
      // A shape that did not run has no time, and an empty one no work.
      if (!field("_us").number_or_null() || field("_tflops").number() == 0) continue;
      const double seconds = 1e-6 * positive(field("_us"));
      benchmark.passes.push_back({row["name"].text(), pass == "bwd", seconds,
                                  1e12 * positive(field("_tflops")),
                                  positive(field("_bytes")) / seconds});
    }
  }
  return benchmark;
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
      inputs.benchmarks.push_back(read_benchmark(file));
    } else {
      inputs.profiles.push_back(read_saved_profile(file));
    }
  }
  return inputs;
}

}  // namespace hastu::lab
