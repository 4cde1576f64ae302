#include "train/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/table.h"
#include "core/text.h"
#include "train/progress_bar.h"
#include "train/protocol_text.h"

namespace hastu::train {
namespace {

using Row = std::vector<std::string>;

std::string cell_of(std::optional<double> value) {
  return value ? fmt::format("{:.4f}", *value) : "undefined";
}

Table retrieval_table(const Evaluation& evaluation) {
  std::vector<Metric> columns;
  for (const auto& [cutoff, figures] : evaluation.baseline.at) {
    columns.insert(columns.end(),
                   {{Metric::Kind::kHitRate, cutoff}, {Metric::Kind::kNdcg, cutoff}});
  }
  columns.push_back({Metric::Kind::kMrr});

  Table rows{{""}};
  for (const Metric& metric : columns) rows[0].push_back(metric.name());
  const auto add = [&](const char* name, const Metrics& metrics) {
    Row& row = rows.emplace_back(Row{name});
    for (const Metric& metric : columns) row.push_back(cell_of(metrics.value_of(metric)));
  };
  if (evaluation.model) add("HSTU", evaluation.model->test);
  add("most popular", evaluation.baseline);
  return rows;
}

Table ranking_table(const Evaluation& evaluation) {
  const Metrics model = evaluation.model ? evaluation.model->test : Metrics{};
  const Metrics& baseline = evaluation.baseline;
  Table rows{{"", "AUC", "baseline", "log loss", "baseline"}};
  for (size_t task = 0; task < evaluation.protocol.tasks.size(); ++task) {
    Row& row = rows.emplace_back(Row{printable(evaluation.protocol.tasks[task])});
    for (const ByTask* values : {&model.auc, &baseline.auc, &model.log_loss, &baseline.log_loss}) {
      row.push_back(task < values->size() ? cell_of((*values)[task]) : "");
    }
  }
  return rows;
}

std::string table_text(const Table& rows) {
  return aligned(rows, "", Align::kRight);
}

// The first task's probability, or the expected class.
double merit_of(const Ranking& ranking, size_t item) {
  const std::span<const float> scores = ranking.scores_of(item);
  if (!ranking.multi_class) return scores[0];
  double expected = 0;
  for (size_t label = 0; label < scores.size(); ++label) {
    expected += static_cast<double>(label) * scores[label];
  }
  return expected;
}

}  // namespace

const char* unit_of_work(const Config& config) {
  return config.model.ranking ? "predictions" : "tokens";
}

std::string headline(const Measurement& measurement, const Config& config) {
  const Metrics& metrics = measurement.validation ? *measurement.validation : measurement.test;
  return fmt::format("{}{} {}", measurement.validation ? "validation " : "",
                     config.stopping_metric.name(),
                     cell_of(metrics.value_of(config.stopping_metric)));
}

std::string describe(const Record& interval, const Config& config) {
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

std::string describe_best(const Summary& summary) {
  const Milestone& best = *summary.run.state.best;
  return fmt::format("{}The best model is that of epoch {} (step {}), with {}.",
                     summary.stopped_early ? "Training stopped early. " : "", best.epoch, best.step,
                     headline(best.measurement, summary.run.config));
}

Table metrics_table(const Evaluation& evaluation) {
  return evaluation.protocol.of_ranking() ? ranking_table(evaluation) : retrieval_table(evaluation);
}

Table counts_table(const TableCounts& tables) {
  Table rows{{"table", "keys", "inserted", "evicted", "overflowed"}};
  for (const auto& [name, counts] : tables) {
    rows.push_back({printable(name), std::to_string(counts.size), std::to_string(counts.inserted),
                    std::to_string(counts.evicted), std::to_string(counts.overflowed)});
  }
  return rows;
}

std::string to_text(const Evaluation& evaluation) {
  return describe(evaluation.protocol) + '\n' + table_text(metrics_table(evaluation));
}

std::string to_text(const Summary& summary) {
  std::string text = to_text(summary.evaluation);
  if (const std::optional<Milestone>& best = summary.run.state.best) {
    Evaluation of_best = summary.evaluation;
    of_best.model = best->measurement;
    text += fmt::format("\n{} On the test:\n\n{}", describe_best(summary),
                        table_text(metrics_table(of_best)));
  }
  if (!summary.tables.empty()) text += '\n' + table_text(counts_table(summary.tables));
  return text;
}

std::string to_text(std::string_view heading, const model::Recommendation& recommendation,
                    const data::IdMap& item_ids) {
  size_t width = 0;
  for (const int32_t item : recommendation.items) width = std::max(width, item_ids[item].size());
  std::string text = fmt::format("{}\n", printable(heading));
  for (size_t place = 0; place < recommendation.items.size(); ++place) {
    text += fmt::format("{:4}. {:<{}}  {:7.4f}\n", place + 1,
                        printable(item_ids[recommendation.items[place]]), width,
                        recommendation.scores[place]);
  }
  return text;
}

std::string to_text(std::string_view heading, const Ranking& ranking) {
  std::vector<size_t> order(ranking.items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t item) { return merit_of(ranking, item); });
  Table rows{{printable(heading)}};
  for (const std::string& column : ranking.columns) rows[0].push_back(printable(column));
  for (const size_t item : order) {
    Row& row = rows.emplace_back(
        Row{fmt::format("{:4}. {}", rows.size(), printable(ranking.items[item]))});
    for (const float score : ranking.scores_of(item)) row.push_back(cell_of(score));
  }
  return table_text(rows);
}

}  // namespace hastu::train
