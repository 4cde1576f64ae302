#include "data/items/written_dates.h"

#include <algorithm>

#include "data/columns/date.h"
#include "data/placeholders.h"

namespace hastu::data {
namespace {

std::vector<std::string> dates_read(const IdMap& values, bool month_first) {
  std::vector<std::string> dates;
  for (int32_t index = 0; index < values.size(); ++index) {
    std::string& text = dates.emplace_back(values[index]);
    if (is_placeholder(text)) continue;
    // Digits alone, or 10-12-14, are more likely a code.
    const std::optional<Date> date = parse_date(text);
    if (!date || date->short_year || std::ranges::all_of(text, is_digit)) return {};
    const std::optional<int64_t> time =
        (month_first && date->ambiguous ? date->with_day_and_month_swapped() : *date)
            .microseconds();
    if (!time) return {};
    text = spell_time(*time);
    if (text.ends_with(" 00:00:00")) text.resize(text.find(' '));
  }
  return dates;
}

}  // namespace

std::vector<std::string> as_iso_dates(const IdMap& values, TimeFormat format) {
  std::vector<std::string> day_first = dates_read(values, /*month_first=*/false);
  std::vector<std::string> month_first = dates_read(values, /*month_first=*/true);
  if (day_first.empty()) return month_first;
  if (month_first.empty() || month_first == day_first) return day_first;
  if (format == TimeFormat::kDayFirst) return day_first;
  if (format == TimeFormat::kMonthFirst) return month_first;
  return {};
}

}  // namespace hastu::data
