// What is known of one subject: a GPU, a FlashAttention release or a binary. Every source of
// knowledge gives the same kind of record, so the comparison needs to know nothing about sources.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "lab/compare/quantity.h"
#include "lab/feature.h"

namespace hastu::lab {

using Property = std::variant<Feature, Quantity>;

// Two kinds are independent: one can be wrong without the other.
enum class EvidenceKind {
  kDatasheet,  // what makers say: datasheets, guides and papers
  kCode,       // source or machine code
  kProbe,      // a microbenchmark
  kLadder,     // a whole kernel, with and without a feature
};

// From the furthest to the nearest.
enum class Origin {
  kPublished,  // quoted from others
  kObserved,   // found by the lab in the user's own input
  kMeasured,   // timed by the lab on a GPU
};

struct Evidence {
  Property property;
  double value = 0;  // for a feature, 1 or 0
  EvidenceKind kind = EvidenceKind::kDatasheet;
  Origin origin = Origin::kPublished;
  std::string source;
};

struct Subject {
  std::string name;
  bool is_hardware = false;  // it then has features, where software uses them
  // What could explain a difference besides the subject itself: "compiler", "architecture".
  std::map<std::string, std::string> conditions;
  std::map<std::string, std::vector<double>> clocks;  // likewise, in MHz, one for each run
  std::vector<Evidence> evidence;
};

}  // namespace hastu::lab
