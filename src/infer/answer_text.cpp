#include "infer/answer_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "core/json.h"
#include "core/table.h"
#include "core/text.h"
#include "infer/items/item_change.h"

namespace hastu::infer {
namespace {

std::span<const float> scores_of(const Answer& answer, size_t item) {
  const size_t width = std::max<size_t>(answer.outputs.size(), 1);
  return std::span(answer.scores).subspan(item * width, width);
}

double merit_of(std::span<const float> scores, bool of_classes) {
  if (!of_classes) return scores[0];
  double expected = 0;
  for (size_t label = 0; label < scores.size(); ++label) {
    expected += static_cast<double>(label) * scores[label];
  }
  return expected;
}

std::string json_for(const char* key, const Json& asker, const Answer& answer, EmptyList empty) {
  std::string text = fmt::format(R"({{"{}":{},"items":{},"scores":[)", key, asker.dump(),
                                 Json(answer.items).dump());
  if (answer.outputs.empty()) {
    text += fmt::format("{}]", fmt::join(answer.scores, ","));
  } else {
    for (size_t item = 0; item < answer.items.size(); ++item) {
      text += fmt::format("{}[{}]", item == 0 ? "" : ",", fmt::join(scores_of(answer, item), ","));
    }
    text += R"(],"outputs":)" + Json(answer.outputs).dump();
  }
  if (answer.popular) text += R"(,"popular":true)";
  if (!answer.columns.empty()) {
    Json columns;
    for (const auto& [name, cells] : answer.columns) {
      Json& list = columns[name] = Json::array();
      for (const Cell& cell : cells) list.push_back(json_of(cell));
    }
    text += R"(,"columns":)" + columns.dump();
  }
  return text + unknown_json(answer, empty) + "}\n";
}

// After the first `skipped` lines, each is that of an item of `order`.
std::string with_columns(const std::string& lines, size_t skipped, std::span<const size_t> order,
                         const Answer& answer) {
  if (answer.columns.empty()) return lines;
  Table rows;
  for (const std::string_view line : split(lines, '\n')) {
    auto& row = rows.emplace_back(1, std::string(line));
    for (const auto& [name, cells] : answer.columns) {
      row.push_back(rows.size() <= skipped ? name
                                           : cell_text(cells[order[rows.size() - 1 - skipped]]));
    }
  }
  return aligned(rows, "", Align::kLeft);
}

}  // namespace

std::string answer_json(const std::optional<std::string>& user, const Answer& answer,
                        EmptyList empty) {
  return json_for("user", user, answer, empty);
}

std::string similar_json(const std::string& item, const Answer& answer) {
  return json_for("item", item, answer, EmptyList::kLeftOut);
}

std::string cell_text(const Cell& cell) {
  if (const auto* text = std::get_if<std::string>(&cell)) return *text;
  if (const auto* number = std::get_if<double>(&cell)) return fmt::to_string(*number);
  if (const auto* tags = std::get_if<std::vector<std::string>>(&cell)) return join(*tags, "|");
  const auto* vector = std::get_if<std::vector<float>>(&cell);
  return vector != nullptr ? fmt::to_string(fmt::join(*vector, "|")) : "";
}

std::string unknown_json(const Answer& answer, EmptyList empty) {
  std::string text;
  if (!answer.unknown_items.empty() || empty == EmptyList::kShown) {
    text += R"(,"unknown_items":)" + Json(answer.unknown_items).dump();
  }
  if (!answer.unknown_features.empty()) {
    text += R"(,"unknown_features":)" + Json(answer.unknown_features).dump();
  }
  return text;
}

std::string answer_text(std::string_view heading, const Answer& answer, bool of_classes) {
  std::vector<size_t> order(answer.items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t item) {
    return merit_of(scores_of(answer, item), of_classes);
  });
  Table rows;
  for (const size_t item : order) {
    auto& row = rows.emplace_back(1, fmt::format("{:4}. {}", rows.size() + 1, answer.items[item]));
    for (const float score : scores_of(answer, item)) {
      row.push_back(fmt::format("{:{}.4f}", score, answer.outputs.empty() ? 7 : 6));
    }
  }
  if (answer.outputs.empty()) {
    return printable(heading) + (answer.popular ? ": the most popular items\n" : "\n") +
           with_columns(aligned(rows, "", Align::kRight), 0, order, answer);
  }
  rows.insert(rows.begin(), {std::string(heading)});
  rows[0].insert(rows[0].end(), answer.outputs.begin(), answer.outputs.end());
  return with_columns(aligned(rows, "", Align::kRight), 1, order, answer);
}

}  // namespace hastu::infer
