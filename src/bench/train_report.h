// The training benchmark as the user sees it.
#pragma once

#include <ostream>
#include <string>

#include "bench/report.h"
#include "bench/train_workload.h"

namespace hastu::bench {

void report_training(const Device& device, const std::string& name, const Workload& work,
                     Format format, std::ostream& out);

}  // namespace hastu::bench
