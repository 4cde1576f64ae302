// Which of a state's changes a run lacks.
#include "state/backlog.h"

#include <gmock/gmock.h>

#include "state/changes.h"
#include "state/run_state.h"
#include "support/fixtures.h"
#include "support/message_of.h"

namespace hastu::test {
namespace {

using Texts = std::vector<std::string>;
using Sequences = std::vector<int64_t>;

class Backlog : public ::testing::Test {
 protected:
  // The log has "bob", and then "ann" with an item for each letter.
  void train_on(std::string_view items, std::vector<int64_t> times) {
    log_ = {.offsets = {0, 1, 1 + std::ssize(items)}, .times = std::move(times)};
    log_.user_ids.add("bob");
    log_.user_ids.add("ann");
    log_.items.push_back(log_.item_ids.add("z"));
    if (log_.has_times()) log_.times.insert(log_.times.begin(), 5);
    for (const char& item : items) log_.items.push_back(log_.item_ids.add({&item, 1}));
  }
  void post_without_time(const std::string& item) {
    state::Post post = post_of("ann", item, 9000);
    post.stamped = true;
    post.log_end = state::end_of_user(log_, "ann");
    append(*store_, {post});
  }
  Texts posts(const state::Position& absorbed = {}) {
    backlog_ = state::read_backlog(*store_, {log_, log_.item_ids, absorbed});
    Texts texts;
    for (const state::Post& post : backlog_.posts) texts.push_back(text_of(post));
    return texts;
  }

  ScratchFolder folder_;
  std::unique_ptr<state::Store> store_ = state::open_store(folder_ / "state");
  data::Interactions log_;
  state::Backlog backlog_;
};

TEST_F(Backlog, LeavesOutEventsThatTheLogHasAtTheSameTime) {
  train_on("ab", {10, 20});
  append(*store_, {state::Post{"ann", {{"a", "a", "c"}, {10, 20, 20}}}, post_of("ann", "b", 20),
                   post_of("bob", "b", 20)});
  EXPECT_EQ(posts(), (Texts{"ann:a,c", "bob:b"}));
  EXPECT_EQ(backlog_.learnt, Sequences{2});
}

TEST_F(Backlog, FindsPostsWithoutTimesAmongWhatALaterLogHasGained) {
  using Times = std::vector<int64_t>;
  for (const Times& times : {Times{1, 2, 30, 31, 32}, Times{1, 2, 2, 2, 2}, Times{}}) {
    const auto first = [&](size_t events) {
      return Times(times.begin(), times.begin() + std::min<int>(events, times.size()));
    };
    train_on("ab", first(2));
    for (const char* item : {"a", "b", "a"}) post_without_time(item);
    EXPECT_EQ(posts(), (Texts{"ann:a", "ann:b", "ann:a"}));

    train_on("abab", first(4));
    for (int restarts = 0; restarts < 2; ++restarts) {
      EXPECT_EQ(posts(), Texts{"ann:a"});
      store_->retire(backlog_.learnt);
    }
    train_on("ababa", times);
    EXPECT_EQ(posts(), Texts{});
    store_->retire(backlog_.learnt);
    EXPECT_EQ(records_in(*store_), Texts{});
  }
}

TEST_F(Backlog, StartsAfterWhatTheRunHasAbsorbedOfThisState) {
  train_on("a", {1});
  append(*store_, {erasure_of("bob")});
  post_without_time("b");
  posts();
  const state::Position absorbed = backlog_.end;
  post_without_time("b");  // while the update was learning the first
  train_on("ab", {1, 9000});
  EXPECT_EQ(posts(absorbed), Texts{"ann:b"});
  EXPECT_EQ(backlog_.learnt, Sequences{2});
  EXPECT_TRUE(backlog_.erasures.empty());

  posts({"another", 3});
  EXPECT_EQ(backlog_.erasures.until("bob"), 100);
  EXPECT_THAT(message_of([&] { posts({absorbed.state, 4}); }), ::testing::HasSubstr("older copy"));
}

TEST_F(Backlog, ErasesEarlierEventsFromAnyLogAndKeepsLaterPosts) {
  train_on("abc", {10, 20, 200});
  append(*store_, {post_of("ann", "d"), erasure_of("ann"), post_of("ann", "b", 20)});
  EXPECT_EQ(posts(), Texts{"ann:b"});

  const auto elsewhere = state::open_store(folder_ / "elsewhere");
  append(*elsewhere, {erasure_of("bob")});
  state::note_erasures(folder_ / "", *elsewhere);
  EXPECT_EQ(state::erasures_for(folder_ / "").remove_from(log_), 3);
  EXPECT_EQ(log_.user_ids[0], "ann");
  EXPECT_EQ(log_.offsets, (Sequences{0, 1}));
  EXPECT_EQ(log_.times, Sequences{200});
  EXPECT_EQ(state::erasures_for(folder_ / "", backlog_.end).size(), 1U);
}

}  // namespace
}  // namespace hastu::test
