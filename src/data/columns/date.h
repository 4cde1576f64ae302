// Dates as people and programs spell them, each with an optional time of day and zone. The C
// library's strptime reads them, apart from ISO 8601's plain digits.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hastu::data {

inline constexpr int64_t kMicro = 1'000'000;
inline constexpr int64_t kSecondsPerDay = 86'400;

// Spreadsheets count days from 1899-12-30. These are the first days of two years.
inline constexpr int64_t kDayNumberOf1970 = 25'569;
inline constexpr int64_t kDayNumberOf10000 = 2'958'466;

struct Date {
  int year = 0, month = 0, day = 0;
  // Microseconds after that day's start in UTC. A zone can move it up to a day either way.
  int64_t clock = 0;
  bool ambiguous = false;   // 01/02/2024: taken as day first, but the month may have come first
  bool short_year = false;  // 24, taken as one of 1969 to 2068

  Date with_day_and_month_swapped() const;
  // Since 1970; nothing if the calendar has no such day.
  std::optional<int64_t> microseconds() const;
};

// 2024-01-31, 31/01/2024, 31 Jan 2024 or "Wed, January 31, 2024"; then perhaps 18:30:00.25 or
// 6:30 PM, and Z, UTC or +01:00. The year may also follow those. The day is not yet checked against
// the calendar.
std::optional<Date> parse_date(std::string_view text);

// By a pattern of strptime's, in which %f is the fraction of a second.
std::optional<Date> parse_date(std::string_view text, const std::string& pattern);
void check_date_pattern(const std::string& pattern);  // throws an InputError

// 18:30, 18:30:00.25 or 6:30 PM, and perhaps a zone, as microseconds after the day's start in UTC.
std::optional<int64_t> parse_clock(std::string_view text);

// "2024-01-31 18:30:00" and "18:30:00", with the fraction of a second if there is one.
std::string spell_time(int64_t microseconds);
std::string spell_clock(int64_t microseconds);

// Whether `text` was surely meant as a date, even as one that parse_date() refuses.
bool resembles_date(std::string_view text);

// A larger time is most likely in milliseconds: as seconds it would be past the year 5000.
constexpr bool could_be_seconds(int64_t time) {
  constexpr int64_t kMaxSeconds = 100'000'000'000;
  return time > -kMaxSeconds && time < kMaxSeconds;
}

}  // namespace hastu::data
