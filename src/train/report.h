// A run's report.html.
#pragma once

#include <string>

#include "train/summary.h"

namespace hastu::train {

std::string report_html(const std::string& name, const Summary& summary);

}  // namespace hastu::train
