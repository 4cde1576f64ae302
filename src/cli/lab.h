// The lab's commands that work on files. lab.cpp declares their options, and each runs in a file of
// its own, which so is spared CLI11's slow headers.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "core/error.h"
#include "lab/inspect/occupancy.h"
#include "lab/profile/ncu.h"

namespace hastu::cli {

using Strings = std::vector<std::string>;

// Of two sides, each option is given once for both, or twice, for A and then B.
struct KernelOptions {
  Strings names;
  Strings architectures;

  lab::Selection of_side(size_t side, size_t sides) const {
    if (names.size() > sides || architectures.size() > sides) {
      throw InputError(sides == 1 ? "without --diff, --kernel and --arch are given at most once"
                                  : "--kernel and --arch are given at most twice");
    }
    const auto pick = [&](const Strings& values) {
      return values.empty() ? "" : values[std::min(side, values.size() - 1)];
    };
    return {.name = pick(names), .arch = pick(architectures)};
  }
};

struct InferOptions {
  std::string curve;
  bool json = false;
};

struct InspectOptions {
  Strings files;
  KernelOptions kernels;
  lab::BlockShape shape;
  bool list = false;
  bool diff = false;
  bool json = false;
};

struct ProfileOptions {
  lab::ProfileRequest request;
  bool has_run_options = false;  // those that make sense only with a command
  bool json = false;
};

struct CompareOptions {
  std::string a;
  std::string b;
  KernelOptions kernels;
  bool json = false;
};

struct ReportOptions {
  Strings files;
  std::string against;
  std::string out;
};

void run_infer(const InferOptions& options);
void run_inspect(const InspectOptions& options);
void run_profile(const ProfileOptions& options);
void run_compare(const CompareOptions& options);
void run_report(const ReportOptions& options);

}  // namespace hastu::cli
