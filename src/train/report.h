// A run's report.html.
#pragma once

#include <string>

#include "train/run.h"

namespace hastu::train {

std::string report_html(const std::string& name, const Run& run, const Evaluation& evaluation,
                        const model::Model& model);

}  // namespace hastu::train
