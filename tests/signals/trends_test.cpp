#include "signals/trends.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "core/random.h"
#include "signals/trending.h"

namespace hastu::signals {
namespace {

constexpr int64_t kStart = 1'000'000;
constexpr int64_t kSpan = 100;

// Posts events as a server is given them.
class Stream {
 public:
  void post(uint64_t user, int32_t item, int64_t time) {
    items_[user].push_back(item);
    times_[user].push_back(time);
    trends.add(user, history_of(user));
  }
  // By as many new users.
  void post_many(int count, int32_t item, int64_t time) {
    while (count-- > 0) post(next_user_++, item, time);
  }
  TimedEvents history_of(uint64_t user) { return {items_[user], times_[user]}; }

  float events_of(int32_t item, size_t span) const {
    const Trends::Entry* entry = trends.find(item);
    return entry != nullptr ? entry->trend.events[span] / trends.scales()[span] : 0;
  }

  Trends trends{kSpan, kStart};

 private:
  std::map<uint64_t, std::vector<int32_t>> items_;
  std::map<uint64_t, std::vector<int64_t>> times_;
  uint64_t next_user_ = 1000;
};

TEST(Trends, FadeByTheClockOfTheEvents) {
  Stream stream;
  stream.post_many(10, 0, kStart);
  stream.post_many(10, 1, kStart + 5 * kSpan);
  EXPECT_EQ(stream.trends.now(), kStart + 5 * kSpan);
  EXPECT_NEAR(stream.events_of(0, 0), 10 * std::exp(-5.0), 1e-4);
  EXPECT_NEAR(stream.events_of(0, 1), 10 * std::exp(-1.0), 1e-4);

  stream.post_many(1, 2, kStart);  // late, and so already faded
  EXPECT_NEAR(stream.events_of(2, 1), std::exp(-1.0), 1e-4);
  stream.post_many(100, 3, kStart - 1000 * kSpan);  // an old log, in bulk
  EXPECT_EQ(stream.trends.find(3), nullptr);
}

TEST(Trends, AreNotWreckedByStrayTimes) {
  Stream stream;
  stream.post_many(10, 0, kStart);
  for (int stray = 0; stray < 100; ++stray) stream.post(1, 1, INT64_MAX);
  stream.post_many(3, 1, 1000 * kStart);
  stream.post(2, 1, INT64_MIN);
  EXPECT_EQ(stream.trends.now(), kStart);
  EXPECT_FLOAT_EQ(stream.events_of(0, 0), 10);

  stream.post_many(20, 1, 1000 * kStart);
  stream.post_many(20, 2, kStart + kSpan);
  EXPECT_EQ(stream.trends.now(), kStart + kSpan);
  EXPECT_GT(stream.events_of(0, 3), 8);
  EXPECT_GE(stream.events_of(2, 0), 13);
}

TEST(Trends, KeepTheirLeadersAndBoundTheirMemory) {
  Stream stream;
  const RandomKey key(1);
  for (int event = 0; event < 30'000; ++event) {
    const auto item =
        static_cast<int32_t>(event / 20 + key.bits(event) % (1 + key.child(1).bits(event) % 300));
    stream.post(event / 50 + key.child(2).bits(event) % 20, item, kStart + int64_t{event} * 10);
  }
  EXPECT_EQ(stream.trends.find(0), nullptr);
  for (size_t span = 0; span < kSpans.size(); ++span) {
    std::vector<float> all, leading;
    for (const Trends::Entry& entry : stream.trends.entries()) {
      all.push_back(entry.trend.events[span]);
      EXPECT_LE(entry.followers.size(), Trends::kMostTransitions);
    }
    for (const int32_t item : stream.trends.leaders(span))
      leading.push_back(stream.trends.find(item)->trend.events[span]);
    std::ranges::sort(all, std::greater());
    all.resize(Trends::kLeaders);
    EXPECT_THAT(leading, ::testing::UnorderedElementsAreArray(all));
  }
  EXPECT_TRUE(stream.trends.rescaled().rescaled() == stream.trends.rescaled());
}

TEST(TrendReader, OffersTheLeadersAndWhatFollowedTheLastItem) {
  Stream stream;
  for (int32_t item = 0; item < 100; ++item) stream.post_many(200 - item, item, kStart);
  stream.post(1, 500, kStart);
  stream.post(1, 501, kStart);
  stream.post(2, 500, kStart);
  const Trending trending = TrendReader()(stream.trends, stream.history_of(2));
  ASSERT_EQ(trending.items.size(), Trends::kLeaders + 1);
  EXPECT_EQ(trending.items[Trends::kLeaders - 1], Trends::kLeaders - 1);
  EXPECT_EQ(trending.items.back(), 501);
}

}  // namespace
}  // namespace hastu::signals
