// A run's report.html.
#pragma once

#include <string>

#include "train/observer.h"

namespace hastu::report {

std::string report_html(const std::string& name, const train::Summary& summary);

}  // namespace hastu::report
