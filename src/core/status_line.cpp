#include "core/status_line.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <ostream>

namespace hastu {
namespace {

constexpr std::chrono::milliseconds kBetweenRedraws{100};
constexpr std::chrono::milliseconds kBetweenLines{5000};
constexpr int kUsualColumns = 80;
constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

std::optional<int> stderr_columns() {
  winsize size{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return std::nullopt;
  return size.ws_col > 0 ? size.ws_col : kUsualColumns;
}

void StatusLine::show(const std::string& text) {
  next_ = Clock::now() + (terminal_columns_ ? kBetweenRedraws : kBetweenLines);
  if (!terminal_columns_) return note(text);
  out_ << kEraseLine + text << std::flush;
  drawn_ = true;
}

void StatusLine::note(const std::string& line) {
  erase();
  out_ << line + '\n' << std::flush;
}

void StatusLine::erase() {
  if (drawn_) out_ << kEraseLine << std::flush;
  drawn_ = false;
}

}  // namespace hastu
