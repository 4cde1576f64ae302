// The choices that a log's contents do not settle. The same files and options always give the same
// events, so a run stores its options.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/json.h"

namespace hastu::data {

// The order of a user's events that have the same time.
// A reader leaves a basket in the file's order: see data/baskets.h.
enum class Ties { kFileOrder, kShuffle, kBasket };

// What becomes of a row that lacks a user, an item, a time or a label, and of a suspect row: one
// with NULL for an ID, a row of totals, or a time decades from the rest. kKeep takes suspect rows
// as they are, and still stops at a row that lacks a value.
enum class Missing { kStop, kSkip, kKeep };

// How to read times that could mean two things: 01/02/2024, or 45244.
enum class TimeFormat { kAuto, kDayFirst, kMonthFirst, kSpreadsheet, kUnix };

// Whether the first row of a text file or a sheet is a header.
enum class HeaderRow { kAuto, kYes, kNo };

// Whether a double quote at the start of a field opens a quoted field, or is text.
enum class Quotes { kAuto, kCsv, kNone };

// Where text holds lists of items: in a cell, or along a row as in "user item item ...".
enum class Lists { kAuto, kCells, kRows, kNone };

// What to do with IDs that look spoilt. kWhole reads 7.0 as 7.
enum class Ids { kAuto, kKeep, kWhole };

// As the command line and checkpoints spell each choice, in the order of its enumerators.
template <class Choice>
inline constexpr auto kChoiceNames = nullptr;
template <>
inline constexpr std::array kChoiceNames<Ties>{"file", "shuffle", "basket"};
template <>
inline constexpr std::array kChoiceNames<Missing>{"stop", "skip", "keep"};
template <>
inline constexpr std::array kChoiceNames<TimeFormat>{"auto", "day-first", "month-first",
                                                     "spreadsheet", "unix"};
template <>
inline constexpr std::array kChoiceNames<HeaderRow>{"auto", "yes", "no"};
template <>
inline constexpr std::array kChoiceNames<Quotes>{"auto", "csv", "none"};
template <>
inline constexpr std::array kChoiceNames<Lists>{"auto", "cells", "rows", "none"};
template <>
inline constexpr std::array kChoiceNames<Ids>{"auto", "keep", "whole"};

template <class Choice>
constexpr std::string_view choice_name(Choice choice) {
  return kChoiceNames<Choice>[static_cast<size_t>(choice)];
}

template <class Choice>
constexpr std::optional<Choice> choice_named(std::string_view name) {
  const auto& names = kChoiceNames<Choice>;
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Choice>(found - names.begin());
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

  std::string time_pattern;  // as strptime takes it, in place of `time_format`; or empty
  std::string encoding;      // iconv's name for that of text with no byte-order mark; or UTF-8
  HeaderRow header = HeaderRow::kAuto;
  Quotes quotes = Quotes::kAuto;
  Lists lists = Lists::kAuto;
  Ids ids = Ids::kAuto;

  // Version 0.1.0 took the first reading that fitted, and knew no lists, partitions or times of
  // day. Its runs have this set, so that they resume on the events that they were trained on.
  // Clear it before reading any other log with their options.
  bool first_reading = false;
};

// An object, whose members may be stored among others. Only `columns` must be there.
Json json_of(const ReadOptions& options);
ReadOptions parse_read_options(const JsonField& fields);

}  // namespace hastu::data
