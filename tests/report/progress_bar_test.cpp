#include "report/progress_bar.h"

#include <gmock/gmock.h>

#include <sstream>

namespace hastu::report {
namespace {

const ProgressState kState{.epoch = 7,
                           .epochs = 20,
                           .fraction = 0.5,
                           .loss = 3.14159,
                           .tokens_per_second = 1.23e6,
                           .seconds_left = 3725};

TEST(ProgressBar, OffATerminalItPrintsOccasionalPlainLines) {
  std::ostringstream out;
  ProgressBar bar(out, std::nullopt);
  for (int step = 0; step < 100; ++step) bar.show(kState);
  EXPECT_EQ(out.str(), "epoch 7/20  loss 3.142  1.2M tokens/s  1:02:05 left\n");
}

TEST(ProgressBar, AnEpochThatWasShownEndsOnItsOwnLoss) {
  std::ostringstream out;
  ProgressBar bar(out, std::nullopt);
  bar.show(kState);
  ProgressState end = kState;
  end.loss = 2;
  end.ends_epoch = true;
  bar.show(end);
  ProgressState next = end;
  ++next.epoch;
  bar.show(next);
  EXPECT_EQ(out.str(), describe(kState) + '\n' + describe(end) + '\n');
}

TEST(ProgressBar, OnATerminalItFitsTheLineAndMakesWayForNotes) {
  std::ostringstream out;
  ProgressBar bar(out, 63);
  bar.show(kState);
  bar.note("saved");
  EXPECT_EQ(out.str(), "\r\x1b[K[====    ] " + describe(kState) + "\r\x1b[Ksaved\n");
}

}  // namespace
}  // namespace hastu::report
