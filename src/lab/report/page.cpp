#include "lab/report/page.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/table.h"
#include "lab/compare/comparison.h"
#include "lab/compare/published.h"
#include "lab/compare/side.h"
#include "lab/report/sections.h"
#include "lab/results_text.h"
#include "markup/document.h"

namespace hastu::lab {
namespace {

Html conditions_section(const std::vector<SavedRun>& runs) {
  if (runs.empty()) {
    return missing("The GPU, its clocks, the driver and the compiler come with a result of",
                   "hastu lab probe");
  }
  Html html;
  for (const SavedRun& run : runs) {
    Html facts;
    for (const auto& row : table_of(run.conditions)) facts += tag("dt", row[0]) + tag("dd", row[1]);
    html += tag("article", tag("h3", run.file) + styled("dl", "facts", facts));
  }
  return styled("div", "columns", html);
}

Html bars(const LadderResult& ladder) {
  double most = 0;
  for (const auto* rungs : {&ladder.rungs, &ladder.libraries}) {
    for (const Rung& rung : *rungs) most = std::max(most, ran(rung) ? teraflops(ladder, rung) : 0);
  }
  if (most == 0) return {};
  Html html;
  const auto add = [&](const Rung& rung, const char* colour) {
    if (!ran(rung)) return;
    constexpr double kLongest = 80;  // per cent, which leaves room for the figure
    const double rate = teraflops(ladder, rung);
    const std::string width = fmt::format("width:{:.1f}%", kLongest * rate / most);
    html += tag("dt", rung.name) +
            tag("dd", tag("i", {{"class", colour}, {"style", width}}, {}) + figure(rate));
  };
  for (const Rung& rung : ladder.rungs) add(rung, "c0");
  for (const Rung& rung : ladder.libraries) add(rung, "library");
  return styled("dl", "bars", html);
}

Html ladder_section(const std::vector<LadderResult>& ladders) {
  if (ladders.empty()) {
    return missing("No ladders were given. Add the result of", "hastu lab ladder");
  }
  Html html =
      tag("p",
          "Each rung adds to the one before it, with the GPU and the compiler held fixed. "
          "Bars are TFLOP/s, and grey ones are libraries. The error is relative L2, against "
          "FP32 arithmetic on the same inputs.");
  for (const LadderResult& ladder : ladders) {
    html += tag("article", tag("h3", ladder.name) + styled("p", "note", ladder.shape) +
                               bars(ladder) + html_table(table_of(ladder)));
  }
  return html;
}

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

std::optional<Comparison> comparison_of(const Measurements& measurements,
                                        const std::string& against) {
  if (measurements.runs.empty()) {
    if (against.empty()) return std::nullopt;
    throw InputError("--against needs a result of `lab probe` or `lab ladder` to compare with");
  }
  const std::optional<std::string> other =
      against.empty() ? generation_before(measurements.runs[0].conditions.capability) : against;
  if (!other) return std::nullopt;
  return compare(subject_of_side(*other), measured_subject(measurements));
}

}  // namespace

std::string report_page(const ReportInputs& inputs, const std::string& against) {
  const Measurements& measurements = inputs.measurements;
  const std::vector<Section> sections{
      {"Conditions", conditions_section(measurements.runs)},
      {"Probes", probe_section(measurements.probes)},
      {"Roofline", roofline_section(inputs)},
      {"Ladders", ladder_section(measurements.ladders)},
      {"Comparison", comparison_section(comparison_of(measurements, against))}};
  const std::string title =
      measurements.runs.empty() ? "hastu lab" : "hastu lab: " + measurements.runs[0].conditions.gpu;
  return document(title, sections);
}

}  // namespace hastu::lab
