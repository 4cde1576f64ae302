// The results of training and evaluation as JSON. Other programs rely on the field names, which
// docs/training.md lists.
#pragma once

#include <string>

#include "train/observer.h"

namespace hastu::report {

// The text of metrics.json.
std::string metrics_json(const train::Summary& summary);

std::string to_json(const train::Evaluation& evaluation, const store::StoredModel& stored);

}  // namespace hastu::report
