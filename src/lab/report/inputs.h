// The files that a report is made of, each recognised by its content.
#pragma once

#include <string>
#include <vector>

#include "lab/measurements.h"
#include "lab/profile/ncu_csv.h"

namespace hastu::lab {

// One direction of one shape. Rates are per second.
struct BenchedPass {
  std::string shape;
  bool is_backward = false;
  double seconds = 0;
  double flops = 0;
  double bytes = 0;
};

// What `hastu bench attention --json` printed for one type of element.
struct Benchmark {
  std::string file;
  std::string device;
  std::string dtype;
  double gemm_flops = 0;
  double copy_bytes = 0;
  std::vector<BenchedPass> passes;  // those that ran
};

struct Profile {
  std::string file;
  std::vector<KernelProfile> kernels;
};

struct ReportInputs {
  Measurements measurements;
  std::vector<Benchmark> benchmarks;
  std::vector<Profile> profiles;
};

// Throws an InputError that names the file.
ReportInputs read_report_inputs(const std::vector<std::string>& files);

}  // namespace hastu::lab
