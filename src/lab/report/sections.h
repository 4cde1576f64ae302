// The report's sections that draw charts. One that has no input names the command that supplies it.
#pragma once

#include <vector>

#include "lab/report/inputs.h"
#include "markup/html.h"

namespace hastu::lab {

using namespace markup;

// In place of a section that has no input.
inline Html missing(const char* what, const char* command) {
  return styled("p", "missing", Html(what) + " " + tag("code", command));
}

Html probe_section(const std::vector<ProbeResult>& probes);
Html roofline_section(const ReportInputs& inputs);

}  // namespace hastu::lab
