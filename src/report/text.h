// Results as people read them.
#pragma once

#include <optional>
#include <string>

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

// These are whole lines, or empty if there is nothing to say.
std::string verdict_on(const train::Evaluation& evaluation);  // the model against its baselines
std::string describe_new_items(const train::Evaluation& evaluation);
std::string describe_live(const train::Evaluation& evaluation);  // what the trends add
std::string describe_stages(const train::Summary& summary);      // the tested and the served model

// These start with a row of headings. The first two have no rows without `evaluation.details`.
Table details_table(const train::Evaluation& evaluation);
Table slices_table(const train::Evaluation& evaluation);
Table metrics_table(const train::Evaluation& evaluation);
Table counts_table(const store::TableCounts& tables);

// The best model's, for a run that has one and no stages.
std::optional<train::Evaluation> evaluation_of_best(const train::Summary& summary);

// These end with a newline.
std::string to_text(const train::Evaluation& evaluation);  // the protocol, and under it the metrics
std::string to_text(const train::Summary& summary);

}  // namespace hastu::report
