// Reads a column of times. A value becomes a count of ticks, fine enough to keep its order; once
// the whole column has been seen, ticks become Unix seconds.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/message.h"
#include "data/columns/batch.h"
#include "data/columns/date.h"
#include "data/log/read_options.h"

namespace hastu::data {

// A number's unit is told by its size: 10^11 seconds is the year 5138, 10^11 milliseconds is 1973.
// Whether an ambiguous date such as 01/02/2024 has the day first is decided by the whole column.
enum class TimeForm { kSeconds, kMilliseconds, kMicroseconds, kNanoseconds, kDate, kAmbiguousDate };

struct Time {
  TimeForm form;
  int64_t ticks;  // since 1970: nanoseconds if the form is, else microseconds

  int64_t seconds() const;  // rounded down
};

// A number, or a date that has only one meaning.
std::optional<Time> parse_time(std::string_view text);

class TimeColumn {
 public:
  explicit TimeColumn(const ReadOptions& options = {});

  // Nothing if the value is no time, or not of the same form as those before it.
  std::optional<int64_t> add(std::string_view text);
  std::optional<int64_t> add(const Value& value, Arena& arena);
  // The same for a date that has its time of day, in microseconds, in another column.
  std::optional<int64_t> add(const Value& date, int64_t clock, Arena& arena);
  // The ticks of a whole number or a typed time that is like those before it, as nearly all are. If
  // the result is negative, the value has to go through add().
  int64_t usual_ticks(const Value& value) const;
  Message why_refused(std::string_view text) const;

  // After the last add(), in this order.
  std::optional<Message> ambiguity() const;     // what the user has to decide, if anything
  void settle(std::span<int64_t> ticks) const;  // makes all of the column's ticks comparable
  int64_t seconds(int64_t ticks) const;
  void to_seconds(std::span<int64_t> ticks) const;

  std::string_view description() const;
  // Whether every value is like 1.70001E+12, which is all that a spreadsheet saves of a long
  // number.
  bool looks_rounded() const { return all_rounded_ && form_; }

 private:
  bool is_like_the_rest(int64_t whole) const {
    return whole >= least_whole_ && whole < whole_limit_;
  }
  std::optional<int64_t> add(Time time, std::string_view text);
  std::optional<Time> read(std::string_view text) const;
  std::optional<Time> read_date(std::string_view text) const;
  bool narrow_order(const Date& date, std::string_view text);
  bool has_packed_dates() const {
    return all_packed_dates_ && form_ && format_ != TimeFormat::kUnix;
  }

  TimeFormat format_;
  std::string pattern_;   // the only spelling that text may have, unless it is empty
  bool zero_is_unknown_;  // so that a 0 among 20240131s does not make them seconds
  std::optional<TimeForm> form_;
  std::string first_value_;

  // Once the column is known to hold Unix times, there is nothing to learn from one more whole
  // number in this range.
  int64_t least_whole_ = 0;
  int64_t whole_limit_ = 0;
  int64_t ticks_per_unit_ = 0;

  bool all_packed_dates_ = true;  // every value is a number such as 20240131
  bool all_small_ = true;         // no value is late enough to be a real Unix time
  bool all_day_numbers_ = true;   // every value could be a spreadsheet's number for a recent day
  bool all_rounded_ = true;

  // The orders that fit all ambiguous dates so far. For messages, `witness_` is the date that ruled
  // one order out or, until there is one, the first date that has two meanings.
  bool day_first_ = true;
  bool month_first_ = true;
  std::string witness_;
};

}  // namespace hastu::data
