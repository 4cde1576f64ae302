// The options that say how to read a log, as every command that reads one takes them.
#pragma once

#include <CLI/CLI.hpp>
#include <filesystem>
#include <iostream>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "cli/caller.h"
#include "data/log/column_names.h"
#include "data/log/log.h"

namespace hastu::cli {

using LogPaths = std::vector<std::filesystem::path>;

class LogOptions {
 public:
  // Each of them needs `log`, the option that names the files.
  void add_to(CLI::App& command, CLI::Option* log) {
    const auto add = [&](const char* name, auto& value, const char* help) {
      return command.add_option(name, value, help)->group("Reading the log")->needs(log);
    };
    const auto count = CLI::Range(1, std::numeric_limits<int>::max()).description("");

    add("--columns", columns_,
        "The log's columns, by name or by number from 1; time=none keeps file order, and "
        "time=date+clock joins two. Also action=COLUMN, detail=device+page, context=sex+age, and "
        "for ranking label=rating>=4 or label=is_click+is_like")
        ->type_name("user=..,item=..,time=..");
    add("--time-format", time_format_,
        "How to read times such as 01/02/2024 or 45244, or a pattern such as \"%d.%m.%Y %H:%M\"")
        ->type_name("auto|day-first|month-first|spreadsheet|unix|PATTERN");
    add("--ties", ties_,
        "Events with equal times: a basket, in the file's order, or shuffled (default: basket; "
        "file with the fixed recipe)")
        ->check(one_of<data::Ties>());
    add("--missing", missing_,
        "What a row does that lacks a user, item, time or label, has NULL for an ID or a stray "
        "time, or holds totals (default: stop)")
        ->check(one_of<data::Missing>());
    add("--encoding", encoding_, "That of text without a byte-order mark (default: utf-8)")
        ->type_name("NAME");
    add("--header", header_, "Whether the first row is a header")->check(one_of<data::HeaderRow>());
    add("--quotes", quotes_, "Whether double quotes enclose fields, or are text")
        ->check(one_of<data::Quotes>());
    add("--lists", lists_, "Where text lists items: in cells, or in rows of \"user item item ...\"")
        ->check(one_of<data::Lists>());
    add("--ids", ids_, "Keep IDs that look spoilt as they are, or read 7.0 as the whole number 7")
        ->check(one_of<data::Ids>());
    add("--min-user-events", user_events_, "Leave out users with fewer events")->check(count);
    add("--min-item-events", item_events_, "Leave out items with fewer events")->check(count);
  }

  // `base`, with whatever the command line gives in its place.
  data::ReadOptions resolve(data::ReadOptions base = {}) const {
    base.columns = data::merge_columns(base.columns, columns_);
    if (!time_format_.empty()) {
      const auto format = data::choice_named<data::TimeFormat>(time_format_);
      base.time_format = format.value_or(data::TimeFormat::kAuto);
      base.time_pattern = format ? "" : time_format_;
    }
    if (!encoding_.empty()) base.encoding = encoding_;
    replace(base.ties, ties_);
    replace(base.missing, missing_);
    replace(base.header, header_);
    replace(base.quotes, quotes_);
    replace(base.lists, lists_);
    replace(base.ids, ids_);
    if (user_events_) base.minimum.user_events = *user_events_;
    if (item_events_) base.minimum.item_events = *item_events_;
    return base;
  }

 private:
  template <class Choice>
  static CLI::Validator one_of() {
    const auto& names = data::kChoiceNames<Choice>;
    return CLI::IsMember(std::vector<std::string>(names.begin(), names.end()));
  }

  template <class Choice>
  static void replace(Choice& choice, const std::string& name) {
    choice = data::choice_named<Choice>(name).value_or(choice);
  }

  std::string columns_;
  std::string time_format_;
  std::string ties_;
  std::string missing_;
  std::string encoding_;
  std::string header_;
  std::string quotes_;
  std::string lists_;
  std::string ids_;
  std::optional<int> user_events_;
  std::optional<int> item_events_;
};

// Reads a log, and says on stderr how it was understood.
inline data::Log read_and_describe(const LogPaths& paths, const data::ReadOptions& options) {
  data::Log log = data::read_logs(paths, options);
  std::cerr << data::name_of_log(paths) << ": " << log.description << '\n';
  tell_caller({{"id_columns", {{"user", log.user_column}, {"item", log.item_column}}}});
  return log;
}

}  // namespace hastu::cli
