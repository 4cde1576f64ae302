#include "report/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/table.h"
#include "core/text.h"
#include "report/progress_bar.h"
#include "report/protocol_text.h"

namespace hastu::report {
namespace {

using Row = std::vector<std::string>;

std::string cell_of(std::optional<double> value) {
  return value ? fmt::format("{:.4f}", *value) : "undefined";
}

Table retrieval_table(const train::Evaluation& evaluation) {
  std::vector<config::Metric> columns;
  for (const auto& [cutoff, figures] : evaluation.baseline.at) {
    columns.insert(columns.end(), {{config::Metric::Kind::kHitRate, cutoff},
                                   {config::Metric::Kind::kNdcg, cutoff}});
  }
  columns.push_back({config::Metric::Kind::kMrr});

  Table rows{{""}};
  for (const config::Metric& metric : columns) rows[0].push_back(metric.name());
  const auto add = [&](const char* name, const store::Metrics& metrics) {
    Row& row = rows.emplace_back(Row{name});
    for (const config::Metric& metric : columns) row.push_back(cell_of(metrics.value_of(metric)));
  };
  if (evaluation.model) add("HSTU", evaluation.model->test);
  add("most popular", evaluation.baseline);
  return rows;
}

Table ranking_table(const train::Evaluation& evaluation) {
  const store::Metrics model = evaluation.model ? evaluation.model->test : store::Metrics{};
  const store::Metrics& baseline = evaluation.baseline;
  Table rows{{"", "AUC", "baseline", "log loss", "baseline"}};
  for (size_t task = 0; task < evaluation.protocol.tasks.size(); ++task) {
    Row& row = rows.emplace_back(Row{printable(evaluation.protocol.tasks[task])});
    for (const store::ByTask* values :
         {&model.auc, &baseline.auc, &model.log_loss, &baseline.log_loss}) {
      row.push_back(task < values->size() ? cell_of((*values)[task]) : "");
    }
  }
  return rows;
}

std::string table_text(const Table& rows) {
  return aligned(rows, "", Align::kRight);
}

}  // namespace

const char* unit_of_work(const config::Config& config) {
  return config.model.ranking ? "predictions" : "tokens";
}

std::string headline(const store::Measurement& measurement, const config::Config& config) {
  const store::Metrics& metrics =
      measurement.validation ? *measurement.validation : measurement.test;
  return fmt::format("{}{} {}", measurement.validation ? "validation " : "",
                     config.stopping_metric.name(),
                     cell_of(metrics.value_of(config.stopping_metric)));
}

std::string describe(const store::Record& interval, const config::Config& config) {
  return fmt::format("step {}  loss {:.3f}  {} {}/s{}", interval.step, interval.loss(),
                     abbreviate(interval.tokens_per_second()), unit_of_work(config),
                     interval.measurement ? "  " + headline(*interval.measurement, config) : "");
}

std::string overflow_warning(const std::string& table, const embedding::Counts& counts) {
  return fmt::format(
      "warning: the table '{}' overflowed: {} new keys got no row, because their batch alone "
      "filled "
      "it. Raise its item_vocab_size_or_capacity, or lower TrainerArgs.train_batch_size",
      printable(table), counts.overflowed);
}

std::string describe_best(const train::Summary& summary) {
  const store::Milestone& best = *summary.run.state.best;
  return fmt::format("{}The best model is that of epoch {} (step {}), with {}.",
                     summary.stopped_early ? "Training stopped early. " : "", best.epoch, best.step,
                     headline(best.measurement, summary.run.config));
}

Table metrics_table(const train::Evaluation& evaluation) {
  return evaluation.protocol.of_ranking() ? ranking_table(evaluation) : retrieval_table(evaluation);
}

Table counts_table(const store::TableCounts& tables) {
  Table rows{{"table", "keys", "inserted", "evicted", "overflowed"}};
  for (const auto& [name, counts] : tables) {
    rows.push_back({printable(name), std::to_string(counts.size), std::to_string(counts.inserted),
                    std::to_string(counts.evicted), std::to_string(counts.overflowed)});
  }
  return rows;
}

std::string to_text(const train::Evaluation& evaluation) {
  return describe(evaluation.protocol) + '\n' + table_text(metrics_table(evaluation));
}

std::string to_text(const train::Summary& summary) {
  std::string text = to_text(summary.evaluation);
  if (const std::optional<store::Milestone>& best = summary.run.state.best) {
    train::Evaluation of_best = summary.evaluation;
    of_best.model = best->measurement;
    text += fmt::format("\n{} On the test:\n\n{}", describe_best(summary),
                        table_text(metrics_table(of_best)));
  }
  if (!summary.tables.empty()) text += '\n' + table_text(counts_table(summary.tables));
  return text;
}

}  // namespace hastu::report
