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

// Curves by step where the run counts in steps, and otherwise by epoch.
class Curves {
 public:
  explicit Curves(const train::Summary& summary)
      : summary_(summary),
        by_step_(!summary.run.state.intervals.empty()),
        records_(by_step_ ? summary.run.state.intervals : summary.run.state.finished) {}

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
    if (points.empty()) return {};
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
                    value_of(summary_.evaluation.baseline));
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

Html result(const train::Summary& summary) {
  const train::Run& run = summary.run;
  const std::string overview = fmt::format(
      "At {}, after {} of {} steps. A model of {} parameters, on {}, for {} {}events of {} users.",
      run.state.position(), run.state.steps, summary.last_step, summary.parameters, summary.device,
      run.log.event_count(), run.config.dataset.benchmark ? "synthetic " : "",
      run.log.user_count());
  std::string protocol = describe(summary.evaluation.protocol);
  std::ranges::replace(protocol, '\n', ' ');
  Html articles =
      tag("article", tag("p", overview) + html_table(metrics_table(summary.evaluation)) +
                         styled("p", "note", protocol));
  if (run.state.best) {
    train::Evaluation best = summary.evaluation;
    best.model = run.state.best->measurement;
    articles += tag("article", tag("p", describe_best(summary) + " On the test:") +
                                   html_table(metrics_table(best)));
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

Html settings(const config::Config& config) {
  Table rows{{"key", "value"}};
  for (const config::Setting& setting : settings_of(config))
    rows.push_back({setting.key, setting.value});
  Html content = html_table(rows);
  for (const config::Note& note : notes_on(config)) content += styled("p", "note", note.sentence());
  return tag("article", content);
}

}  // namespace

std::string report_html(const std::string& name, const train::Summary& summary) {
  std::vector<Section> sections{{"Result", result(summary)}, {"Curves", Curves(summary).html()}};
  if (!summary.tables.empty()) sections.push_back({"Tables", tables(summary.tables)});
  sections.push_back({"Settings", settings(summary.run.config)});
  return document("hastu run: " + name, sections);
}

}  // namespace hastu::report
