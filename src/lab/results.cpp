// The saved form of results. JSON has no NaN, so a measurement that is not finite is saved as null
// and read back as NaN: one bad figure does not cost the run.
#include "lab/results.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "lab/input.h"

namespace hastu::lab {
namespace {

constexpr const char* kFormat = "hastu-lab-results";

template <class Item>
Json::Array write_each(const std::vector<Item>& items, Json (*write)(const Item&)) {
  Json::Array list;
  list.reserve(items.size());
  for (const Item& item : items) list.push_back(write(item));
  return list;
}

Json write_figure(const Figure& figure) {
  return {{"name", figure.name},      {"unit", figure.unit},        {"value", figure.sample.value},
          {"low", figure.sample.low}, {"high", figure.sample.high}, {"peak", figure.peak},
          {"sm_mhz", figure.sm_mhz}};
}

Json write_point(const Point& point) {
  return {{"x", point.x}, {"value", point.y.value}, {"low", point.y.low}, {"high", point.y.high}};
}

Json write_curve(const Curve& curve) {
  return {{"name", curve.name},
          {"x_unit", curve.x_unit},
          {"y_unit", curve.y_unit},
          {"points", write_each(curve.points, write_point)}};
}

Json write_probe(const ProbeResult& probe) {
  return {{"name", probe.name},
          {"method", probe.method},
          {"lacking", probe.lacking},
          {"figures", write_each(probe.figures, write_figure)},
          {"curves", write_each(probe.curves, write_curve)}};
}

Json write_rung(const Rung& rung) {
  const auto [value, low, high] = rung.seconds;
  return {{"name", rung.name},
          {"adds", rung.adds},
          {"feature", rung.feature},
          {"lacking", rung.lacking},
          {"seconds", {{"value", value}, {"low", low}, {"high", high}}},
          {"error", rung.error}};
}

Json write_ladder(const LadderResult& ladder) {
  return {{"name", ladder.name},
          {"shape", ladder.shape},
          {"flop", ladder.flop},
          {"rungs", write_each(ladder.rungs, write_rung)},
          {"libraries", write_each(ladder.libraries, write_rung)}};
}

Json write_conditions(const Conditions& conditions) {
  return {{"gpu", conditions.gpu},
          {"capability", conditions.capability},
          {"sms", conditions.sms},
          {"l2_bytes", conditions.l2_bytes},
          {"shared_bytes_per_sm", conditions.shared_bytes_per_sm},
          {"most_sm_mhz", conditions.most_sm_mhz},
          {"memory_mhz", conditions.memory_mhz},
          {"measured_sm_mhz", conditions.measured_sm_mhz},
          {"driver", conditions.driver},
          {"compiler", conditions.compiler},
          {"hastu", conditions.hastu},
          {"date", conditions.date}};
}

// Things are looked up by name, so two of one name would hide each other.
template <class Item>
std::vector<Item> read_named(const JsonField& list, Item (*read)(const JsonField&)) {
  const std::vector<JsonField> fields = list.items();
  std::vector<Item> items;
  items.reserve(fields.size());
  std::set<std::string> names;
  for (const JsonField& field : fields) {
    items.push_back(read(field));
    if (!names.insert(items.back().name).second) {
      field["name"].fail("repeats \"" + printable(items.back().name) + '"');
    }
  }
  return items;
}

double read_measurement(const JsonField& field) {
  return field.number_or_null().value_or(NAN);
}

double read_amount(const JsonField& field) {
  if (field.number() < 0) field.fail("must not be negative");
  return field.number();
}

Sample read_sample(const JsonField& field) {
  return {read_measurement(field["value"]), read_measurement(field["low"]),
          read_measurement(field["high"])};
}

Figure read_figure(const JsonField& field) {
  return {field["name"].text(), field["unit"].text(), read_sample(field),
          field["peak"].number_or_null(), field["sm_mhz"].number_or_null()};
}

Curve read_saved_curve(const JsonField& field) {
  Curve curve{field["name"].text(), field["x_unit"].text(), field["y_unit"].text()};
  for (const JsonField& point : field["points"].items()) {
    curve.points.push_back({point["x"].number(), read_sample(point)});
  }
  return curve;
}

ProbeResult read_probe(const JsonField& field) {
  return {field["name"].text(), field["method"].text(), field["lacking"].text(),
          read_named(field["figures"], read_figure), read_named(field["curves"], read_saved_curve)};
}

Rung read_rung(const JsonField& field) {
  return {field["name"].text(),    field["adds"].text(),          field["feature"].text(),
          field["lacking"].text(), read_sample(field["seconds"]), read_measurement(field["error"])};
}

LadderResult read_ladder(const JsonField& field) {
  return {field["name"].text(), field["shape"].text(), read_amount(field["flop"]),
          read_named(field["rungs"], read_rung), read_named(field["libraries"], read_rung)};
}

Conditions read_conditions(const JsonField& field) {
  return {.gpu = field["gpu"].text(),
          .capability = field["capability"].count(),
          .sms = field["sms"].count(),
          .l2_bytes = read_amount(field["l2_bytes"]),
          .shared_bytes_per_sm = read_amount(field["shared_bytes_per_sm"]),
          .most_sm_mhz = read_amount(field["most_sm_mhz"]),
          .memory_mhz = read_amount(field["memory_mhz"]),
          .measured_sm_mhz = read_amount(field["measured_sm_mhz"]),
          .driver = field["driver"].text(),
          .compiler = field["compiler"].text(),
          .hastu = field["hastu"].text(),
          .date = field["date"].text()};
}

}  // namespace

Sample summarise(std::vector<double> repeats) {
  if (repeats.empty()) throw Error("a measurement has no repeats to summarise");
  if (std::ranges::any_of(repeats, [](double x) { return std::isnan(x); })) return {NAN, NAN, NAN};
  std::ranges::sort(repeats);
  const size_t count = repeats.size();
  return {(repeats[(count - 1) / 2] + repeats[count / 2]) / 2, repeats.front(), repeats.back()};
}

std::string to_json(const Results& results) {
  // A line for each probe and ladder, so that a saved file can be searched and diffed.
  const auto lines = [&](Json::Array list) {
    std::string text;
    for (Json& item : list)
      text += (text.empty() ? "\n" : ",\n") + std::move(item).with_sorted_keys().dump();
    return text;
  };
  return fmt::format(
      "{{\"format\":\"{}\",\"version\":{},\n\"conditions\":{},\n\"probes\":[{}],\n"
      "\"ladders\":[{}]}}",
      kFormat, kResultsVersion, write_conditions(results.conditions).with_sorted_keys().dump(),
      lines(write_each(results.probes, write_probe)),
      lines(write_each(results.ladders, write_ladder)));
}

Results read_results(const std::filesystem::path& path) {
  const JsonField root = read_json(path);
  if (!root.has("format") || root["format"].text() != kFormat) {
    throw InputError(
        fmt::format("{} is not a result of `lab probe` or `lab ladder`: its format is not \"{}\"",
                    path.string(), kFormat));
  }
  const int version = root["version"].count();
  if (version == 0) root["version"].fail("must be at least 1");
  if (version > kResultsVersion) {
    root["version"].fail(fmt::format("is {}, but this hastu reads up to {}: use a newer hastu",
                                     version, kResultsVersion));
  }
  return {read_conditions(root["conditions"]), read_named(root["probes"], read_probe),
          read_named(root["ladders"], read_ladder)};
}

}  // namespace hastu::lab
