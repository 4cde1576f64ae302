#include "data/log/time_column.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "data/columns/scanner.h"
#include "data/placeholders.h"

namespace hastu::data {
namespace {

constexpr int64_t kNano = 1'000'000'000;
constexpr size_t kLongestRounded = 11;  // 1.70001E+12, where NumPy writes all the digits

// Numbers between these could be a spreadsheet's recent days.
constexpr int64_t kDayNumberOf1990 = 32'874;
constexpr int64_t kDayNumberOf2100 = 73'051;

struct FormFacts {
  std::string_view name;
  int64_t limit;  // numbers from this size up have a finer unit
  int64_t ticks_per_unit;
};
constexpr std::array<FormFacts, 6> kForms{{{"Unix seconds", 100 * kNano, kMicro},
                                           {"Unix milliseconds", 100'000 * kNano, 1000},
                                           {"Unix microseconds", 100'000'000 * kNano, 1},
                                           {"Unix nanoseconds", INT64_MAX, 1},
                                           {"dates", 0, 0},
                                           {"dates with the year last", 0, 0}}};

const FormFacts& facts_of(TimeForm form) {
  return kForms[static_cast<size_t>(form)];
}

TimeForm form_of(int64_t magnitude) {
  size_t index = 0;
  while (index < 3 && magnitude >= kForms[index].limit) ++index;
  return static_cast<TimeForm>(index);
}

// Nearly every time in a log is plain digits, too few to overflow. Anything else gives -1.
int64_t parse_digits(std::string_view text) {
  if (text.empty() || text.size() > std::numeric_limits<int64_t>::digits10) return -1;
  int64_t whole = 0;
  // SWAR: the first eight digits are combined into pairs, then fours, then one number.
  if (text.size() >= sizeof(uint64_t)) {
    uint64_t digits = 0;
    std::memcpy(&digits, text.data(), sizeof digits);
    digits ^= 0x3030'3030'3030'3030;
    if ((((digits + 0x7676'7676'7676'7676) | digits) & 0x8080'8080'8080'8080) != 0) return -1;
    digits = (digits * 10 + (digits >> 8)) & 0x00FF'00FF'00FF'00FF;
    digits = (digits * 100 + (digits >> 16)) & 0x0000'FFFF'0000'FFFF;
    whole = static_cast<int64_t>((digits * 10'000 + (digits >> 32)) & 0xFFFF'FFFF);
    text.remove_prefix(sizeof digits);
  }
  for (const char c : text) {
    if (!is_digit(c)) return -1;
    whole = 10 * whole + (c - '0');
  }
  return whole;
}

// Whole and decimal numbers are read exactly.
std::optional<Time> parse_decimal(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  int64_t whole = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), whole);
  if (error != std::errc() || !is_digit(text.front())) return std::nullopt;

  const TimeForm form = form_of(whole);
  const int64_t ticks_per_unit = facts_of(form).ticks_per_unit;
  int64_t ticks = whole * ticks_per_unit;
  Scanner scanner{text.substr(end - text.data())};
  // After up to three digits, a comma might group thousands.
  if (scanner.skip_one_of(whole > 999 ? ".," : ".")) ticks += scanner.take_fraction(ticks_per_unit);
  if (!scanner.rest.empty()) return std::nullopt;
  return Time{form, negative ? -ticks : ticks};
}

// 9.7830076e+08, as NumPy writes it.
std::optional<Time> parse_scientific(std::string_view text) {
  const std::optional<double> number = parse_finite(text);
  if (!number || std::abs(*number) >= 9e18) return std::nullopt;
  const double value = *number;
  const auto whole = static_cast<int64_t>(value);
  const TimeForm form = form_of(std::abs(whole));
  const int64_t ticks_per_unit = facts_of(form).ticks_per_unit;
  const double fraction = (value - std::trunc(value)) * static_cast<double>(ticks_per_unit);
  return Time{form, whole * ticks_per_unit + std::llround(fraction)};
}

// 1,700,000,000 or 1.700.000.000. With a single mark it could be a decimal number.
std::optional<Time> parse_grouped(std::string_view text) {
  Scanner scanner{text};
  int group = 0;
  if (!scanner.take_digits(1, 3, group)) return std::nullopt;
  for (const std::string_view mark : {",", ".", " ", "'", "\xC2\xA0", "\xE2\x80\xAF"}) {
    if (!scanner.rest.starts_with(mark)) continue;
    std::string digits = std::to_string(group);
    while (scanner.skip(mark)) {
      if (!scanner.take_digits(3, 3, group)) return std::nullopt;
      digits += fmt::format("{:03}", group);
    }
    if (digits.size() < 7 || (!scanner.rest.empty() && is_digit(scanner.rest.front()))) break;
    return parse_decimal(digits.append(scanner.rest));
  }
  return std::nullopt;
}

std::optional<Time> parse_rare_number(std::string_view text) {
  if (const auto time = parse_scientific(text)) return time;
  if (text.find_first_of("eE") == text.npos) return parse_grouped(text);
  std::string with_point(text);
  std::ranges::replace(with_point, ',', '.');
  return parse_scientific(with_point);
}

// A day number has too few digits to hit a second exactly, so it goes to the nearest.
std::optional<Time> from_day_number(Time number) {
  if (number.form != TimeForm::kSeconds || number.ticks < 0 ||
      number.seconds() >= kDayNumberOf10000) {
    return std::nullopt;
  }
  return Time{TimeForm::kDate,
              (number.ticks - kDayNumberOf1970 * kMicro) * kSecondsPerDay + kMicro / 2};
}

// The Unix seconds of a number that spells YYYYMMDD, YYYYMMDDhhmm or YYYYMMDDhhmmss.
std::optional<int64_t> unpack_date(Time time) {
  if (time.form > TimeForm::kMilliseconds || time.ticks < 0) return std::nullopt;
  const int64_t ticks_per_unit = facts_of(time.form).ticks_per_unit;
  int64_t digits = time.ticks / ticks_per_unit;
  if (time.ticks % ticks_per_unit != 0) return std::nullopt;
  if (digits < 100'000'000) {
    digits *= 1'000'000;
  } else if (digits < 1'000'000'000'000) {
    digits *= 100;
  }
  if (digits < 1900'00'00'00'00'00 || digits >= 2100'00'00'00'00'00) return std::nullopt;

  Date date;
  int hour = 0;
  int minute = 0;
  int second = 0;
  for (int* part : {&second, &minute, &hour, &date.day, &date.month}) {
    *part = static_cast<int>(digits % 100);
    digits /= 100;
  }
  date.year = static_cast<int>(digits);
  const std::optional<int64_t> midnight = date.microseconds();
  if (!midnight || hour > 23 || minute > 59 || second > 60) return std::nullopt;
  return *midnight / kMicro + (hour * 60 + minute) * 60 + second;
}

// Until the order of day and month is known, an ambiguous date's ticks are a mixed-radix number
// whose digits are the year, the month, the day and the time of day.
constexpr int64_t kMicrosPerDay = kSecondsPerDay * kMicro;
constexpr int64_t kClockRadix = 3 * kMicrosPerDay;  // the day before, the day, and the day after
constexpr int kDayRadix = 32;

int64_t encode_ambiguous_date(const Date& date) {
  const int day = (date.year * kDayRadix + date.month) * kDayRadix + date.day;
  return day * kClockRadix + date.clock + kMicrosPerDay;
}

Date decode_ambiguous_date(int64_t ticks) {
  const auto day = static_cast<int>(ticks / kClockRadix);
  return {.year = day / kDayRadix / kDayRadix,
          .month = day / kDayRadix % kDayRadix,
          .day = day % kDayRadix,
          .clock = ticks % kClockRadix - kMicrosPerDay};
}

std::optional<Time> time_of(const Date& date) {
  const std::optional<int64_t> ticks = date.microseconds();
  if (!ticks) return std::nullopt;
  return Time{TimeForm::kDate, *ticks};
}

bool orders_dates(TimeFormat format) {
  return format == TimeFormat::kDayFirst || format == TimeFormat::kMonthFirst;
}

}  // namespace

int64_t Time::seconds() const {
  // Division by a constant is several times as fast.
  if (form == TimeForm::kNanoseconds) return ticks / kNano - (ticks % kNano < 0 ? 1 : 0);
  return ticks / kMicro - (ticks % kMicro < 0 ? 1 : 0);
}

std::optional<Time> parse_time(std::string_view text) {
  text = trim(text);
  if (const auto time = parse_decimal(text)) return time;
  const std::optional<Date> date = parse_date(text);
  if (!date) return parse_rare_number(text);
  if (date->ambiguous || date->short_year) return std::nullopt;
  return time_of(*date);
}

TimeColumn::TimeColumn(const ReadOptions& options)
    : format_(options.time_format),
      pattern_(options.time_pattern),
      zero_is_unknown_(!options.first_reading) {
  if (!pattern_.empty()) check_date_pattern(pattern_);
}

std::optional<Time> TimeColumn::read(std::string_view text) const {
  if (!pattern_.empty()) {
    const std::optional<Date> date = parse_date(trim(text), pattern_);
    return date ? time_of(*date) : std::nullopt;
  }
  const std::optional<Time> time = parse_time(text);
  if (!time) return read_date(text);
  const bool is_day_number = format_ == TimeFormat::kSpreadsheet && time->form != TimeForm::kDate;
  return is_day_number ? from_day_number(*time) : time;
}

// Of the dates that parse_time() leaves.
std::optional<Time> TimeColumn::read_date(std::string_view text) const {
  const std::optional<Date> date = parse_date(trim(text));
  if (!date) return std::nullopt;
  const Date swapped = date->with_day_and_month_swapped();
  if (orders_dates(format_)) {
    return time_of(date->ambiguous && format_ == TimeFormat::kMonthFirst ? swapped : *date);
  }
  if (!date->ambiguous || date->short_year) return std::nullopt;
  if (!date->microseconds() && !swapped.microseconds()) return std::nullopt;
  return Time{TimeForm::kAmbiguousDate, encode_ambiguous_date(*date)};
}

// False if no reading fits both this date and those before it.
bool TimeColumn::narrow_order(const Date& date, std::string_view text) {
  const bool day_first = day_first_ && date.microseconds();
  const bool month_first = month_first_ && date.with_day_and_month_swapped().microseconds();
  if (!day_first && !month_first) return false;
  const bool decides = day_first != day_first_ || month_first != month_first_;
  if (decides || (witness_.empty() && date.day != date.month)) witness_ = text;
  day_first_ = day_first;
  month_first_ = month_first;
  return true;
}

std::optional<int64_t> TimeColumn::add(std::string_view text) {
  const std::optional<Time> time = read(text);
  return time ? add(*time, text) : std::nullopt;
}

int64_t TimeColumn::usual_ticks(const Value& value) const {
  if (value.is(Value::Type::kTime)) return form_ == TimeForm::kDate ? value.integer() : -1;
  int64_t whole = -1;
  if (value.is(Value::Type::kInteger)) whole = value.integer();
  if (value.is(Value::Type::kText)) whole = parse_digits(value.text());
  return is_like_the_rest(whole) ? whole * ticks_per_unit_ : -1;
}

std::optional<int64_t> TimeColumn::add(const Value& value, Arena& arena) {
  if (value.is(Value::Type::kTime)) return add(Time{TimeForm::kDate, value.integer()}, "");
  if (value.is(Value::Type::kReal) && std::abs(value.real()) < 9e18) {
    const auto whole = static_cast<int64_t>(value.real());
    const double fraction =
        (value.real() - std::trunc(value.real())) * static_cast<double>(ticks_per_unit_);
    if (is_like_the_rest(whole)) return whole * ticks_per_unit_ + std::llround(fraction);
  }
  return add(spell(value, arena));
}

std::optional<int64_t> TimeColumn::add(const Value& date, int64_t clock, Arena& arena) {
  const bool is_typed = date.is(Value::Type::kTime);
  const std::string_view text = is_typed ? "" : spell(date, arena);
  std::optional<Time> day = is_typed ? Time{TimeForm::kDate, date.integer()} : read(text);
  if (day && day->form < TimeForm::kDate) {
    const std::optional<int64_t> midnight = unpack_date(*day);
    if (!midnight) return std::nullopt;
    day = Time{TimeForm::kDate, *midnight * kMicro};
  }
  return day ? add(Time{day->form, day->ticks + clock}, text) : std::nullopt;
}

std::optional<int64_t> TimeColumn::add(Time time, std::string_view text) {
  const bool is_date = time.form >= TimeForm::kDate;
  if (time.ticks != 0 || is_date) {  // 0 is the same in every unit
    if (form_.value_or(time.form) != time.form) return std::nullopt;
    form_ = time.form;
  }
  if (time.form == TimeForm::kAmbiguousDate &&
      !narrow_order(decode_ambiguous_date(time.ticks), text)) {
    return std::nullopt;
  }

  if (time.ticks == 0 && !is_date && zero_is_unknown_) return 0;

  if (first_value_.empty()) first_value_ = text;
  all_packed_dates_ = all_packed_dates_ && unpack_date(time);
  all_small_ = all_small_ && time.form == TimeForm::kSeconds && time.seconds() < 100'000'000;
  all_day_numbers_ = all_day_numbers_ && all_small_ && time.seconds() >= kDayNumberOf1990 &&
                     time.seconds() < kDayNumberOf2100;
  all_rounded_ = all_rounded_ && text.size() <= kLongestRounded && is_rounded_number(text);

  if (!is_date && form_ == time.form && !all_packed_dates_ && !all_day_numbers_ && !all_rounded_) {
    const size_t unit = static_cast<size_t>(time.form);
    least_whole_ = unit == 0 ? 0 : kForms[unit - 1].limit;
    whole_limit_ = all_small_ ? 100'000'000 : kForms[unit].limit;
    ticks_per_unit_ = kForms[unit].ticks_per_unit;
  }
  return time.ticks;
}

Message TimeColumn::why_refused(std::string_view text) const {
  if (const auto time = read(text); time && form_) {
    if (time->form == *form_) {
      return fmt::format("the date {} has the {} first, but {} before it has the {} first",
                         cite(text), day_first_ ? "month" : "day", cite(witness_),
                         day_first_ ? "day" : "month");
    }
    return fmt::format("the time {} is given in {}, but those before it in {}", cite(text),
                       facts_of(time->form).name, facts_of(*form_).name);
  }
  if (!pattern_.empty()) {
    return Message("the time {} does not fit {}", cite(text),
                   option("time_format", printable(pattern_)));
  }
  if (parse_time(text) && format_ != TimeFormat::kSpreadsheet) {
    return fmt::format("the time {} cannot join those before it", cite(text));
  }
  if (parse_time(text)) {
    return Message("the time {} is no day number, which {} expects", cite(text),
                   option("time_format", "spreadsheet"));
  }
  if (const std::optional<Date> date = parse_date(trim(text))) {
    if (date->short_year && !orders_dates(format_)) {
      return Message("the date {} has no four-digit year; if the year comes last, pass {} or {}",
                     cite(text), option("time_format", "day-first"),
                     option("time_format", "month-first"));
    }
    if (date->ambiguous && orders_dates(format_)) {
      return Message("the calendar has no day {} with {}", cite(text),
                     option("time_format", choice_name(format_)));
    }
    return fmt::format("the calendar has no day {}", cite(text));
  }
  const Message example = option("time_format", "%d.%m.%Y-%Hh%M");
  if (resembles_date(text)) {
    return Message("cannot read the day, the time of day or the zone in {}; describe it as in {}",
                   cite(text), example);
  }
  return Message(
      "the time {} is neither a Unix time nor a date such as 2024-01-31 18:30:00; describe another "
      "spelling as in {}",
      cite(text), example);
}

std::optional<Message> TimeColumn::ambiguity() const {
  if (day_first_ && month_first_ && !witness_.empty()) {
    return Message("no date shows whether {} has the day or the month first; pass {} or {}",
                   cite(witness_), option("time_format", "day-first"),
                   option("time_format", "month-first"));
  }
  if (all_day_numbers_ && form_ && format_ != TimeFormat::kUnix) {
    return Message(
        "times such as {} may be a spreadsheet's day numbers; pass {} if they are, or {} if they "
        "count seconds",
        cite(first_value_), option("time_format", "spreadsheet"), option("time_format", "unix"));
  }
  return std::nullopt;
}

void TimeColumn::settle(std::span<int64_t> ticks) const {
  if (has_packed_dates()) {
    const TimeForm form = form_.value_or(TimeForm::kSeconds);
    for (int64_t& each : ticks) each = unpack_date({form, each}).value_or(0) * kMicro;
  }
  if (form_ != TimeForm::kAmbiguousDate) return;
  for (int64_t& each : ticks) {
    if (each == 0) continue;  // the number 0, which every column accepts
    const Date date = decode_ambiguous_date(each);
    each = (day_first_ ? date : date.with_day_and_month_swapped()).microseconds().value_or(0);
  }
}

int64_t TimeColumn::seconds(int64_t ticks) const {
  return Time{form_.value_or(TimeForm::kSeconds), ticks}.seconds();
}

void TimeColumn::to_seconds(std::span<int64_t> ticks) const {
#pragma omp parallel for if (ticks.size() > 1 << 16)
  for (int64_t& each : ticks) each = seconds(each);
}

std::string_view TimeColumn::description() const {
  if (has_packed_dates()) return "dates as YYYYMMDD";
  if (all_small_) return "small numbers, taken as seconds";
  if (form_ == TimeForm::kAmbiguousDate)
    return day_first_ ? "dates, day first" : "dates, month first";
  return facts_of(form_.value_or(TimeForm::kSeconds)).name;
}

}  // namespace hastu::data
