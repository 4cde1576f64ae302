#include "data/columns/date.h"

#include <fmt/format.h>

#include <array>
#include <chrono>
#include <ctime>
#include <utility>

#include "core/error.h"
#include "data/columns/scanner.h"

namespace hastu::data {
namespace {

constexpr size_t kLongestDate = 100;  // bytes
constexpr int kFirstYearOfTm = 1900;

// Takes what `pattern` matches off the front of `text`.
bool take_pattern(const char*& text, const char* pattern, std::tm& fields) {
  const char* rest = strptime(text, pattern, &fields);
  if (rest != nullptr) text = rest;
  return rest != nullptr;
}

bool matches_pattern(const std::string& text, const char* pattern, std::tm& fields) {
  const char* rest = text.c_str();
  return take_pattern(rest, pattern, fields) && rest == text.c_str() + text.size();
}

// strptime has no field for a second's fraction, so it is cut out first: the digits behind the
// first point or comma from `start` on. Returns microseconds.
int64_t cut_fraction(std::string& text, size_t start) {
  const size_t mark = text.find_first_of(".,", start);
  if (mark == text.npos || !is_digit(text[mark + 1])) return 0;
  Scanner scanner{std::string_view(text).substr(mark + 1)};
  const int64_t fraction = scanner.take_fraction(kMicro);
  text.erase(mark, text.size() - mark - scanner.rest.size());
  return fraction;
}

int64_t clock_of(const std::tm& fields, int64_t fraction) {
  const int64_t seconds = (fields.tm_hour * 60 + fields.tm_min) * 60 + fields.tm_sec;
  return (seconds - fields.tm_gmtoff) * kMicro + fraction;
}

Date date_of(const std::tm& fields) {
  return {
      .year = fields.tm_year + kFirstYearOfTm, .month = fields.tm_mon + 1, .day = fields.tm_mday};
}

// Z, UTC, +01:00, "GMT+0100 (Paris)" or nothing, as the seconds by which it is ahead of UTC.
std::optional<int64_t> parse_zone(std::string_view text) {
  Scanner scanner{trim(text)};
  if (scanner.skip_one_of("Zz") || scanner.skip("UTC") || scanner.skip("GMT")) scanner.skip(" ");
  if (scanner.rest.empty()) return 0;
  std::string_view offset = trim(before(scanner.rest, "("));
  if (offset.ends_with(" UTC")) offset.remove_suffix(4);
  std::tm fields{};
  if (!matches_pattern(std::string(offset), "%z", fields)) return std::nullopt;
  if (std::abs(fields.tm_gmtoff) >= kSecondsPerDay) return std::nullopt;
  return fields.tm_gmtoff;
}

// 2024-01-31 or 2024-01-31T18:30:00.25, and a zone. Most dates are these, and strptime would take
// several times as long over them.
std::optional<Date> parse_iso_digits(std::string_view text) {
  Scanner scanner{text};
  Date date;
  if (!scanner.take_digits(4, 4, date.year) || !scanner.skip("-") ||
      !scanner.take_digits(2, 2, date.month) || !scanner.skip("-") ||
      !scanner.take_digits(2, 2, date.day)) {
    return std::nullopt;
  }
  if (scanner.skip_one_of("T ")) {
    std::tm fields{};
    if (!scanner.take_digits(2, 2, fields.tm_hour) || !scanner.skip(":") ||
        !scanner.take_digits(2, 2, fields.tm_min) || !scanner.skip(":") ||
        !scanner.take_digits(2, 2, fields.tm_sec) || fields.tm_hour > 23 || fields.tm_min > 59 ||
        fields.tm_sec > 60) {
      return std::nullopt;
    }
    date.clock = clock_of(fields, scanner.skip(".") ? scanner.take_fraction(kMicro) : 0);
  }
  const std::optional<int64_t> zone = parse_zone(scanner.rest);
  if (!zone) return std::nullopt;
  date.clock -= *zone * kMicro;
  return date;
}

// A date, cut where strptime needs another pattern for each piece.
struct DatePieces {
  std::array<std::string_view, 3> words;  // the year, the month and the day, in the text's order
  std::string_view rest;                  // the time of day and the zone
};

std::optional<DatePieces> cut_date(std::string_view text) {
  if (text.size() > kLongestDate) return std::nullopt;
  Scanner scanner{text};
  Scanner after_weekday = scanner;
  std::tm ignored{};
  const std::string_view weekday = after_weekday.take_letters();
  if (weekday.size() >= 3 && matches_pattern(std::string(weekday.substr(0, 3)), "%a", ignored)) {
    scanner = after_weekday;
    scanner.skip_run_of(", ");
  }

  DatePieces pieces;
  for (size_t index = 0; index < pieces.words.size(); ++index) {
    if (index > 0 && !scanner.skip_run_of("-/., ")) return std::nullopt;
    const std::string_view start = scanner.rest;
    const bool is_number = scanner.skip_run_of("0123456789");
    if (!is_number && scanner.take_letters().empty()) return std::nullopt;
    const std::string_view word = start.substr(0, start.size() - scanner.rest.size());
    pieces.words[index] = word == "Sept" || word == "sept" || word == "SEPT" ? "Sep" : word;

    if (index == 2 && word.size() <= 2 && scanner.rest.starts_with(':')) {  // Sep 16 15:26:40 2020
      const size_t gap = start.rfind(' ');
      if (gap == start.npos || start.size() - gap != 5) return std::nullopt;
      pieces.words[index] = start.substr(gap + 1);
      pieces.rest = start.substr(0, gap);
      return pieces;
    }
    for (const std::string_view ordinal : {"st", "nd", "rd", "th"}) {
      if (is_number && scanner.skip(ordinal)) break;
    }
  }
  if (!scanner.rest.empty() && !scanner.skip_one_of("Tt:") && !scanner.skip_run_of(", ")) {
    return std::nullopt;
  }
  pieces.rest = scanner.rest;
  return pieces;
}

std::optional<Date> parse_day(const DatePieces& pieces) {
  const auto& [first, second, third] = pieces.words;
  const bool year_first = first.size() == 4 && is_digit(first[0]);
  if (!year_first && third.size() != 2 && third.size() != 4) return std::nullopt;
  const bool short_year = !year_first && third.size() == 2;
  const bool ambiguous = !year_first && is_digit(first[0]) && is_digit(second[0]);

  // Commas keep strptime from reading one word as two fields.
  const std::string text = std::string(first).append(",").append(second).append(",").append(third);
  std::tm fields{};
  const auto fits = [&](const char* with_long_year, const char* with_short_year) {
    return matches_pattern(text, short_year ? with_short_year : with_long_year, fields);
  };
  bool swapped = false;
  if (year_first) {
    if (!matches_pattern(text, is_digit(second[0]) ? "%Y,%m,%d" : "%Y,%b,%d", fields))
      return std::nullopt;
  } else if (!ambiguous) {
    if (!fits("%d,%b,%Y", "%d,%b,%y") && !fits("%b,%d,%Y", "%b,%d,%y")) return std::nullopt;
  } else if (!fits("%d,%m,%Y", "%d,%m,%y")) {
    if (!fits("%m,%d,%Y", "%m,%d,%y")) return std::nullopt;
    swapped = true;
  }
  Date date = date_of(fields);
  date.ambiguous = ambiguous;
  date.short_year = short_year;
  return swapped ? date.with_day_and_month_swapped() : date;
}

// 20240131T183000Z, or 20240131 18:30.
std::optional<Date> parse_basic_iso(std::string_view text) {
  if (text.size() < 14 || (text[8] != 'T' && text[8] != ' ')) return std::nullopt;
  std::string clock(text.substr(9));
  if (clock.size() >= 6 && std::all_of(clock.begin(), clock.begin() + 6, is_digit)) {
    clock.insert(4, ":").insert(2, ":");
  }
  std::tm fields{};
  const std::optional<int64_t> time_of_day = parse_clock(clock);
  if (!time_of_day || !matches_pattern(std::string(text.substr(0, 8)), "%Y%m%d", fields))
    return std::nullopt;
  Date date = date_of(fields);
  date.clock = *time_of_day;
  return date;
}

}  // namespace

Date Date::with_day_and_month_swapped() const {
  Date swapped = *this;
  std::swap(swapped.day, swapped.month);
  return swapped;
}

std::optional<int64_t> Date::microseconds() const {
  const std::chrono::year_month_day date{std::chrono::year(year), std::chrono::month(month),
                                         std::chrono::day(day)};
  if (!date.ok()) return std::nullopt;
  const int64_t days = std::chrono::sys_days(date).time_since_epoch().count();
  return days * kSecondsPerDay * kMicro + clock;
}

std::optional<int64_t> parse_clock(std::string_view text) {
  if (text.size() > kLongestDate || !contains(text, ":")) return std::nullopt;
  std::string clock(text);
  if (const size_t at = clock.find(kNarrowNoBreakSpace); at != clock.npos) {
    clock.replace(at, kNarrowNoBreakSpace.size(), " ");
  }
  const bool has_seconds = std::ranges::count(before(clock, " +-"), ':') > 1;
  const int64_t fraction = has_seconds ? cut_fraction(clock, 0) : 0;
  const bool has_half = contains(clock, "AM") || contains(clock, "PM") || contains(clock, "am") ||
                        contains(clock, "pm");
  const char* with_seconds = has_half ? "%I:%M:%S %p" : "%H:%M:%S";
  const char* with_minutes = has_half ? "%I:%M %p" : "%H:%M";
  const char* rest = clock.c_str();
  std::tm fields{};
  if (!take_pattern(rest, has_seconds ? with_seconds : with_minutes, fields)) return std::nullopt;
  const std::optional<int64_t> zone =
      parse_zone(std::string_view(clock).substr(rest - clock.c_str()));
  if (!zone) return std::nullopt;
  return clock_of(fields, fraction) - *zone * kMicro;
}

std::optional<Date> parse_date(std::string_view text) {
  if (const std::optional<Date> date = parse_iso_digits(text)) return date;
  const std::optional<DatePieces> pieces = cut_date(text);
  if (!pieces) return parse_basic_iso(text);
  std::optional<Date> date = parse_day(*pieces);
  const std::optional<int64_t> clock = pieces->rest.empty() ? 0 : parse_clock(pieces->rest);
  if (!date || !clock) return std::nullopt;
  date->clock = *clock;
  return date;
}

std::optional<Date> parse_date(std::string_view text, const std::string& pattern) {
  const std::string whole(text);
  const char* rest = whole.c_str();
  std::tm fields{.tm_mday = 1};
  int64_t fraction = 0;
  const size_t mark = pattern.find("%f");
  if (!take_pattern(rest, pattern.substr(0, mark).c_str(), fields)) return std::nullopt;
  if (mark != pattern.npos) {
    Scanner scanner{rest};
    fraction = scanner.take_fraction(kMicro);
    // Each call of strptime knows only its own fields, so %p has to be in the same as %I.
    const std::string cut = std::string(whole.c_str(), rest).append(" ").append(scanner.rest);
    if (!matches_pattern(cut, std::string(pattern).replace(mark, 2, " ").c_str(), fields))
      return std::nullopt;
  } else if (rest != whole.c_str() + whole.size()) {
    return std::nullopt;
  }
  Date date = date_of(fields);
  date.clock = clock_of(fields, fraction);
  if (date.year < 1000) return std::nullopt;  // strptime's %Y takes 24 for the year 24
  return date;
}

void check_date_pattern(const std::string& pattern) {
  const auto has_any = [&](std::string_view letters) {
    return std::ranges::any_of(letters, [&](char c) {
      return contains(pattern, std::string{'%', c});
    });
  };
  if (!has_any("YyFD")) {
    throw InputError("{} has no year; it takes a name, or a pattern such as \"%d.%m.%Y %H:%M\"",
                     option("time_format", printable(pattern)));
  }
  if (has_any("Zs")) {  // strptime skips the first, and reads the second in this machine's zone
    throw InputError("{} cannot have %Z or %s; %z reads an offset such as +0100",
                     option("time_format"));
  }
}

std::string spell_clock(int64_t microseconds) {
  const int64_t seconds = microseconds / kMicro;
  const std::string whole =
      fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
  return microseconds % kMicro == 0 ? whole : fmt::format("{}.{:06}", whole, microseconds % kMicro);
}

std::string spell_time(int64_t microseconds) {
  namespace chrono = std::chrono;
  const chrono::sys_time<chrono::microseconds> time{chrono::microseconds(microseconds)};
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  return fmt::format("{:04}-{:02}-{:02} {}", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     spell_clock((time - day).count()));
}

bool resembles_date(std::string_view text) {
  text = trim(text);
  const std::optional<DatePieces> pieces = cut_date(text);
  const std::optional<Date> date = pieces ? parse_day(*pieces) : parse_basic_iso(text);
  if (!date || date->year <= 1900) return false;
  // 1.2.34 may be a version, and 10-20-30 an ID.
  return !(date->ambiguous && date->short_year) || contains(text, "/");
}

}  // namespace hastu::data
