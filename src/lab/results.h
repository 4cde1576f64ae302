// What `lab probe` and `lab ladder` measure and save, and `lab compare` and `lab report` read.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace hastu::lab {

inline constexpr int kResultsVersion = 1;

// What could explain a difference between two results, besides the chips.
struct Conditions {
  std::string gpu;
  int capability = 0;  // 90 for an H100
  int sms = 0;
  double l2_bytes = 0;  // as the driver reports them
  double shared_bytes_per_sm = 0;
  double most_sm_mhz = 0;
  double memory_mhz = 0;
  double measured_sm_mhz = 0;  // under a light load
  std::string driver;
  std::string compiler;
  std::string hastu;
  std::string date;  // YYYY-MM-DD
};

// The median of several repeats, and their range.
struct Sample {
  double value = 0;
  double low = 0;
  double high = 0;
};

struct Figure {
  std::string name;  // unique within its probe, and stable: "l1_latency"
  std::string unit;
  Sample sample;
  std::optional<double> peak;    // the datasheet's, in the same unit, at `sm_mhz` if there is one
  std::optional<double> sm_mhz;  // the clock while it was measured
};

struct Point {
  double x = 0;
  Sample y;
};

struct Curve {
  std::string name;    // unique within its probe, and stable
  std::string x_unit;  // curves of one probe with the same units share a chart
  std::string y_unit;
  std::vector<Point> points;
};

struct ProbeResult {
  std::string name;
  std::string method;   // a sentence or two
  std::string lacking;  // if not empty, why it could not run
  std::vector<Figure> figures;
  std::vector<Curve> curves;
};

struct Rung {
  std::string name;
  std::string adds;     // in words, what it has that the rung below has not
  std::string feature;  // if that is a hardware feature, its key in feature.h
  std::string lacking;  // if not empty, why it could not run
  Sample seconds;
  double error = 0;  // relative L2, against fp32 arithmetic on the same inputs
};

struct LadderResult {
  std::string name;  // "gemm", "attention" or "causal-attention"
  std::string shape;
  double flop = 0;
  std::vector<Rung> rungs;      // from the bottom
  std::vector<Rung> libraries;  // cuBLAS or cuDNN, on the same problem
};

struct Results {
  Conditions conditions;
  std::vector<ProbeResult> probes;
  std::vector<LadderResult> ladders;
};

Sample summarise(std::vector<double> repeats);

std::string to_json(const Results& results);

// Throws an InputError that names the file and the field.
Results read_results(const std::filesystem::path& path);

}  // namespace hastu::lab
