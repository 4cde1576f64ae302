#include <fmt/format.h>

#include <utility>

#include "core/table.h"
#include "core/text.h"
#include "lab/compare/comparison.h"

namespace hastu::lab {

Table evidence_table(const Claim& claim) {
  Table rows;
  for (const auto& [side, finding] : {std::pair("A", &claim.a), std::pair("B", &claim.b)}) {
    for (const Evidence& evidence : finding->evidence) {
      const bool is_feature = std::holds_alternative<Feature>(evidence.property);
      const char* answer = evidence.value == 1 ? "yes" : "no";
      rows.push_back({side, is_feature ? answer : figure(evidence.value),
                      std::string(name(evidence.kind)), std::string(name(evidence.origin)),
                      evidence.source});
    }
  }
  return rows;
}

std::vector<std::string> closing_remarks(const Comparison& comparison) {
  bool any_shown = false;
  std::vector<std::string> same;
  std::vector<std::string> one_sided;
  for (const Claim& claim : comparison.claims) {
    if (claim.changed() || claim.disputed()) {
      any_shown = true;
    } else if (claim.support() == Support::kUnknown) {
      one_sided.emplace_back(claim.key);
    } else if (claim.a.value != 0) {
      same.emplace_back(claim.key);
    }
  }
  std::vector<std::string> remarks;
  if (!any_shown) remarks.emplace_back("The evidence shows no change.");
  if (!comparison.balance.empty()) remarks.push_back(comparison.balance);
  if (!same.empty()) remarks.push_back("The same in both: " + join(same, ", ") + '.');
  if (!one_sided.empty())
    remarks.push_back("Known for one side only: " + join(one_sided, ", ") + '.');
  return remarks;
}

std::string to_text(const Comparison& comparison) {
  std::string text = aligned({{"A", comparison.a}, {"B", comparison.b}});
  for (const std::string& caution : comparison.cautions) text += aligned({{"Caution: " + caution}});

  std::optional<Topic> topic;
  for (const Claim& claim : comparison.claims) {
    if (!claim.changed() && !claim.disputed()) continue;
    if (std::exchange(topic, claim.topic) != claim.topic) {
      text += fmt::format("\n{}\n", title(claim.topic));
    }
    text += aligned({{fmt::format("{} [{}]", claim.statement, name(claim.support()))}}, "  ");
    if (!claim.bottleneck.empty()) {
      text += fmt::format("      The bottleneck it answers: {}.\n", claim.bottleneck);
    }
    text += aligned(evidence_table(claim), "      ");
  }
  return text + '\n' + join(closing_remarks(comparison), "\n") + '\n';
}

}  // namespace hastu::lab
