// Weighs the evidence about two subjects into claims about what changed.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/table.h"
#include "core/text.h"
#include "lab/compare/evidence.h"

namespace hastu::lab {

// From weakest to strongest.
enum class Support {
  kUnknown,
  kDisputed,     // the evidence disagrees
  kUnconfirmed,  // it is all of one kind, however much there is
  kConfirmed,    // two kinds agree
};

std::string_view name(Support support);
std::string_view name(EvidenceKind kind);
std::string_view name(Origin origin);

// One property of one subject.
struct Finding {
  std::optional<double> value;  // nothing if unknown or disputed; never a blend of sources
  Support support = Support::kUnknown;
  Origin origin = Origin::kPublished;  // of the value
  std::vector<Evidence> evidence;
};

struct Claim {
  Property property;
  std::string_view key;
  Topic topic = Topic::kChip;
  Finding a;
  Finding b;
  std::string statement;
  std::string_view bottleneck;  // what the change answers; empty if it is no gain

  bool changed() const;  // by more than a measurement's noise, if either value is one
  bool disputed() const {
    return a.support == Support::kDisputed || b.support == Support::kDisputed;
  }
  Support support() const { return std::min(a.support, b.support); }
};

struct Comparison {
  std::string a;
  std::string b;
  std::vector<std::string> cautions;
  std::vector<Claim> claims;  // by topic
  std::string balance;        // how arithmetic grew against memory, if both are known
};

Comparison compare(const Subject& a, const Subject& b);

// The parts of the text, which the report shows too.
Table evidence_table(const Claim& claim);  // side, value, kind, origin and source
std::vector<std::string> closing_remarks(const Comparison& comparison);  // on what did not change

std::string to_text(const Comparison& comparison);

}  // namespace hastu::lab
