// The progress of training, and the messages that are printed among it.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>

#include "core/status_line.h"

namespace hastu::report {

struct ProgressState {
  int epoch = 0;  // the one under way, from 1
  int64_t epochs = 0;
  double fraction = 0;  // of all epochs
  double loss = 0;
  double tokens_per_second = 0;
  double seconds_left = 0;
  const char* unit = "tokens";
  std::string metric;  // of the latest evaluation, such as "test NDCG@10 0.1234"; may be empty
  bool ends_epoch = false;
  bool ends_stage = false;
};

std::string abbreviate(double count);  // "1.2M"

// "epoch 7/101  loss 3.142  1.2M tokens/s  0:42 left  test NDCG@10 0.1234"
std::string describe(const ProgressState& state);

// That description as a StatusLine, with a bar before it on a terminal.
class ProgressBar {
 public:
  ProgressBar(std::ostream& out, std::optional<int> terminal_columns)
      : line_(out, terminal_columns) {}
  static ProgressBar on_stderr();

  // Throttled, except at the end of a stage, or of an epoch that was last shown unfinished.
  void show(const ProgressState& state);
  void note(const std::string& line) { line_.note(line); }

 private:
  StatusLine line_;
  int open_epoch_ = 0;  // the epoch last shown, or 0 if that had ended
};

}  // namespace hastu::report
