#include "train/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "markup/chart.h"
#include "markup/document.h"
#include "train/text.h"

namespace hastu::train {
namespace {

using namespace markup;

constexpr int kChartHeight = 200;
constexpr size_t kMostDots = 200;

// value_of(epoch) is NaN where there is none.
template <class Value>
std::vector<Xy> curve_of(const TrainerState& state, const Value& value_of) {
  std::vector<Xy> points;
  for (size_t index = 0; index < state.finished.size(); ++index) {
    const double value = value_of(state.finished[index]);
    if (std::isfinite(value)) points.push_back({static_cast<double>(index + 1), value});
  }
  return points;
}

Html chart_of(const std::string& title, const std::vector<Xy>& points,
              std::optional<double> baseline = {}) {
  if (points.empty()) return {};
  const double top = std::max(std::ranges::max(points, {}, &Xy::y).y, baseline.value_or(0));
  Chart chart(linear_axis("epoch", 0, points.back().x), linear_axis("", 0, top), kChartHeight);
  chart.line(points, Chart::series(0));
  if (points.size() <= kMostDots) {
    for (const Xy point : points) {
      chart.dot(point, 2, Chart::series(0), fmt::format("epoch {}: {}", point.x, figure(point.y)));
    }
  }
  chart.label(points.back(), figure(points.back().y), "ink");
  if (baseline) {
    chart.line({{0, *baseline}, {points.back().x, *baseline}}, "dashed " + Chart::series(1));
    chart.key("HSTU", Chart::series(0));
    chart.key("most popular", "dashed " + Chart::series(1));
  }
  return tag("article", tag("h3", title) + chart.html(title + " by epoch"));
}

Html curves(const TrainerState& state, const Metrics& baseline) {
  if (state.finished.empty()) return styled("p", "missing", "No epoch has finished yet.");
  const auto metric = [&](const char* name, const auto Metrics::*values) {
    const auto value_of = [&](const EpochRecord& epoch) {
      return epoch.test ? (*epoch.test.*values)[0] : NAN;
    };
    return chart_of(fmt::format("{}@{}", name, kCutoffs[0]), curve_of(state, value_of),
                    (baseline.*values)[0]);
  };
  const auto loss = [](const EpochRecord& epoch) { return epoch.loss(); };
  const auto speed = [](const EpochRecord& epoch) {
    return 1e-3 * static_cast<double>(epoch.tokens) / epoch.train_seconds;
  };
  return styled("div", "columns",
                metric("NDCG", &Metrics::ndcg) + metric("HR", &Metrics::hit_rate) +
                    chart_of("Training loss", curve_of(state, loss)) +
                    chart_of("Thousands of tokens a second", curve_of(state, speed)));
}

Html result(const Run& run, const Evaluation& evaluation, const model::Model& model) {
  const std::string summary =
      fmt::format("At {}, of {}. A model of {} parameters, on {}, for {} events of {} users.",
                  run.state.position(), run.config.epochs, model.parameter_count(),
                  model.device().description(), run.log.event_count(), run.log.user_count());
  std::string protocol = describe(evaluation.protocol);
  std::ranges::replace(protocol, '\n', ' ');
  return tag("article", tag("p", summary) + html_table(metrics_table(evaluation)) +
                            styled("p", "note", protocol));
}

Html settings(const Config& config) {
  Table rows{{"key", "value"}};
  for (const Setting& setting : settings_of(config)) rows.push_back({setting.key, setting.value});
  return tag("article", html_table(rows));
}

}  // namespace

std::string report_html(const std::string& name, const Run& run, const Evaluation& evaluation,
                        const model::Model& model) {
  return document("hastu run: " + name, {{"Result", result(run, evaluation, model)},
                                         {"Curves", curves(run.state, evaluation.most_popular)},
                                         {"Settings", settings(run.config)}});
}

}  // namespace hastu::train
