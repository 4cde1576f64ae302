// Results as people read them.
#pragma once

#include <string>
#include <string_view>

#include "core/table.h"
#include "train/ranker.h"
#include "train/summary.h"

namespace hastu::train {

// Pieces of a line, for the progress of training.
const char* unit_of_work(const Config& config);  // "tokens" or "predictions"
std::string headline(const Measurement& measurement, const Config& config);  // "NDCG@10 0.1234"
std::string describe(const Record& interval, const Config& config);
std::string overflow_warning(const std::string& table, const embedding::Counts& counts);
std::string describe_best(const Summary& summary);  // of a run that has a best model

// These have a row of headings.
Table metrics_table(const Evaluation& evaluation);
Table counts_table(const TableCounts& tables);

// These end with a newline.
std::string to_text(const Evaluation& evaluation);  // the protocol, and under it the metrics
std::string to_text(const Summary& summary);
std::string to_text(std::string_view heading, const model::Recommendation& recommendation,
                    const data::IdMap& item_ids);
std::string to_text(std::string_view heading, const Ranking& ranking);  // the best first

}  // namespace hastu::train
