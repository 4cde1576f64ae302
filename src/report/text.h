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
std::string label_of(const train::Rival& rival);  // "sequential rules"
const char* label_of_model(const train::Evaluation& evaluation);
// Which baselines are ahead of the model, or how far the best one is behind. It may be empty.
std::string verdict_on(const train::Evaluation& evaluation);
std::string describe_new_items(const train::Evaluation& evaluation);  // empty if there are none
std::string describe_live(const train::Evaluation& evaluation);       // empty without trends
// Which model was tested and which answers, for a run in stages; otherwise empty.
std::string describe_stages(const train::Summary& summary);

Table details_table(const train::Evaluation& evaluation);  // these two have no rows without details
Table slices_table(const train::Evaluation& evaluation);
Table metrics_table(const train::Evaluation& evaluation);
Table counts_table(const store::TableCounts& tables);

// These end with a newline.
// The best model's, for a run that has one and no stages.
std::optional<train::Evaluation> evaluation_of_best(const train::Summary& summary);

std::string to_text(const train::Evaluation& evaluation);  // the protocol, and under it the metrics
std::string to_text(const train::Summary& summary);

}  // namespace hastu::report
