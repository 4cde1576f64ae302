#include "infer/answer_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "core/json.h"
#include "core/table.h"
#include "core/text.h"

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

}  // namespace

std::string answer_json(const std::optional<std::string>& user, const Answer& answer,
                        EmptyList empty) {
  std::string text = fmt::format(R"({{"user":{},"items":{},"scores":[)", Json(user).dump(),
                                 Json(answer.items).dump());
  if (answer.outputs.empty()) {
    text += fmt::format("{}]", fmt::join(answer.scores, ","));
  } else {
    for (size_t item = 0; item < answer.items.size(); ++item) {
      text += fmt::format("{}[{}]", item == 0 ? "" : ",", fmt::join(scores_of(answer, item), ","));
    }
    text += R"(],"outputs":)" + Json(answer.outputs).dump();
  }
  return text + unknown_json(answer, empty) + "}\n";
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
  if (answer.outputs.empty()) return printable(heading) + '\n' + aligned(rows, "", Align::kRight);
  rows.insert(rows.begin(), {std::string(heading)});
  rows[0].insert(rows[0].end(), answer.outputs.begin(), answer.outputs.end());
  return aligned(rows, "", Align::kRight);
}

}  // namespace hastu::infer
