#include <fmt/format.h>

#include <utility>

#include "core/table.h"
#include "lab/report/sections.h"

namespace hastu::lab {
namespace {

Html claim_html(const Claim& claim) {
  const std::string support(name(claim.support()));
  Html summary = Html(claim.statement) + " " + styled("span", "support " + support, support);
  if (!claim.bottleneck.empty()) {
    summary +=
        styled("span", "note", fmt::format("The bottleneck it answers: {}.", claim.bottleneck));
  }
  Table rows = evidence_table(claim);
  rows.insert(rows.begin(), {"side", "value", "kind", "origin", "source"});
  return tag("details", tag("summary", summary) + html_table(rows));
}

}  // namespace

Html comparison_section(const std::optional<Comparison>& comparison) {
  if (!comparison) {
    return missing("There is nothing to compare. Add a result of", "hastu lab probe");
  }
  Html html =
      styled("dl", "facts",
             tag("dt", "A") + tag("dd", comparison->a) + tag("dt", "B") + tag("dd", comparison->b));
  html += tag("p",
              "A claim is confirmed when two kinds of evidence agree on each side. Open it to see "
              "the evidence, and whether that is published, observed or measured.");
  for (const std::string& caution : comparison->cautions) html += styled("p", "caution", caution);
  std::optional<Topic> topic;
  for (const Claim& claim : comparison->claims) {
    if (!claim.changed() && !claim.disputed()) continue;
    if (std::exchange(topic, claim.topic) != claim.topic)
      html += tag("h3", std::string(title(claim.topic)));
    html += claim_html(claim);
  }
  for (const std::string& remark : closing_remarks(*comparison))
    html += styled("p", "note", remark);
  return html;
}

}  // namespace hastu::lab
