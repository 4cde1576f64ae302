// The choices that a log's contents do not settle. The same files and options always give the same
// events, so a run stores its options.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hastu::data {

// The order of a user's events that have the same time.
enum class Ties { kFileOrder, kShuffle };

// What a row without a user, an item, a time or a label does.
enum class Missing { kStop, kSkip };

// How to read times that could mean two things: 01/02/2024, or 45244.
enum class TimeFormat { kAuto, kDayFirst, kMonthFirst, kSpreadsheet, kUnix };

// As the command line and checkpoints spell them, in the order of the enumerators.
inline constexpr std::array<std::string_view, 5> kTimeFormatNames{
    "auto", "day-first", "month-first", "spreadsheet", "unix"};

constexpr std::string_view name_of(TimeFormat format) {
  return kTimeFormatNames[static_cast<size_t>(format)];
}

constexpr std::optional<TimeFormat> time_format_named(std::string_view name) {
  const auto found = std::ranges::find(kTimeFormatNames, name);
  if (found == kTimeFormatNames.end()) return std::nullopt;
  return static_cast<TimeFormat>(found - kTimeFormatNames.begin());
}

// Users and items with fewer events are left out.
struct MinimumCounts {
  int64_t user_events = 1;
  int64_t item_events = 1;

  bool filters() const { return user_events > 1 || item_events > 1; }
};

struct ReadOptions {
  // As --columns takes it:
  // "user=uid,item=2,time=none,action=rating,label=rating>=4,context=sex+age". A user, item or time
  // that is left out is looked for.
  std::string columns;
  Ties ties = Ties::kFileOrder;
  uint64_t seed = 0;  // of Ties::kShuffle
  TimeFormat time_format = TimeFormat::kAuto;
  Missing missing = Missing::kStop;
  MinimumCounts minimum;
  // A name from named_sets.h, or empty. It supplies the roles that `columns` leaves out.
  std::string dataset;
  bool needs_labels = false;  // if no label is named, one is looked for, and it must be there
};

}  // namespace hastu::data
