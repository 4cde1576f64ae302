// The progress of long work, and the messages that are printed among it.
#pragma once

#include <chrono>
#include <iosfwd>
#include <optional>
#include <string>

namespace hastu {

std::optional<int> stderr_columns();  // unset if it is not a terminal

// On a terminal, one line that is redrawn in place. Elsewhere, a plain line now and then.
class StatusLine {
 public:
  StatusLine(std::ostream& out, std::optional<int> terminal_columns)
      : out_(out), terminal_columns_(terminal_columns) {}
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { erase(); }

  std::optional<int> terminal_columns() const { return terminal_columns_; }

  bool due() const { return Clock::now() >= next_; }  // the last show() is no longer fresh
  void show(const std::string& text);
  void note(const std::string& line);  // a line that stays

 private:
  using Clock = std::chrono::steady_clock;

  void erase();

  std::ostream& out_;
  std::optional<int> terminal_columns_;
  Clock::time_point next_;
  bool drawn_ = false;
};

}  // namespace hastu
