#include "parallel/mpi_job.h"

#include <gmock/gmock.h>

#include "core/error.h"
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

}  // namespace
}  // namespace hastu::parallel
