#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/error.h"
#include "lab/infer/levels.h"
#include "lab/probes/names.h"
#include "lab/report/sections.h"
#include "lab/results_text.h"
#include "markup/chart.h"

namespace hastu::lab {
namespace {

constexpr int kCurveHeight = 220;
constexpr double kWideRange = 50;  // from this ratio on, the x axis is logarithmic

// Marks what `lab infer` finds. Returns the same in words, since labels may find no room.
Html mark_levels(Chart& chart, const Curve& curve, double top) {
  std::vector<Reading> readings;
  for (const Point& point : curve.points) {
    if (point.x > 0 && point.y.value > 0) readings.push_back({point.x, point.y.value});
  }
  std::vector<Level> levels;
  try {
    levels = find_levels(readings);
  } catch (const InputError& error) {
    return styled("p", "note", fmt::format("No levels in {}: {}.", curve.name, error.what()));
  }
  if (levels.size() < 2) return {};
  std::string words;
  double start = readings.front().bytes;
  for (const Level& level : levels) {
    const double end = level.bytes.value_or(readings.back().bytes);
    words += fmt::format("{}{} cycles{} ", words.empty() ? "" : ", ", figure(level.latency),
                         level.settled ? "" : " or more");
    words += level.bytes ? "to " + byte_size(end) : "beyond";
    chart.label({std::sqrt(start * end), level.latency}, figure(level.latency), "ink");
    if (level.bytes) {
      chart.line({{end, 0}, {end, top}}, "guide");
      chart.label({end, top}, byte_size(end), "ink");
    }
    start = end;
  }
  return styled("p", "note", fmt::format("Levels inferred from {}: {}.", curve.name, words));
}

void draw(Chart& chart, const Curve& curve, const std::string& series) {
  std::vector<Xy> points;
  points.reserve(curve.points.size());
  for (const auto& [x, y] : curve.points) {
    points.push_back({x, y.value});
    if (y.high > y.low) chart.line({{x, y.low}, {x, y.high}}, "range " + series);
    const std::string where = amount_text(x, curve.x_unit);
    chart.dot({x, y.value}, 2, series,
              fmt::format("{}: {} {}", where, figure(y.value), curve.y_unit));
  }
  chart.line(points, series);
  chart.key(curve.name, series);
}

// Of curves with the same units, each with points, which are finite and in order.
Html curve_chart(const std::string& probe, const std::vector<Curve>& curves) {
  Xy low{INFINITY, INFINITY};
  Xy high{-INFINITY, -INFINITY};
  for (const Curve& curve : curves) {
    for (const auto& [x, y] : curve.points) {
      low = {std::min(low.x, x), std::min(low.y, y.value)};
      high = {std::max(high.x, x), std::max(high.y, y.value)};
    }
  }
  const std::string& x_unit = curves[0].x_unit;
  const std::string& y_unit = curves[0].y_unit;
  const bool doubles =
      low.x > 0 && (x_unit.starts_with(names::kBytes) || high.x > kWideRange * low.x);
  const bool has_levels =
      probe == names::kLatency && x_unit == names::kBytes && y_unit == names::kCycles;
  const Axis y =
      linear_axis(y_unit, low.y, has_levels ? 1.15 * high.y : high.y);  // room for labels
  Chart chart((doubles ? doubling_axis : linear_axis)(x_unit, low.x, high.x), y, kCurveHeight);
  Html notes;
  for (size_t index = 0; index < curves.size(); ++index) {
    draw(chart, curves[index], Chart::series(index));
    if (has_levels) notes += mark_levels(chart, curves[index], y.high);
  }
  return tag("div", chart.html(fmt::format("{}: {} against {}", probe, y_unit, x_unit)) + notes);
}

Html probe_card(const ProbeResult& probe) {
  std::map<std::pair<std::string, std::string>, std::vector<Curve>> by_units;
  for (Curve curve : probe.curves) {
    std::erase_if(curve.points, [](const Point& point) { return std::isnan(point.y.value); });
    std::ranges::stable_sort(curve.points, {}, &Point::x);
    if (!curve.points.empty()) by_units[{curve.x_unit, curve.y_unit}].push_back(curve);
  }
  Html charts;
  for (const auto& [units, curves] : by_units) charts += curve_chart(probe.name, curves);
  Html html = tag("h3", probe.name) + styled("p", "note", probe.method);
  if (!probe.lacking.empty()) html += styled("p", "missing", "Not run: " + probe.lacking);
  if (!probe.figures.empty()) html += html_table(table_of(probe));
  return tag("article", html + styled("div", "columns", charts));
}

}  // namespace

Html probe_section(const std::vector<ProbeResult>& probes) {
  if (probes.empty()) {
    return missing("No probes were given. Add the result of", "hastu lab probe");
  }
  Html html = tag("p",
                  "Each value is the median of several repeats, and its spread is their range. "
                  "Peaks are the datasheet's, and all else is measured.");
  for (const ProbeResult& probe : probes) html += probe_card(probe);
  return html;
}

}  // namespace hastu::lab
