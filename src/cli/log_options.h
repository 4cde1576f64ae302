// The options that say how to read a log, as every command that reads one takes them.
#pragma once

#include <CLI/CLI.hpp>
#include <filesystem>
#include <iostream>
#include <limits>
#include <optional>
#include <string>
#include <vector>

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
    const std::vector<std::string> formats(data::kChoiceNames<data::TimeFormat>.begin(),
                                           data::kChoiceNames<data::TimeFormat>.end());
    const auto count = CLI::Range(1, std::numeric_limits<int>::max()).description("");

    add("--columns", columns_,
        "The log's columns, by name or by number from 1; time=none keeps file order. For ranking: "
        "action=COLUMN, label=rating>=4 or label=is_click+is_like, context=sex+age")
        ->type_name("user=..,item=..,time=..");
    add("--time-format", time_format_, "How to read times such as 01/02/2024 or 45244")
        ->check(CLI::IsMember(formats));
    add("--ties", ties_, "The order of events with equal times (default: file)")
        ->check(CLI::IsMember({"file", "shuffle"}));
    add("--missing", missing_,
        "What a row without a user, item, time or label does (default: stop)")
        ->check(CLI::IsMember({"stop", "skip"}));
    add("--min-user-events", user_events_, "Leave out users with fewer events")->check(count);
    add("--min-item-events", item_events_, "Leave out items with fewer events")->check(count);
  }

  // `base`, with whatever the command line gives in its place.
  data::ReadOptions resolve(data::ReadOptions base = {}) const {
    base.columns = data::merge_columns(base.columns, columns_);
    base.time_format =
        data::choice_named<data::TimeFormat>(time_format_).value_or(base.time_format);
    if (!ties_.empty()) {
      base.ties = ties_ == "shuffle" ? data::Ties::kShuffle : data::Ties::kFileOrder;
    }
    if (!missing_.empty()) {
      base.missing = missing_ == "skip" ? data::Missing::kSkip : data::Missing::kStop;
    }
    if (user_events_) base.minimum.user_events = *user_events_;
    if (item_events_) base.minimum.item_events = *item_events_;
    return base;
  }

 private:
  std::string columns_;
  std::string time_format_;
  std::string ties_;
  std::string missing_;
  std::optional<int> user_events_;
  std::optional<int> item_events_;
};

// Reads a log, and says on stderr how it was understood.
inline data::Log read_and_describe(const LogPaths& paths, const data::ReadOptions& options) {
  data::Log log = data::read_logs(paths, options);
  std::cerr << data::name_of_log(paths) << ": " << log.description << '\n';
  return log;
}

}  // namespace hastu::cli
