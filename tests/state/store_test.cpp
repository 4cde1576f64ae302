// What both kinds of store do, and then what is Redis's own.
#include <gmock/gmock.h>

#include <thread>

#include "state/changes.h"
#include "state/redis.h"
#include "support/fuzz.h"
#include "support/message_of.h"
#include "support/redis_server.h"

namespace hastu::test {
namespace {

using state::open_store;
using state::Unavailable;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class EachStore : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    location_ = GetParam() == "redis" ? redis_.emplace().url() : (folder_ / "a b?c/state").string();
    store_ = open_store(location_);
  }

  ScratchFolder folder_;
  std::optional<RedisServer> redis_;
  std::string location_;
  std::unique_ptr<state::Store> store_;
};
INSTANTIATE_TEST_SUITE_P(, EachStore, ::testing::Values("folder", "redis"), path_name);

TEST_P(EachStore, GivesBackEveryFieldOfAPost) {
  const state::Post post{.user = std::string("a\0\"ü", 5),
                         .events = {{"x", "y"}, {-5, 7}, {"", "buy"}, {{"age", "25"}}},
                         .stamped = true,
                         .log_end = {3, -9}};
  append(*store_, {post});
  std::vector<std::string> bodies;
  open_store(location_)->read(0, [&](const state::Record& record) {
    const auto& read = std::get<state::Post>(record.change);
    EXPECT_EQ(read.user, post.user);
    EXPECT_EQ(read.events.contexts, post.events.contexts);
    EXPECT_TRUE(read.stamped);
    EXPECT_EQ(read.log_end.time, -9);
    bodies.push_back(state::entry_of(read).body);
  });
  EXPECT_THAT(bodies, ElementsAre(state::entry_of(post).body));
}

TEST_P(EachStore, ReplacesAndRetiresWithoutReusingANumber) {
  EXPECT_EQ(store_->read(0, {}), state::Position());
  append(*store_, {post_of("ann", "a"), post_of("bob", "b"), erasure_of("ann"), post_of("ann", "c"),
                   state::ItemChange{"ann", R"({"price":1})"}});
  append(*store_,
         {state::ItemChange{"ann", R"({"size":2})"}, state::ItemChange{"ann", R"({"price":3})"}});
  EXPECT_THAT(records_in(*store_), ElementsAre("2 bob:b", "3 erased until 100", "4 ann:c",
                                               R"(6 ann{"size":2})", R"(7 ann{"price":3})"));
  store_->retire(std::vector<int64_t>{1, 2, 6, 7});
  append(*store_, {post_of("bob", "d")});
  EXPECT_THAT(records_in(*open_store(location_), 3), ElementsAre("4 ann:c", "8 bob:d"));
  store_->verify();
}

TEST_P(EachStore, PutsSeveralWritersInOneOrder) {
  constexpr int kWriters = 3, kRounds = 10, kAtOnce = 40;
  {
    std::vector<std::jthread> writers(kWriters);
    for (int writer = 0; writer < kWriters; ++writer) {
      writers[writer] = std::jthread([&, writer] {
        const auto own = open_store(location_);
        for (int round = 0; round < kRounds; ++round) {
          append(*own, {kAtOnce, post_of(std::to_string(writer), "a", round)});
        }
      });
    }
  }
  std::map<std::string, int> posts;
  int64_t last = 0;
  const state::Position end = store_->read(0, [&](const state::Record& record) {
    const auto& post = std::get<state::Post>(record.change);
    EXPECT_EQ(post.events.times[0], posts[post.user]++ / kAtOnce);
    EXPECT_EQ(record.sequence, ++last);
  });
  EXPECT_EQ(last, kWriters * kRounds * kAtOnce);
  EXPECT_EQ(end.sequence, last);
}

TEST_P(EachStore, RefusesToGoOnWithoutWhatItHasStored) {
  append(*store_, {erasure_of("ann")});
  if (redis_) {
    redis_->kill();
    EXPECT_THROW(records_in(*store_), Unavailable);
    redis_->start();
    EXPECT_THAT(records_in(*store_), ElementsAre("1 erased until 100"));
    redis_->kill();
    EXPECT_THROW(append(*store_, {post_of("bob", "b")}), Unavailable);
    redis_->lose_files();
    redis_->start();
  } else {
    std::filesystem::remove_all(location_);
  }
  for (const bool is_replaced : {false, true}) {
    if (is_replaced) append(*open_store(location_), {post_of("cy", "a"), post_of("cy", "b")});
    EXPECT_THAT(message_of<Unavailable>([&] { append(*store_, {post_of("bob", "b")}); }),
                HasSubstr("deleted or replaced"));
    EXPECT_THROW(records_in(*store_), Unavailable);
  }
  EXPECT_THAT(records_in(*open_store(location_)), ElementsAre("1 cy:a", "2 cy:b"));
}

TEST(RedisStore, RefusesChangesThatItsSettingsCouldLose) {
  const auto refusal = [](std::vector<std::string> settings) {
    const RedisServer redis(std::move(settings));
    const auto store = open_store(redis.url());
    EXPECT_THAT(records_in(*store), ElementsAre());
    return message_of<Unavailable>([&] { append(*store, {post_of("ann", "a")}); });
  };
  EXPECT_THAT(refusal({"--appendonly", "no"}), HasSubstr("appendonly yes"));
  EXPECT_THAT(refusal({"--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru"}),
              HasSubstr("noeviction"));
  EXPECT_THAT(refusal({"--maxmemory", "1"}), HasSubstr("OOM"));
}

TEST(RedisStore, TakesAPasswordADatabaseAndANameAndShowsNoPassword) {
  const RedisServer redis({"--requirepass", "s3c@ret"});
  const auto at = [&](const std::string& secret, const std::string& tail) {
    return open_store(fmt::format("redis://{}@127.0.0.1:{}{}", secret, redis.port(), tail));
  };
  append(*at(":s3c%40ret", "/2?name=shop"), {post_of("ann", "a")});
  EXPECT_THAT(records_in(*at("default:s3c@ret", "/2?name=shop")), ElementsAre("1 ann:a"));
  EXPECT_THAT(records_in(*at(":s3c@ret", "/2")), ElementsAre());
  EXPECT_THAT(records_in(*at(":s3c@ret", "?name=shop")), ElementsAre());
  EXPECT_THAT(message_of<Unavailable>([&] { records_in(*at(":s3cwrong", "")); }),
              ::testing::AllOf(HasSubstr("WRONGPASS"), Not(HasSubstr("s3c"))));
  EXPECT_THAT(message_of([&] { at(":s3c", "/two"); }),
              ::testing::AllOf(HasSubstr("database"), Not(HasSubstr("s3c"))));
  EXPECT_THAT(message_of([] { open_store("rediss://localhost"); }), HasSubstr("not rediss://"));
}

// Parsing opens no connection.
TEST(RedisUrl, IsReadOrRefusedHoweverDamaged) {
  EXPECT_EQ(state::RedisUrl::parse("valkey://me:pw@[::1]:7/3?name=a").text(),
            "redis://me@[::1]:7/3?name=a");
  const Corpus corpus{.samples = {"redis://me:p%40w@localhost:6380/1?name=shop", "redis://[::1]"},
                      .words = {"@", ":", "/", "?", "%", "[", "]", "99999999999"}};
  fuzz(corpus, 2000, "--state", [](const std::string& url) {
    const std::string text = state::RedisUrl::parse(url).text();
    EXPECT_EQ(state::RedisUrl::parse(text).text(), text);
  });
}

}  // namespace
}  // namespace hastu::test
