#include "parallel/mpi_job.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <future>

#include "core/error.h"
#include "mpi/plugin.h"
#include "parallel/watchdog.h"

namespace hastu::parallel {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(MpiJob, ASecondMachineCountsItsGpusFromZero) {
  const std::vector<std::string> hosts{"a", "a", "b", "b", "a"};
  EXPECT_EQ(local_rank(hosts, 1), 1);
  EXPECT_EQ(local_rank(hosts, 2), 0);
  EXPECT_EQ(local_rank(hosts, 4), 2);
}

TEST(MpiJob, MoreRanksThanGpusAreRefused) {
  const std::vector<std::string> hosts{"a", "b", "b", "b"};
  EXPECT_NO_THROW(check_own_gpus(hosts, {"0", "1", "2", "3"}));
  EXPECT_THAT(
      [&] {
        check_own_gpus(hosts, {"0", "1", "2", "1"});
      },
      ThrowsMessage<InputError>(HasSubstr("b has 3 ranks but 2 GPUs")));
}

TEST(MpiJob, AStallNamesThoseWhoAreNotWaiting) {
  using enum Watchdog::Answer;
  EXPECT_EQ(culprits_of({kBusy, kWaiting, kNone}, {"a", "a", "b"}),
            "rank 2 on b does not answer; rank 0 on a is still busy with work of its own");
  EXPECT_THAT(culprits_of({kWaiting, kWaiting}, {}), HasSubstr("all ranks are waiting"));
  EXPECT_THAT(culprits_of(std::vector(20, kNone), {}), HasSubstr("12 more ranks are late"));
}

class LoneRank : public mpi::Group {
  int rank() const override { return 0; }
  int size() const override { return 1; }
  std::unique_ptr<Group> split(int) override { return std::make_unique<LoneRank>(); }
  void start_all_reduce(void*, size_t, mpi::Number) override {}
  void start_send(std::span<const std::byte>, int) override {}
  void start_receive(std::span<std::byte>, int) override {}
  bool finished() override { return true; }
  void send_signal(mpi::Signal) override {}
  std::optional<mpi::Signal> take_signal() override { return {}; }
};

TEST(MpiJob, AFailedQueueIsReportedWithItsCauseBeforeTheTimeout) {
  std::promise<std::string> reported;
  Watchdog watchdog(
      std::make_unique<LoneRank>(), /*timeout_seconds=*/1e6, [](const auto&) {},
      [&](const std::string& cause) { reported.set_value(cause); });
  const auto probe = watchdog.watch({[] { return true; }, [] { throw Error("the link is down"); }});
  EXPECT_EQ(reported.get_future().get(), "the link is down");
}

TEST(MpiJob, ATaskOfASlurmStepCanRunAlone) {
  ::setenv("SLURM_STEP_NUM_TASKS", "8", 1);
  EXPECT_EQ(launched_ranks(), 8);
  ::setenv("HASTU_ALONE", "1", 1);
  EXPECT_EQ(launched_ranks(), 1);
  ::unsetenv("SLURM_STEP_NUM_TASKS");
  ::unsetenv("HASTU_ALONE");
}

}  // namespace
}  // namespace hastu::parallel
