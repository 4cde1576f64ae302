#include "report/html.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/table.h"
#include "core/text.h"
#include "markup/chart.h"
#include "markup/document.h"
#include "report/protocol_text.h"
#include "report/text.h"

namespace hastu::report {
namespace {

using namespace markup;
using Value = std::optional<double>;

constexpr int kChartHeight = 200;
constexpr size_t kMostDots = 200;

// Of one stage.
class Curves {
 public:
  Curves(const train::Summary& summary, const std::vector<store::Record>& records, bool by_step)
      : summary_(summary), by_step_(by_step), records_(records) {}

  Html html() const {
    if (records_.empty()) return styled("p", "missing", "No epoch has finished yet.");
    const auto loss = [](const store::Record& record) { return record.loss(); };
    const auto speed = [](const store::Record& record) {
      return 1e-3 * record.tokens_per_second();
    };
    return styled(
        "div", "columns",
        metric_charts() + chart_of("Training loss", curve_of(loss)) +
            chart_of(fmt::format("Thousands of {} a second", unit_of_work(summary_.run.config)),
                     curve_of(speed)));
  }

 private:
  std::vector<Xy> curve_of(const std::function<Value(const store::Record&)>& value_of) const {
    std::vector<Xy> points;
    for (int64_t index = 0; index < std::ssize(records_); ++index) {
      const Value value = value_of(records_[index]);
      if (!value || !std::isfinite(*value)) continue;
      points.push_back({static_cast<double>(by_step_ ? records_[index].step : index + 1), *value});
    }
    return points;
  }

  Html chart_of(const std::string& title, const std::vector<Xy>& points,
                const std::vector<Xy>& validation = {}, Value baseline = {}) const {
    if (points.empty())
      return validation.empty() ? Html() : chart_of("Validation " + title, validation);
    const char* unit = by_step_ ? "step" : "epoch";
    double top = std::max(std::ranges::max(points, {}, &Xy::y).y, baseline.value_or(0));
    for (const Xy point : validation) top = std::max(top, point.y);
    Chart chart(linear_axis(unit, 0, points.back().x), linear_axis("", 0, top), kChartHeight);
    chart.line(points, Chart::series(0));
    if (points.size() <= kMostDots) {
      for (const Xy point : points) {
        chart.dot(point, 2, Chart::series(0),
                  fmt::format("{} {}: {}", unit, point.x, figure(point.y)));
      }
    }
    chart.label(points.back(), figure(points.back().y), "ink");
    if (baseline || !validation.empty()) chart.key("HSTU", Chart::series(0));
    if (!validation.empty()) {
      chart.line(validation, Chart::series(2));
      chart.key("validation", Chart::series(2));
    }
    if (baseline) {
      chart.line({{0, *baseline}, {points.back().x, *baseline}}, "dashed " + Chart::series(1));
      chart.key(summary_.evaluation.protocol.of_ranking() ? "user and item means" : "most popular",
                "dashed " + Chart::series(1));
    }
    return tag("article", tag("h3", title) + chart.html(title + " by " + unit));
  }

  Html metric_chart(const std::string& title,
                    const std::function<Value(const store::Metrics&)>& value_of) const {
    const auto test = [&](const store::Record& record) {
      return record.measurement ? value_of(record.measurement->test) : Value();
    };
    const auto validation = [&](const store::Record& record) {
      const bool validated = record.measurement && record.measurement->validation;
      return validated ? value_of(*record.measurement->validation) : Value();
    };
    return chart_of(title, curve_of(test), curve_of(validation),
                    summary_.evaluation.baselines.empty()
                        ? Value()
                        : value_of(summary_.evaluation.baselines.front().metrics));
  }

  Html metric_charts() const {
    Html charts;
    const std::vector<std::string>& tasks = summary_.evaluation.protocol.tasks;
    for (size_t task = 0; task < tasks.size(); ++task) {
      charts += metric_chart("AUC of " + tasks[task], [task](const store::Metrics& metrics) {
        return task < metrics.auc.size() ? metrics.auc[task] : Value();
      });
    }
    if (!tasks.empty()) {
      return charts + metric_chart("Mean log loss", [](const store::Metrics& metrics) {
               return store::mean_of(metrics.log_loss);
             });
    }
    std::vector<config::Metric> shown{summary_.run.config.stopping_metric};
    for (const config::Metric metric :
         {config::Metric{config::Metric::Kind::kNdcg, 10}, {config::Metric::Kind::kHitRate, 10}}) {
      if (metric != shown[0]) shown.push_back(metric);
    }
    for (const config::Metric metric : shown) {
      charts += metric_chart(metric.name(), [metric](const store::Metrics& metrics) {
        return metrics.value_of(metric);
      });
    }
    return charts;
  }

  const train::Summary& summary_;
  bool by_step_;
  const std::vector<store::Record>& records_;
};

// By step where the run counts in steps, and otherwise by epoch.
Html curves(const train::Summary& summary) {
  const store::TrainerState& state = summary.run.state;
  const auto heading = [](store::Stage stage) {
    return stage == store::Stage::kOnly ? Html()
                                        : tag("h3", fmt::format("The {} stage", name_of(stage)));
  };
  Html all;
  for (const store::PastStage& past : state.past)
    all += heading(past.stage) + Curves(summary, past.epochs, false).html();
  const bool by_step = !state.intervals.empty();
  return all + heading(state.stage) +
         Curves(summary, by_step ? state.intervals : state.finished, by_step).html();
}

Html table_if_any(const Table& rows) {
  return rows.empty() ? Html() : html_table(rows);
}

Html examples(const std::vector<train::Example>& all) {
  Table rows{{"latest items", "taken next", "recommended"}};
  for (const train::Example& each : all) {
    rows.push_back(
        {join(each.latest, ", "), join(each.wanted, ", "), join(each.recommended, ", ")});
  }
  return tag("article", html_table(rows) +
                            styled("p", "note", "From the test, evenly spread over its users."));
}

Html result(const train::Summary& summary) {
  const train::Run& run = summary.run;
  const std::string overview = fmt::format(
      "At {}, after {} of {} steps. A model of {} parameters, on {}, for {} {}events of {} users.",
      run.state.position(), run.state.steps, summary.last_step, summary.parameters, summary.device,
      run.log.event_count(), run.config.dataset.benchmark ? "synthetic " : "",
      run.log.user_count());
  const auto flowing = [](std::string text) {
    std::ranges::replace(text, '\n', ' ');
    return text;
  };
  Html articles =
      tag("article",
          tag("p", overview) + table_if_any(metrics_table(summary.evaluation)) +
              tag("p", flowing(verdict_on(summary.evaluation) + describe_live(summary.evaluation) +
                               describe_stages(summary))) +
              styled("p", "note", flowing(describe(summary.evaluation.protocol))));
  if (summary.evaluation.details) {
    articles += tag("article", html_table(details_table(summary.evaluation)) +
                                   html_table(slices_table(summary.evaluation)) +
                                   tag("p", flowing(describe_new_items(summary.evaluation))));
  }
  if (const std::optional<train::Evaluation> best = evaluation_of_best(summary)) {
    articles += tag("article", tag("p", describe_best(summary) + " On the test:") +
                                   table_if_any(metrics_table(*best)));
  }
  return articles;
}

Html tables(const store::TableCounts& tables) {
  Html content = html_table(counts_table(tables));
  for (const auto& [name, counts] : tables) {
    if (counts.overflowed > 0) content += tag("p", overflow_warning(name, counts) + ".");
  }
  return tag("article", content);
}

Html settings(const train::Run& run) {
  const config::Config& config = run.config;
  const std::map<std::string, std::string> defaults =
      config::overridden_defaults(config, run.state.choices);
  Table rows{{"key", "value", "where it differs, the default"}};
  for (const config::Setting& setting : settings_of(config)) {
    const auto usual = defaults.find(setting.key);
    const bool is_chosen =
        contains(run.state.choices, fmt::format("{} = {}\n", setting.key, setting.value));
    rows.push_back({setting.key, setting.value + (is_chosen ? " (chosen from the log)" : ""),
                    usual == defaults.end() ? "" : usual->second});
  }
  Html content = html_table(rows);
  for (const config::Note& note : notes_on(config)) content += styled("p", "note", note.sentence());
  return tag("article", content);
}

}  // namespace

std::string report_html(const std::string& name, const train::Summary& summary) {
  std::vector<Section> sections{{"Result", result(summary)}, {"Curves", curves(summary)}};
  if (!summary.evaluation.examples.empty())
    sections.push_back({"Examples", examples(summary.evaluation.examples)});
  if (!summary.tables.empty()) sections.push_back({"Tables", tables(summary.tables)});
  sections.push_back({"Settings", settings(summary.run)});
  return document("hastu run: " + name, sections);
}

}  // namespace hastu::report
