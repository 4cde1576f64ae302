#include "data/columns/date.h"

#include <array>
#include <chrono>
#include <span>
#include <string>
#include <utility>

#include "data/columns/scanner.h"

namespace hastu::data {
namespace {

constexpr std::array<std::string_view, 12> kMonths{"january",   "february", "march",    "april",
                                                   "may",       "june",     "july",     "august",
                                                   "september", "october",  "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdays{"monday", "tuesday",  "wednesday", "thursday",
                                                    "friday", "saturday", "sunday"};

// Takes one of `names`, or at least three letters of it, and returns its number from 1.
std::optional<int> take_name(Scanner& scanner, std::span<const std::string_view> names) {
  Scanner ahead = scanner;
  const std::string_view letters = ahead.take_letters();
  if (letters.size() < 3) return std::nullopt;
  const std::string word = lower_case(letters);
  for (int index = 0; index < std::ssize(names); ++index) {
    if (!names[index].starts_with(word)) continue;
    scanner = ahead;
    return index + 1;
  }
  return std::nullopt;
}

// A year, a month or a day, before it is known which.
struct Part {
  int value = 0;
  size_t digits = 0;  // 0 for a month's name

  bool is_name() const { return digits == 0; }
  bool is_short_number() const { return digits == 1 || digits == 2; }
};

bool take_part(Scanner& scanner, Part& part) {
  const size_t size = scanner.rest.size();
  if (scanner.take_digits(1, 4, part.value)) {
    part.digits = size - scanner.rest.size();
    return true;
  }
  part.value = take_name(scanner, kMonths).value_or(0);
  return part.value != 0;
}

std::optional<Date> take_day(Scanner& scanner) {
  if (take_name(scanner, kWeekdays)) scanner.skip_run_of(", ");
  Part first;
  Part second;
  Part third;
  const auto skip_gap = [&] {
    if (scanner.skip("st") || scanner.skip("nd") || scanner.skip("rd") || scanner.skip("th")) {
      return scanner.skip_run_of(", ");
    }
    return scanner.skip_run_of("-/., ");
  };
  if (!take_part(scanner, first) || !skip_gap() || !take_part(scanner, second) || !skip_gap()) {
    return std::nullopt;
  }
  if (!take_part(scanner, third) || second.digits > 2) return std::nullopt;

  if (first.digits == 4) {
    if (!third.is_short_number()) return std::nullopt;
    return Date{.year = first.value, .month = second.value, .day = third.value};
  }
  if (first.is_name()) std::swap(first, second);
  if (!first.is_short_number() || (third.digits != 2 && third.digits != 4)) return std::nullopt;
  const bool short_year = third.digits == 2;
  const int century = third.value < 69 ? 2000 : 1900;  // as POSIX has it
  return Date{.year = third.value + (short_year ? century : 0),
              .month = second.value,
              .day = first.value,
              .open_order = !second.is_name(),
              .short_year = short_year};
}

// Microseconds after midnight.
std::optional<int64_t> take_clock(Scanner& scanner) {
  int hour = 0;
  int minute = 0;
  int second = 0;
  int64_t fraction = 0;
  if (!scanner.take_digits(1, 2, hour) || !scanner.skip(":") ||
      !scanner.take_digits(2, 2, minute)) {
    return std::nullopt;
  }
  if (scanner.skip(":")) {
    if (!scanner.take_digits(2, 2, second)) return std::nullopt;
    if (scanner.skip_one_of(".,")) fraction = scanner.take_fraction(kMicro);
  }

  if (!scanner.skip(" ")) scanner.skip("\xE2\x80\xAF");  // a narrow no-break space
  const bool afternoon = scanner.skip("PM") || scanner.skip("pm");
  if (afternoon || scanner.skip("AM") || scanner.skip("am")) {
    if (hour < 1 || hour > 12) return std::nullopt;
    hour = hour % 12 + (afternoon ? 12 : 0);
  }
  if (hour > 23 || minute > 59 || second > 60) return std::nullopt;
  return ((hour * 60 + minute) * 60 + second) * kMicro + fraction;
}

// The seconds by which the zone that ends a date is ahead of UTC.
std::optional<int> parse_zone(Scanner scanner) {
  scanner.skip(" ");
  if (scanner.skip_one_of("Zz") || scanner.skip("UTC") || scanner.skip("GMT")) scanner.skip(" ");
  if (scanner.rest.empty()) return 0;
  const int sign = scanner.rest.front() == '-' ? -1 : 1;
  int hours = 0;
  int minutes = 0;
  if (!scanner.skip_one_of("+-") || !scanner.take_digits(2, 2, hours)) return std::nullopt;
  if (!scanner.rest.empty()) {
    scanner.skip(":");
    if (!scanner.take_digits(2, 2, minutes)) return std::nullopt;
  }
  if (!scanner.rest.empty() || hours > 23 || minutes > 59) return std::nullopt;
  return sign * (hours * 60 + minutes) * 60;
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

std::optional<Date> parse_date(std::string_view text) {
  Scanner scanner{text};
  std::optional<Date> date = take_day(scanner);
  if (!date) return std::nullopt;
  std::optional<int64_t> clock = 0;
  if (scanner.skip_one_of("Tt:") || scanner.skip_run_of(", ")) clock = take_clock(scanner);
  const std::optional<int> zone = parse_zone(scanner);
  if (!clock || !zone) return std::nullopt;
  date->clock = *clock - *zone * kMicro;
  return date;
}

bool resembles_date(std::string_view text) {
  Scanner scanner{trim(text)};
  const std::optional<Date> date = take_day(scanner);
  if (!date || !(scanner.rest.empty() || scanner.skip_one_of("Tt:, "))) return false;
  if (date->month < 1 || date->month > 31 || date->year <= 1900) return false;
  // 1.2.34 may be a version, and 10-20-30 an ID.
  return !(date->open_order && date->short_year) || text.find('/') != text.npos;
}

}  // namespace hastu::data
