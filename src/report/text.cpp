#include "report/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <span>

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

std::string label_of(const train::Contender& contender) {
  std::string label = contender.name == "hstu_alone" ? "HSTU alone" : contender.name;
  std::ranges::replace(label, '_', ' ');
  return label;
}

// The model first, if it has been tested.
std::vector<train::Contender> contenders_of(const train::Evaluation& evaluation) {
  std::vector<train::Contender> all;
  if (evaluation.model && !evaluation.model->test.empty()) {
    const char* label = evaluation.hstu_alone ? "HSTU and signals" : "HSTU";
    all.push_back({label, evaluation.model->test, evaluation.details});
  }
  if (evaluation.hstu_alone) all.push_back(*evaluation.hstu_alone);
  all.insert(all.end(), evaluation.baselines.begin(), evaluation.baselines.end());
  return all;
}

Table retrieval_table(const train::Evaluation& evaluation) {
  std::vector<config::Metric> columns;
  for (const auto& [cutoff, figures] : evaluation.baselines.front().metrics.at) {
    columns.insert(columns.end(), {{config::Metric::Kind::kHitRate, cutoff},
                                   {config::Metric::Kind::kNdcg, cutoff}});
  }
  columns.push_back({config::Metric::Kind::kMrr});

  Table rows{{""}};
  for (const config::Metric& metric : columns) rows[0].push_back(metric.name());
  for (const train::Contender& contender : contenders_of(evaluation)) {
    Row& row = rows.emplace_back(Row{label_of(contender)});
    for (const config::Metric& metric : columns)
      row.push_back(cell_of(contender.metrics.value_of(metric)));
  }
  return rows;
}

Table ranking_table(const train::Evaluation& evaluation) {
  const store::Metrics model = evaluation.model ? evaluation.model->test : store::Metrics{};
  Table rows(evaluation.protocol.tasks.size() + 1, {""});
  const auto add_column = [&](const char* heading, const store::ByTask& values) {
    rows[0].emplace_back(heading);
    for (size_t task = 0; task + 1 < rows.size(); ++task) {
      rows[task + 1][0] = printable(evaluation.protocol.tasks[task]);
      rows[task + 1].push_back(task < values.size() ? cell_of(values[task]) : "");
    }
  };
  for (const auto& [heading, figure] :
       {std::pair("AUC", &store::Metrics::auc), {"log loss", &store::Metrics::log_loss}}) {
    add_column(heading, model.*figure);
    if (evaluation.hstu_alone) add_column("HSTU alone", evaluation.hstu_alone->metrics.*figure);
    add_column("baseline", evaluation.baselines.front().metrics.*figure);
  }
  return rows;
}

std::string retrieval_verdict(const train::Evaluation& evaluation) {
  const auto ndcg_of = [](const train::Contender& contender) {
    return contender.metrics.at.at(train::kListLength).ndcg;
  };
  const train::Contender& best = *std::ranges::max_element(evaluation.baselines, {}, ndcg_of);
  const double own = evaluation.model->test.at.at(train::kListLength).ndcg;
  const bool is_close =
      evaluation.details && std::abs(own - ndcg_of(best)) <= 2 * evaluation.details->ndcg_error;
  return fmt::format("{} {}: NDCG@10 {:.4f} against the model's {:.4f}{}.\n",
                     own < ndcg_of(best) ? "A baseline wins," : "The best baseline is",
                     label_of(best), ndcg_of(best), own,
                     is_close ? ", which is within the sampling error" : "");
}

std::string ranking_verdict(const train::Evaluation& evaluation) {
  const store::Metrics& own = evaluation.model->test;
  const store::Metrics& baseline = evaluation.baselines.front().metrics;
  std::vector<std::string> lost;
  for (size_t task = 0; task < own.auc.size(); ++task) {
    const std::string name = printable(evaluation.protocol.tasks[task]);
    if (own.auc[task] < baseline.auc[task]) lost.push_back("AUC of " + name);
    if (own.log_loss[task] > baseline.log_loss[task]) lost.push_back("log loss of " + name);
  }
  return lost.empty() ? ""
                      : fmt::format("The baseline wins in the {}.\n", fmt::join(lost, ", the "));
}

void add_slices(const char* heading, std::vector<train::Slice> train::Details::*slices,
                std::span<const train::Contender> contenders, Table& rows) {
  const std::vector<train::Slice>& first = *contenders.front().details.*slices;
  for (size_t index = 0; index < first.size(); ++index) {
    if (first[index].cases == 0) continue;
    const int64_t least = first[index].least;
    const std::string range = index + 1 == first.size() ? fmt::format("{} or more", least)
                              : first[index + 1].least == least + 1
                                  ? std::to_string(least)
                                  : fmt::format("{} to {}", least, first[index + 1].least - 1);
    Row& row = rows.emplace_back(
        Row{fmt::format("{} {} events", heading, range), std::to_string(first[index].cases)});
    for (const train::Contender& contender : contenders)
      row.push_back(cell_of((*contender.details.*slices)[index].mean));
  }
}

std::string table_text(const Table& rows) {
  return rows.empty() ? "" : aligned(rows, "", Align::kRight);
}

}  // namespace

const char* unit_of_work(const config::Config& config) {
  return config.model.ranking ? "predictions" : "tokens";
}

std::string headline(const store::Measurement& measurement, const config::Config& config) {
  const store::Metrics& metrics =
      measurement.validation ? *measurement.validation : measurement.test;
  return fmt::format("{}{} {}", measurement.validation ? "validation " : "test ",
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
      "filled it. Raise its item_vocab_size_or_capacity, or lower TrainerArgs.train_batch_size",
      printable(table), counts.overflowed);
}

std::string describe_best(const train::Summary& summary) {
  const store::Milestone& best = *summary.run.state.best;
  return fmt::format("{}The best model is that of epoch {} (step {}), with {}.",
                     summary.stopped_early ? "Training stopped early. " : "", best.epoch, best.step,
                     headline(best.measurement, summary.run.config));
}

std::string verdict_on(const train::Evaluation& evaluation) {
  if (!evaluation.model || evaluation.model->test.empty()) return "";
  return evaluation.protocol.of_ranking() ? ranking_verdict(evaluation)
                                          : retrieval_verdict(evaluation);
}

std::string describe_stages(const train::Summary& summary) {
  const store::TrainerState& state = summary.run.state;
  if (state.stage != store::Stage::kFinal || summary.evaluation.protocol.users == 0) return "";
  return fmt::format(
      "Those figures are of a model that was trained without the test events. The one that "
      "answers\n{} trained in the same way on every event.\n",
      summary.finished ? "was" : "is being");
}

std::string describe_live(const train::Evaluation& evaluation) {
  if (!evaluation.live) return "";
  return fmt::format(
      "Served live through the log's last stretch, NDCG@10 is {:.4f} with the trends and {:.4f} "
      "without,\non {} of those predictions. A server uses the trends once events are posted.\n",
      evaluation.live->with_trends, evaluation.live->without_trends, evaluation.live->predictions);
}

std::string describe_new_items(const train::Evaluation& evaluation) {
  if (!evaluation.new_items) return "";
  const train::NewItems& found = *evaluation.new_items;
  return fmt::format(
      "{} items are new: the model knows only their features. For the {} predictions that want "
      "one,\nNDCG@10 is {} among all items, and {} among the new ones.\n",
      found.items, found.predictions, cell_of(found.among_all.ndcg), cell_of(found.among_new.ndcg));
}

Table details_table(const train::Evaluation& evaluation) {
  if (!evaluation.details) return {};
  Table rows{{"in the top 10", "NDCG's standard error", "recall", "coverage", "novelty"}};
  for (const train::Contender& each : contenders_of(evaluation)) {
    rows.push_back({label_of(each), cell_of(each.details->ndcg_error),
                    cell_of(each.metrics.at.at(train::kListLength).recall),
                    cell_of(each.details->coverage), fmt::format("{:.1f}", each.details->novelty)});
  }
  return rows;
}

Table slices_table(const train::Evaluation& evaluation) {
  if (!evaluation.details) return {};
  const std::vector<train::Contender> contenders = contenders_of(evaluation);
  Table rows{{"", "cases"}};
  for (const train::Contender& contender : contenders) rows[0].push_back(label_of(contender));
  add_slices("NDCG@10 after", &train::Details::by_history, contenders, rows);
  add_slices("recall@10 of items with", &train::Details::by_popularity, contenders, rows);
  return rows;
}

Table metrics_table(const train::Evaluation& evaluation) {
  if (evaluation.baselines.empty()) return {};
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

std::optional<train::Evaluation> evaluation_of_best(const train::Summary& summary) {
  const store::TrainerState& state = summary.run.state;
  if (!state.best || state.stage != store::Stage::kOnly) return std::nullopt;
  return train::Evaluation{summary.evaluation.protocol, summary.evaluation.baselines,
                           state.best->measurement};
}

std::string to_text(const train::Evaluation& evaluation) {
  std::string text = describe(evaluation.protocol);
  for (const std::string& part :
       {table_text(metrics_table(evaluation)), table_text(details_table(evaluation)),
        verdict_on(evaluation), describe_new_items(evaluation), describe_live(evaluation)}) {
    if (!part.empty()) text += '\n' + part;
  }
  return text;
}

std::string to_text(const train::Summary& summary) {
  std::string text = to_text(summary.evaluation) + describe_stages(summary);
  if (const std::optional<train::Evaluation> best = evaluation_of_best(summary)) {
    text += fmt::format("\n{} On the test:\n\n{}", describe_best(summary),
                        table_text(metrics_table(*best)));
  }
  if (!summary.tables.empty()) text += '\n' + table_text(counts_table(summary.tables));
  return text;
}

}  // namespace hastu::report
