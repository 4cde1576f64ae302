#include "lab/results_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/table.h"

namespace hastu::lab {
namespace {

// A ratio that is not finite has no meaning, and shows as nothing.
std::string percent(double ratio, int decimals = 0) {
  return std::isfinite(ratio) ? fmt::format("{:.{}f}%", 100 * ratio, decimals) : "";
}

std::string spread(const Sample& sample) {
  return percent((sample.high - sample.low) / std::abs(sample.value), 1);
}

std::string duration(double seconds) {
  if (seconds >= 1) return figure(seconds) + " s";
  return seconds >= 1e-2 ? figure(seconds * 1e3) + " ms" : figure(seconds * 1e6) + " us";
}

// Rungs are set against the first library, so that one in a narrower type shows what that buys.
const Rung* yardstick(const LadderResult& ladder) {
  const auto library = std::ranges::find_if(ladder.libraries, ran);
  return library == ladder.libraries.end() ? nullptr : &*library;
}

std::vector<std::string> rung_row(const LadderResult& ladder, const Rung& rung, const Rung* below) {
  if (!ran(rung)) {
    return {rung.name, "not run: " + (rung.lacking.empty() ? "it has no time" : rung.lacking)};
  }
  const double seconds = rung.seconds.value;
  const Rung* library = yardstick(ladder);
  return {rung.name,
          duration(seconds),
          spread(rung.seconds),
          figure(teraflops(ladder, rung)),
          below ? fmt::format("{:.2f}x", below->seconds.value / seconds) : "",
          library ? percent(library->seconds.value / seconds) : "",
          fmt::format("{:.1e}", rung.error),
          rung.adds};
}

std::string curve_text(const Curve& curve) {
  constexpr size_t kMostShown = 8;
  const size_t count = curve.points.size();
  const size_t shown = std::min(count, kMostShown);
  Table rows{{curve.x_unit}, {curve.y_unit}};
  for (size_t index = 0; index < shown; ++index) {
    const Point& point = curve.points[index * (count - 1) / std::max<size_t>(shown - 1, 1)];
    rows[0].push_back(curve.x_unit == "bytes" ? byte_size(point.x) : figure(point.x));
    rows[1].push_back(figure(point.y.value));
  }
  const std::string part = shown < count ? fmt::format(" ({} of {} points)", shown, count) : "";
  return aligned({{curve.name + part}}, "  ") + aligned(rows, "    ");
}

}  // namespace

bool ran(const Rung& rung) {
  return rung.lacking.empty() && rung.seconds.value > 0;
}

double teraflops(const LadderResult& ladder, const Rung& rung) {
  return ladder.flop / rung.seconds.value * 1e-12;
}

std::string value_text(const Figure& figure) {
  const double value = figure.sample.value;
  return figure.unit == "bytes" ? byte_size(value) : hastu::figure(value) + ' ' + figure.unit;
}

Table table_of(const Conditions& conditions) {
  return {{"GPU", fmt::format("{}, compute capability {}.{}", conditions.gpu,
                              conditions.capability / 10, conditions.capability % 10)},
          {"chip",
           fmt::format("{} SMs, {} of shared memory each, {} of L2", conditions.sms,
                       byte_size(conditions.shared_bytes_per_sm), byte_size(conditions.l2_bytes))},
          {"clocks",
           fmt::format("SM {:.0f} MHz measured, {:.0f} at most; memory {:.0f} MHz",
                       conditions.measured_sm_mhz, conditions.most_sm_mhz, conditions.memory_mhz)},
          {"driver", conditions.driver},
          {"compiler", conditions.compiler},
          {"hastu", conditions.hastu},
          {"date", conditions.date}};
}

Table table_of(const ProbeResult& probe) {
  Table rows{{"figure", "value", "spread", "of peak", "SM clock"}};
  for (const Figure& each : probe.figures) {
    const double value = each.sample.value;
    rows.push_back({each.name, value_text(each), spread(each.sample),
                    each.peak > 0 ? percent(value / *each.peak) + " of " + figure(*each.peak) : "",
                    each.sm_mhz ? fmt::format("{:.0f} MHz", *each.sm_mhz) : ""});
  }
  // Latencies have no peak, say.
  for (const char* heading : {"of peak", "SM clock"}) {
    const auto column = std::ranges::find(rows[0], heading) - rows[0].begin();
    const auto is_blank = [&](const auto& row) { return row[column].empty(); };
    if (!std::all_of(rows.begin() + 1, rows.end(), is_blank)) continue;
    for (auto& row : rows) row.erase(row.begin() + column);
  }
  return rows;
}

Table table_of(const LadderResult& ladder) {
  const Rung* library = yardstick(ladder);
  Table rows{{"rung", "time", "spread", "TFLOP/s", "gain", library ? "of " + library->name : "",
              "error", "adds"}};
  const Rung* below = nullptr;
  for (const Rung& rung : ladder.rungs) {
    rows.push_back(rung_row(ladder, rung, below));
    if (ran(rung)) below = &rung;
  }
  for (const Rung& rung : ladder.libraries) rows.push_back(rung_row(ladder, rung, nullptr));
  return rows;
}

std::string to_text(const Conditions& conditions) {
  return aligned(table_of(conditions));
}

std::string to_text(const ProbeResult& probe) {
  std::string text = aligned({{probe.name}});
  if (!probe.lacking.empty()) text += aligned({{"not run: " + probe.lacking}}, "  ");
  if (!probe.figures.empty()) text += aligned(table_of(probe), "  ");
  for (const Curve& curve : probe.curves) text += curve_text(curve);
  return text;
}

std::string to_text(const LadderResult& ladder) {
  return aligned({{ladder.name + ", " + ladder.shape}}) + aligned(table_of(ladder), "  ");
}

}  // namespace hastu::lab
