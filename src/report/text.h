// Results as people read them.
#pragma once

#include <string>
#include <string_view>

#include "core/table.h"
#include "train/observer.h"

namespace hastu::report {

// Pieces of a line, for the progress of training.
const char* unit_of_work(const config::Config& config);  // "tokens" or "predictions"
std::string headline(const store::Measurement& measurement,
                     const config::Config& config);  // "NDCG@10 0.1234"
std::string describe(const store::Record& interval, const config::Config& config);
std::string overflow_warning(const std::string& table, const embedding::Counts& counts);
std::string describe_best(const train::Summary& summary);  // of a run that has a best model

// These have a row of headings.
Table metrics_table(const train::Evaluation& evaluation);
Table counts_table(const store::TableCounts& tables);

// These end with a newline.
std::string to_text(const train::Evaluation& evaluation);  // the protocol, and under it the metrics
std::string to_text(const train::Summary& summary);

}  // namespace hastu::report
