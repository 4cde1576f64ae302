#include "report/progress_bar.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iostream>

namespace hastu::report {
namespace {

constexpr int kMaxBarWidth = 24;

std::string clock_time(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

// Never as wide as the terminal: a line that wraps cannot be erased.
std::string with_bar(const std::string& text, double fraction, int columns) {
  const int width = std::min(kMaxBarWidth, columns - static_cast<int>(text.size()) - 4);
  if (width < 1) return text.substr(0, columns - 1);
  const auto filled = static_cast<size_t>(std::clamp(fraction, 0.0, 1.0) * width);
  return fmt::format("[{:<{}}] {}", std::string(filled, '='), width, text);
}

}  // namespace

std::string abbreviate(double count) {
  if (count >= 1e6) return fmt::format("{:.1f}M", count / 1e6);
  if (count >= 1e3) return fmt::format("{:.1f}k", count / 1e3);
  return fmt::format("{:.0f}", count);
}

std::string describe(const ProgressState& state) {
  std::string text = fmt::format("epoch {}/{}  loss {:.3f}  {} {}/s  {} left", state.epoch,
                                 state.epochs, state.loss, abbreviate(state.tokens_per_second),
                                 state.unit, clock_time(state.seconds_left));
  if (!state.metric.empty()) text += "  " + state.metric;
  return text;
}

ProgressBar ProgressBar::on_stderr() {
  return {std::cerr, stderr_columns()};
}

void ProgressBar::show(const ProgressState& state) {
  if (!line_.due() && !state.ends_stage && !(state.ends_epoch && state.epoch == open_epoch_))
    return;
  open_epoch_ = state.ends_epoch ? 0 : state.epoch;
  const std::optional<int> columns = line_.terminal_columns();
  line_.show(columns ? with_bar(describe(state), state.fraction, *columns) : describe(state));
}

}  // namespace hastu::report
