#include "infer/items/capped.h"

#include <fmt/format.h>

#include <algorithm>

namespace hastu::infer {

CappedAnswer::CappedAnswer(const Catalogue& catalogue, std::span<const Cap> caps, int top)
    : catalogue_(catalogue), caps_(caps), top_(top), counts_(caps.size()) {}

void CappedAnswer::take(const Scores& found) {
  std::vector<int*> counts;
  for (size_t place = 0; place < found.items.size() && !is_full(); ++place) {
    bool has_room = true;
    counts.clear();
    for (size_t cap = 0; cap < caps_.size(); ++cap) {
      for (const std::string& value : values_of(found.items[place], caps_[cap])) {
        has_room &= *counts.emplace_back(&counts_[cap][value]) < caps_[cap].most;
      }
    }
    if (!has_room) continue;
    for (int* count : counts) ++*count;
    chosen_.items.push_back(found.items[place]);
    chosen_.values.push_back(found.values[place]);
  }
}

Allowed CappedAnswer::left_of(const Allowed& allowed) const {
  using Kind = data::Where::Kind;
  data::Where in_full{Kind::kOr};
  for (size_t cap = 0; cap < caps_.size(); ++cap) {
    data::Where full{.kind = Kind::kOneOf, .column = caps_[cap].column};
    for (const auto& [value, count] : counts_[cap]) {
      if (count == caps_[cap].most) full.values.push_back(value);
    }
    in_full.parts.push_back(std::move(full));
  }
  const data::Where has_room{Kind::kNot, {std::move(in_full)}};
  ItemSet left = catalogue_.offered(&has_room);
  if (allowed) left &= *allowed;
  for (const int32_t item : chosen_.items) left.erase(item);
  return std::make_shared<const ItemSet>(std::move(left));
}

std::vector<std::string> CappedAnswer::values_of(int32_t item, const Cap& cap) const {
  Cell cell = catalogue_.cell(item, cap.column);
  if (auto* tags = std::get_if<std::vector<std::string>>(&cell)) return std::move(*tags);
  if (const auto* text = std::get_if<std::string>(&cell)) return {*text};
  if (const auto* number = std::get_if<double>(&cell)) return {fmt::to_string(*number)};
  return {};
}

}  // namespace hastu::infer
