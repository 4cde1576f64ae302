// Users, what is unknown, the state, the queue and reloads.
#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "ops/topk/graph_search.h"
#include "serve/rig.h"
#include "support/fixtures.h"
#include "support/full_disk.h"
#include "support/message_of.h"
#include "support/redis_server.h"

namespace hastu::test {
namespace {

using serve::Action;
using serve::Refusal;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

History joined(History first, const History& second) {
  first.items.insert(first.items.end(), second.items.begin(), second.items.end());
  first.times.insert(first.times.end(), second.times.begin(), second.times.end());
  return first;
}

class Serving : public ::testing::Test {
 protected:
  void use(const char* recipe) {
    engine_.reset();
    rig_.emplace(Device::cpu(), serving_recipe(recipe));
    options_ = rig_->options();
    restart();
  }
  void restart() {
    engine_.reset();
    engine_.emplace(Device::cpu(), rig_->source(), options_);
  }
  template <class Condition>
  static void wait_until(Condition holds) {
    for (int tries = 0; !holds(); ++tries) {
      ASSERT_LT(tries, 60'000);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  Answer add(const std::string& user, const History& events) {
    return engine_->call(Action::kAddEvents, {.user = user, .history = events});
  }
  void erase(const std::string& user) { engine_->call(Action::kEraseUser, {.user = user}); }
  ::testing::AssertionResult has(const std::string& user, const History& history) {
    return rig_->agree(engine_->call(rig_->action(), rig_->request(user)), rig_->expected(history));
  }
  // "FIELD: MESSAGE"
  std::string refusal(Action action, const Request& request,
                      Refusal::Kind kind = Refusal::Kind::kInvalid) {
    try {
      engine_->call(action, request);
    } catch (const Refusal& refused) {
      EXPECT_EQ(refused.kind(), kind) << refused.what();
      return refused.request_field() + ": " + refused.text_with_fields();
    }
    return "accepted";
  }
  void expect_unknown(const std::string& user) {
    EXPECT_THAT(refusal(Action::kRecommend, {.user = user}, Refusal::Kind::kUnknownUser),
                HasSubstr("user: user '" + user + "' is unknown"));
  }

  std::optional<Rig> rig_;
  EngineOptions options_;
  std::optional<serve::Engine> engine_;
};

TEST_F(Serving, AddsToTheLogsUsersAndErasesThem) {
  use("own_event");
  const History events = rig_->history(1, 5);
  add("user1", events);
  add("user1", part_of(rig_->logged(1), 19, 21));  // the log has these already
  EXPECT_TRUE(has("user1", joined(rig_->logged(1), events)));

  erase("user1");
  EXPECT_EQ(engine_->status().pages.device_pages_used, 0);
  expect_unknown("user1");
  add("user1", events);
  EXPECT_TRUE(has("user1", events));
}

TEST_F(Serving, PutsAnEventWithoutATimeLast) {
  use("own_event");
  History history = rig_->history(1, 5);
  history.times.back() = 90'000'000'000;
  add("new", history);
  add("new", {.items = {"item7"}});
  EXPECT_TRUE(has("new", joined(history, {{"item7"}, {history.times.back()}})));
}

TEST_F(Serving, WalksAGraphIfAskedToAndReportsItsRecall) {
  if (!ops::GraphSearch::is_available()) GTEST_SKIP() << "this build has no hnswlib";
  use("unbiased");
  const Request request{.user = "user1", .top = 3};
  const Answer exact = engine_->call(Action::kRecommend, request);
  engine_.reset();
  options_.index = "hnsw";
  options_.breadth = 30;
  std::string notes;
  serve::Engine engine(Device::cpu(), rig_->source(), options_,
                       [&](const std::string& note) { notes += note; });
  EXPECT_THAT(notes, HasSubstr("the approximate index finds 1.000 of the exact top 10"));
  const Answer walked = engine.call(Action::kRecommend, request);
  EXPECT_EQ(walked.items, exact.items);
  EXPECT_THAT(walked.scores, ::testing::Pointwise(::testing::FloatNear(1e-5), exact.scores));

  const Rig ranking(Device::cpu(), serving_recipe("causal"));
  EngineOptions options = ranking.options();
  options.index = "hnsw";
  EXPECT_THAT([&] { serve::Engine(Device::cpu(), ranking.source(), options); },
              ThrowsMessage<InputError>(HasSubstr("a ranking model does not search")));
}

TEST_F(Serving, LeavesOutSeenExcludedAndUnknownItems) {
  use("unbiased");
  const Answer answer = engine_->call(
      Action::kRecommend,
      {.history = {{"item1", "what", "item2", "what"}}, .top = 1000, .exclude = {"item3", "who"}});
  EXPECT_THAT(answer.unknown_items, ElementsAre("what", "who"));
  EXPECT_EQ(answer.items.size(), 45U - 3);
  const Answer all = rig_->expected({{"item1", "item2"}});
  for (size_t place = 0, kept = 0; place < all.items.size(); ++place) {
    if (all.items[place] == "item1" || all.items[place] == "item2" || all.items[place] == "item3")
      continue;
    EXPECT_NEAR(answer.scores[kept++], all.scores[place], 1e-5);
  }

  const Answer ranked = engine_->call(
      Action::kRank, {.history = {{"item1", "item2"}}, .candidates = {"who", all.items[0]}});
  EXPECT_THAT(ranked.scores, ElementsAre(-2, ::testing::FloatNear(all.scores[0], 1e-5)));
  EXPECT_THAT(ranked.unknown_items, ElementsAre("who"));

  EXPECT_THAT(add("new", {{"what"}}).unknown_items, ElementsAre("what"));
  EXPECT_THAT(refusal(Action::kRecommend, {.user = "new"}, Refusal::Kind::kUnknownUser),
              HasSubstr("no item"));
  EXPECT_THAT(refusal(Action::kRecommend, {.history = {{"what"}}}), HasSubstr("history: "));
  EXPECT_THAT(refusal(Action::kRecommend, {}), HasSubstr("history: 'history' is empty"));
}

TEST_F(Serving, ReadsWhatARankingModelDoesNotKnowAsZeros) {
  use("causal");
  History history = rig_->history(1, 6);
  history.items[2] = "what";
  history.contexts["age"] = "ancient";
  const Answer answer = engine_->call(Action::kRank, rig_->request(history));
  EXPECT_TRUE(rig_->agree(answer, rig_->expected(history)));
  EXPECT_THAT(answer.unknown_items, ElementsAre("what", "no such item"));
  EXPECT_THAT(answer.unknown_features, ElementsAre("age"));
  EXPECT_THAT(answer.outputs, ElementsAre("click", "like", "share"));

  EXPECT_THAT(add("new", {{"item1"}}).unknown_features, ElementsAre("action"));
  EXPECT_THAT(engine_->call(Action::kRank, rig_->request("new")).unknown_features,
              ElementsAre("city", "age", "birthplace", "action"));
  use("bare");
  EXPECT_EQ(engine_->call(Action::kRank, rig_->request(History{})).scores.size(), 7U);
}

TEST_F(Serving, RefusesWhatTheModelCannotUse) {
  use("causal");
  const auto rank = [&](const History& history) {
    return refusal(Action::kRank, rig_->request(history));
  };
  EXPECT_THAT(refusal(Action::kRecommend, {.user = "user1"}), HasSubstr("ranking model"));
  EXPECT_THAT(rank({{"item1"}, {5}}), HasSubstr("times: 'times' would have no effect"));
  EXPECT_THAT(rank({.items = {"item1"}, .actions = {"wink"}}),
              HasSubstr("actions: 'actions' has 'wink'"));
  EXPECT_THAT(rank({.contexts = {{"hat", "red"}}}), HasSubstr(R"(contexts: 'contexts' has "hat")"));
  EXPECT_THAT(rank({std::vector<std::string>(32769, "a")}),
              HasSubstr("history: 'history' has 32769 entries"));
  Request request{.user = "user1", .candidates = std::vector<std::string>(4096, "item1")};
  EXPECT_EQ(refusal(Action::kRank, request), "accepted");
  request.candidates.emplace_back("item2");
  EXPECT_THAT(refusal(Action::kRank, request),
              HasSubstr("candidates: 'candidates' has 4097 entries"));
}

TEST_F(Serving, ReadsTheQueryTimeOfANextEventModel) {
  use("next_event");
  const History history = rig_->history(1, 20);
  Request request = rig_->request(history);
  request.query_time = history.times.back() + 50'000'000;
  EXPECT_FALSE(rig_->agree(engine_->call(Action::kRecommend, request), rig_->expected(history)));
  EXPECT_TRUE(rig_->agree(engine_->call(Action::kRecommend, rig_->request(history)),
                          rig_->expected(history)));
  EXPECT_EQ(engine_->status().totals.reused_tokens, 19);
  use("own_event");
  EXPECT_THAT(refusal(Action::kRecommend, request), HasSubstr("query_time: "));
}

TEST_F(Serving, KeepsChangesThroughARestart) {
  use("own_event");
  const History events = rig_->history(1, 9);
  add("user0", part_of(events, 0, 4));
  add("user0", part_of(events, 4, 9));
  add("secret", events);
  erase("secret");
  erase("user1");
  add("user2", events);
  erase("user2");
  add("user2", events);
  for (int restarts = 0; restarts < 2; ++restarts) {
    restart();
    EXPECT_TRUE(has("user0", joined(rig_->logged(0), events)));
    EXPECT_TRUE(has("user2", events));
    expect_unknown("secret");
    expect_unknown("user1");
  }
}

TEST_F(Serving, SharesAFolderOrARedisWithAnotherServer) {
  use("own_event");
  RedisServer redis;
  const History events = rig_->history(1, 4);
  for (const std::string& state : {std::string(options_.state_folder), redis.url()}) {
    options_.state_folder = state;
    restart();
    serve::Engine other(Device::cpu(), rig_->source(), options_);
    other.call(Action::kAddEvents, {.user = "new", .history = part_of(events, 0, 2)});
    add("new", part_of(events, 2, 4));
    EXPECT_TRUE(has("new", events));
    other.call(Action::kEraseUser, {.user = "user1"});
    wait_until([&] { return engine_->status().event_bytes == other.status().event_bytes; });
    add("new", {{"item1"}});
    expect_unknown("user1");
  }

  redis.kill();
  EXPECT_THROW(add("lost", events), Error);
  EXPECT_THAT(engine_->status().state_fault, HasSubstr("cannot use the state in redis://"));
  EXPECT_TRUE(has("user0", rig_->logged(0)));
  redis.start();
  add("later", events);
  EXPECT_EQ(engine_->status().state_fault, "");
  expect_unknown("lost");
  engine_.reset();
}

TEST_F(Serving, StartsAndChangesNothingWhenTheDiskIsFull) {
  use("own_event");
  const History events = rig_->history(1, 6);
  erase("user1");
  engine_.reset();
  std::string failure;
  {
    const FullDisk full;
    restart();
    failure = message_of<Error>([&] { add("new", events); });
  }
  EXPECT_THAT(failure, HasSubstr("cannot use the state"));
  expect_unknown("user1");
  expect_unknown("new");
  add("new", part_of(events, 0, 2));
  restart();
  EXPECT_TRUE(has("new", part_of(events, 0, 2)));
}

TEST_F(Serving, BoundsThePostedEventsAndStillErases) {
  use("own_event");
  options_.event_bytes = 200'000;
  restart();
  const History events = rig_->history(1, 1000);
  const std::vector<serve::Outcome> outcomes =
      together(*engine_, {{Action::kAddEvents, {.user = "new", .history = events}},
                          {Action::kAddEvents, {.user = "other", .history = events}}});
  EXPECT_FALSE(outcomes[0].error);
  EXPECT_TRUE(outcomes[1].error);
  options_.event_bytes = 1000;
  restart();
  EXPECT_THAT(refusal(Action::kAddEvents, {.user = "a", .history = events}, Refusal::Kind::kFull),
              HasSubstr("hastu update"));
  EXPECT_THAT(refusal(Action::kEraseUser, {.user = "a"}, Refusal::Kind::kFull), HasSubstr("limit"));
  erase("new");
  EXPECT_LT(engine_->status().event_bytes, 200);
}

TEST_F(Serving, OrdersALongHistoryThatIsPostedNewestFirst) {
  use("own_event");
  History history = rig_->history(1, 9000);
  std::iota(history.times.begin(), history.times.end(), 1'800'000'000);
  for (int end = 9000; end > 0; end -= 3000) {
    History events = part_of(history, end - 3000, end);
    std::ranges::reverse(events.items);
    std::ranges::reverse(events.times);
    add("new", events);
  }
  EXPECT_TRUE(has("new", history));
}

TEST_F(Serving, TriesAgainAModelThatCouldNotBeLoaded) {
  use("own_event");
  std::atomic<int> loads = 0;
  options_.reload_milliseconds = 1;
  const auto load = [&](const Device& device) {
    if (++loads == 2) throw InputError("Too many open files");
    return rig_->source().load(device);
  };
  std::atomic<int> version = 0;
  serve::Engine engine(Device::cpu(), {load, [&] { return std::to_string(version); }}, options_);
  ++version;
  wait_until([&] { return engine.status().reloads == 1; });
  EXPECT_EQ(engine.status().failed_reloads, 1);
}

TEST_F(Serving, RefusesAtOnceWhatWouldWaitTooLong) {
  use("own_event");
  std::atomic<int> answered = 0, refused = 0;
  const auto ask = [&](serve::Timeout timeout) {
    engine_->submit(Action::kRecommend, {.user = "user1"},
                    [&](const serve::Outcome& outcome) { ++(outcome.error ? refused : answered); },
                    {timeout});
  };
  {
    const Gate gate(*engine_);
    ask(std::chrono::milliseconds(1));  // which has none before it
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    ask(std::chrono::milliseconds(1));
    EXPECT_EQ(refused, 1);
    ask(std::chrono::hours(1));
    ask(std::nullopt);
  }
  engine_.reset();
  EXPECT_EQ(answered, 3);
}

TEST(BatchQueue, AdmitsAsMuchWorkAsFitsTheTimeout) {
  serve::BatchQueue<int> queue({.max_batch = 4, .max_wait = {}, .max_queue = 1000});
  queue.push(0);
  queue.take();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));  // the job
  EXPECT_TRUE(queue.take(std::chrono::seconds(0)).empty());
  for (int job = 0; queue.offer(job, std::chrono::seconds(10)) == serve::Admission::kAdmitted;) {
    ++job;
  }
  EXPECT_GT(queue.size(), 1U);
  EXPECT_LE(queue.size(), 101U);
}

TEST_F(Serving, HoldsARequestBackOnlyUntilItsBatchIsFullOrItsTimeIsUp) {
  using Clock = std::chrono::steady_clock;
  use("own_event");
  options_.max_wait_microseconds = 30'000;
  restart();
  Clock::time_point start = Clock::now();
  EXPECT_TRUE(has("user0", rig_->logged(0)));
  EXPECT_GE(Clock::now() - start, std::chrono::milliseconds(30));

  options_.max_wait_microseconds = 10'000'000;
  options_.max_batch = 2;
  restart();
  start = Clock::now();
  engine_->submit(Action::kRecommend, {.user = "user1"}, [](const serve::Outcome&) {});
  EXPECT_TRUE(has("user0", rig_->logged(0)));
  EXPECT_LT(Clock::now() - start, std::chrono::seconds(9));
  EXPECT_EQ(engine_->status().totals.passes, 1);
}

TEST_F(Serving, KeepsTheOldModelIfTheNewOneIsBroken) {
  use("own_event");
  const Rig not_numbers(Device::cpu(), rig_->config(), NAN);
  const Rig overflowing(Device::cpu(), rig_->config(), 1e30F);
  const Rig* current = &*rig_;
  engine_.emplace(
      Device::cpu(),
      serve::Source{[&](const Device& device) { return current->source().load(device); },
                    rig_->source().version},
      options_);
  for (const Rig* broken : {&not_numbers, &overflowing}) {
    EXPECT_TRUE(has("user2", rig_->logged(2)));
    current = broken;
    EXPECT_THAT([&] { engine_->reload(); }, ThrowsMessage<Error>(HasSubstr("numbers")));
  }
  EXPECT_TRUE(has("user2", rig_->logged(2)));
  EXPECT_EQ(engine_->status().failed_reloads, 2);
}

}  // namespace
}  // namespace hastu::test
