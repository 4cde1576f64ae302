// The saved form of results. JSON has no NaN, so a measurement that is not finite is saved as null
// and read back as NaN: one bad figure does not cost the run.
#include "lab/results.h"
#include "core/json_dump.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "core/error.h"
#include "lab/json_input.h"
#include "lab/text.h"

namespace hastu::lab {
namespace {

using Json = nlohmann::json;

constexpr const char* kFormat = "hastu-lab-results";

Json or_null(std::optional<double> value) {
  return value ? Json(*value) : Json();
}

template <class Item>
Json list_of(const std::vector<Item>& items, Json (*write)(const Item&)) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(write(item));
  return list;
}

Json write_figure(const Figure& figure) {
  return {{"name", figure.name},
          {"unit", figure.unit},
          {"value", figure.sample.value},
          {"low", figure.sample.low},
          {"high", figure.sample.high},
          {"peak", or_null(figure.peak)},
          {"sm_mhz", or_null(figure.sm_mhz)}};
}

Json write_point(const Point& point) {
  return {{"x", point.x}, {"value", point.y.value}, {"low", point.y.low}, {"high", point.y.high}};
}

Json write_curve(const Curve& curve) {
  return {{"name", curve.name},
          {"x_unit", curve.x_unit},
          {"y_unit", curve.y_unit},
          {"points", list_of(curve.points, write_point)}};
}

Json write_probe(const ProbeResult& probe) {
  return {{"name", probe.name},
          {"method", probe.method},
          {"lacking", probe.lacking},
          {"figures", list_of(probe.figures, write_figure)},
          {"curves", list_of(probe.curves, write_curve)}};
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
          {"rungs", list_of(ladder.rungs, write_rung)},
          {"libraries", list_of(ladder.libraries, write_rung)}};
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
std::vector<Item> read_named(const Field& list, Item (*read)(const Field&)) {
  const std::vector<Field> fields = list.items();
  std::vector<Item> items;
  items.reserve(fields.size());
  std::set<std::string> names;
  for (const Field& field : fields) {
    items.push_back(read(field));
    if (!names.insert(items.back().name).second) {
      field["name"].fail("repeats \"" + printable(items.back().name) + '"');
    }
  }
  return items;
}

double read_measurement(const Field& field) {
  return field.number_or_null().value_or(NAN);
}

double read_amount(const Field& field) {
  if (field.number() < 0) field.fail("must not be negative");
  return field.number();
}

Sample read_sample(const Field& field) {
  return {read_measurement(field["value"]), read_measurement(field["low"]),
          read_measurement(field["high"])};
}

Figure read_figure(const Field& field) {
  return {field["name"].text(), field["unit"].text(), read_sample(field),
          field["peak"].number_or_null(), field["sm_mhz"].number_or_null()};
}

Curve read_saved_curve(const Field& field) {
  Curve curve{field["name"].text(), field["x_unit"].text(), field["y_unit"].text()};
  for (const Field& point : field["points"].items()) {
    curve.points.push_back({point["x"].number(), read_sample(point)});
  }
  return curve;
}

ProbeResult read_probe(const Field& field) {
  return {field["name"].text(), field["method"].text(), field["lacking"].text(),
          read_named(field["figures"], read_figure), read_named(field["curves"], read_saved_curve)};
}

Rung read_rung(const Field& field) {
  return {field["name"].text(),    field["adds"].text(),          field["feature"].text(),
          field["lacking"].text(), read_sample(field["seconds"]), read_measurement(field["error"])};
}

LadderResult read_ladder(const Field& field) {
  return {field["name"].text(), field["shape"].text(), read_amount(field["flop"]),
          read_named(field["rungs"], read_rung), read_named(field["libraries"], read_rung)};
}

Conditions read_conditions(const Field& field) {
  return {.gpu = field["gpu"].text(),
          .capability = field["capability"].integer(),
          .sms = field["sms"].integer(),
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
  const auto lines = [&](const Json& list) {
    std::string text;
    for (const Json& item : list) text += (text.empty() ? "\n" : ",\n") + dump_json(item);
    return text;
  };
  return fmt::format(
      "{{\"format\":\"{}\",\"version\":{},\n\"conditions\":{},\n\"probes\":[{}],\n"
      "\"ladders\":[{}]}}",
      kFormat, kResultsVersion, dump_json(write_conditions(results.conditions)),
      lines(list_of(results.probes, write_probe)), lines(list_of(results.ladders, write_ladder)));
}

Results read_results(const std::filesystem::path& path) {
  const Field root = Field::read(path);
  if (!root.has("format") || root["format"].text() != kFormat) {
    throw InputError(
        fmt::format("{} is not a result of `lab probe` or `lab ladder`: its format is not \"{}\"",
                    path.string(), kFormat));
  }
  const int version = root["version"].integer();
  if (version == 0) root["version"].fail("must be at least 1");
  if (version > kResultsVersion) {
    root["version"].fail(fmt::format("is {}, but this hastu reads up to {}: use a newer hastu",
                                     version, kResultsVersion));
  }
  return {read_conditions(root["conditions"]), read_named(root["probes"], read_probe),
          read_named(root["ladders"], read_ladder)};
}

}  // namespace hastu::lab
