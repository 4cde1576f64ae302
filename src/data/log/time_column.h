// Reads a column of times. A value becomes a count of ticks, fine enough to keep its order; once
// the whole column has been seen, ticks become Unix seconds.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/message.h"
#include "data/columns/date.h"
#include "data/log/read_options.h"

namespace hastu::data {

// A number's unit is told by its size: 10^11 seconds is the year 5138, 10^11 milliseconds is 1973.
// An open date, such as 01/02/2024, waits for the column to show whether the day comes first.
enum class TimeForm { kSeconds, kMilliseconds, kMicroseconds, kNanoseconds, kDate, kOpenDate };

struct Time {
  TimeForm form;
  int64_t ticks;  // since 1970: nanoseconds if the form is, else microseconds

  int64_t seconds() const;  // rounded down
};

// A number, or a date that has only one meaning.
std::optional<Time> parse_time(std::string_view text);

class TimeColumn {
 public:
  explicit TimeColumn(TimeFormat format = TimeFormat::kAuto) : format_(format) {}

  // Nothing if `text` is no time, or not of the same form as the values before it.
  std::optional<int64_t> add(std::string_view text);
  Message why_refused(std::string_view text) const;

  // After the last add(), in this order.
  std::optional<Message> ambiguity() const;     // what the user has to decide, if anything
  void settle(std::span<int64_t> ticks) const;  // makes all of the column's ticks comparable
  int64_t seconds(int64_t ticks) const;

  std::string_view description() const;
  // Whether every value is like 1.70001E+12, which is all that a spreadsheet saves of a long
  // number.
  bool looks_rounded() const { return all_rounded_; }

 private:
  std::optional<Time> read(std::string_view text) const;
  std::optional<Time> read_date(std::string_view text) const;
  bool narrow_order(const Date& date, std::string_view text);
  bool has_packed_dates() const { return all_packed_dates_ && format_ != TimeFormat::kUnix; }

  TimeFormat format_;
  std::optional<TimeForm> form_;
  std::string first_value_;

  bool all_packed_dates_ = true;  // every value is a number such as 20240131
  bool all_small_ = true;         // no value is late enough to be a real Unix time
  bool all_day_numbers_ = true;   // every value could be a spreadsheet's number for a recent day
  bool all_rounded_ = true;

  // Of open dates: the readings that fit them all; and the first that ruled one out or, until then,
  // the first that has two meanings.
  bool day_first_ = true;
  bool month_first_ = true;
  std::string witness_;
};

}  // namespace hastu::data
